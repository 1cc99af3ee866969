"""The public Python API: `compare` and `Project`."""
