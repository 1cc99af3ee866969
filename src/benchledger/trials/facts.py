"""What a harness says about a run besides its rows. None is unknown, never zero."""

from datetime import datetime

from benchledger.core.record import Record
from benchledger.trials.conditions import Recorded


class Usage(Record):
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


class Headline(Record):
    """The harness's own figure for a metric, shown wherever ours differs from it."""

    metric: str
    value: float
    how: str
    """Completes "The harness reports 43.8% because it ...": "leaves out errored trials"."""


class HarnessFacts(Record):
    """What a harness says of a run.

    Written to the ledger as it is, so it holds no key, endpoint, host name or local path.
    """

    name: str | None = None
    version: str | None = None
    model: str | None = None
    judge: str | None = None
    system: str | None = None
    """The agent or program under test, with its version."""
    settings: Recorded = {}
    """The system's revision, solver and generation settings. They may differ between arms only."""
    prompting: Recorded = {}
    """How a model was asked: examples, templates. Arms of one model may differ in this."""
    conditions: Recorded = {}
    """The scoring, limits, machine, build and unit. They must be the same in every run."""
    unexplained: Recorded = {}
    """Columns with one value per file that differ between files: system or conditions."""
    commit: str | None = None
    started: datetime | None = None
    finished: datetime | None = None
    time_limit: float | None = None
    planned_trials: int | None = None
    """How many rows the harness says that there should be."""
    rows_in: int | None = None
    """How many rows went into the mapping's query, from all the files of the run."""
    rows_out: int | None = None
    """How many rows that query gave."""
    attempts: int | None = None
    """Planned trials per item (epochs, attempts, repeats)."""
    complete: bool | None = None
    """False when the harness says that it was killed or aborted."""
    usage: Usage = Usage()
    headlines: tuple[Headline, ...] = ()
