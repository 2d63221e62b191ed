"""The bundled noise-rate estimators."""
