"""One reader for each way of laying out a dataset."""
