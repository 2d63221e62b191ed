"""The Python API: one file a job."""
