"""From losses to a noise rate and its interval."""
