"""A dataset that is ready to train on: which rows go where, their files, and the account of it."""
