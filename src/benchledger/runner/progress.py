"""How the runner says what it is doing."""

from typing import Protocol

SPENT = "; spent "
"""In `doing`, what follows this is the round's spending so far."""


class Progress(Protocol):
    def __call__(self, doing: str, done: int, total: int) -> None:
        """Report `done` of `total` items answered, or executions if there is no dataset."""


def silent(doing: str, done: int, total: int) -> None:
    """The Progress of a caller who asked for none."""
