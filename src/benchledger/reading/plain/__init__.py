"""Tables that no harness wrote: one row for each trial, under the user's own headers."""
