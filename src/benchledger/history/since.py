"""What `bench run` says of the last round. It stands apart because every outcome imports it."""

from benchledger.core.record import Record
from benchledger.core.result import Result


class Since(Record):
    """How a round differs from the last comparable one, or why the one before it is not that."""

    round: str
    commit: str | None
    changes: dict[str, str] = {}
    """By key."""
    changed: tuple[str, ...] = ()
    """The same changes, each in a few words."""
    why_incomparable: tuple[str, ...] = ()
    results: tuple[Result, ...] = ()
    """For each arm of both rounds, its main metric now against then."""
