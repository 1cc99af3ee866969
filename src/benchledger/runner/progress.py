"""How the runner says what it is doing."""

from collections.abc import Callable

SPENT = "; spent "
"""In `doing`, what follows this is the round's spending so far."""

Progress = Callable[[str, int, int], None]
"""Takes the current step, the items answered and their total. Without a dataset, executions."""


def silent(doing: str, done: int, total: int) -> None:
    """The Progress of a caller who asked for none."""
