"""The `bench` command. Each module holds the commands under one heading of `bench --help`."""
