"""Pretrained networks: which to use, where their weights are, and how to run them."""
