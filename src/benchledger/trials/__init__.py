"""The table of trials, its schemas, and the interface for readers of result files."""
