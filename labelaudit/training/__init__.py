"""One training loop, the architectures, and one small file a robust method."""
