"""Each model turns a dataset into one loss a sample."""
