"""Defines what `bench run` reports about the previous round. Every outcome imports this."""

from benchledger.core.record import Record
from benchledger.core.result import Result


class Since(Record):
    """How a round differs from the last comparable one, or why no earlier round is comparable."""

    round: str
    commit: str | None
    changes: dict[str, str] = {}
    """A description of each change, by the key that changed."""
    changed: tuple[str, ...] = ()
    """The same changes, each in a few words."""
    why_incomparable: tuple[str, ...] = ()
    results: tuple[Result, ...] = ()
    """For each arm that both rounds have, the change in its main metric."""
