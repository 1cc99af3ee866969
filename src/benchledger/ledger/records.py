"""Defines the ledger's JSON records, other than plans: runs, results, seals and amendments."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from benchledger.core.errors import CheckError, Problem
from benchledger.core.files import read_bytes
from benchledger.core.notices import Note
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.plans.plan import FORMAT, PlannedDataset
from benchledger.trials.facts import HarnessFacts

RESTORE = "Restore it from git (`git log -- FILE` shows its history)."
AmendmentKind = Literal["withdrawal", "removal", "equivalence", "tags", "audit"]


def record_bytes(path: Path | str, name: str) -> bytes:
    """Read a file of the ledger. `name` is its path from the project's root, for messages."""
    try:
        return read_bytes(path)
    except OSError as error:
        problem = Problem(f"cannot be read: {error.strerror}", name)
        raise CheckError(problem, RESTORE, code="unreadable-file") from error


def invalid_record(problems: list[Problem]) -> CheckError:
    return CheckError(problems, RESTORE, code="invalid-record")


class Environment(Record):
    system: str
    machine: str
    python: str
    cpus: int | None


class HashedFile(Record):
    name: str
    """A source's own name, or an artifact's path under its run's folder."""
    sha256: str
    bytes: int


class ShardRecord(Record):
    repeat: int
    shard: int
    attempts: int = 1
    """How often the shard was started. If a worker was lost, only the last attempt counts."""
    remote: bool = False
    """Whether it ran on a cluster's worker, which first checked that it had the plan's files."""


class ArtifactFolder(Record):
    round: str
    run: int
    """The position of the run whose `artifacts` list the files."""
    path: str
    """The path under that run's folder. It is empty, or ends in a slash."""


class OutputRecord(Record):
    """Locates one execution's output in the artifacts. A derived round points to its source's."""

    arm: str
    """The arm's name when the command ran."""
    repeat: int
    shard: int
    answers: ArtifactFolder | None = None
    """The command's `BENCH_OUT`. None only in a round that is not recorded."""
    grades: tuple[ArtifactFolder, ...] = ()
    """The `BENCH_OUT` of `grade`. An interrupted grading leaves several."""
    dataset: str | None = None
    """The suite's dataset that the execution ran on."""
    id_field: str | None = None
    """The dataset's name for an item, which rows may use."""
    item_prefix: str = ""
    """The prefix of its items' ids in the ledger, if a suite's datasets share ids."""
    items: tuple[str, ...] | None = None
    """The items that the command was given, if it wrote no rows that name them."""
    first_repeat: int = 0
    """The `repeat` in `trials.csv` of an item's first row."""
    left_out: tuple[str, ...] = ()
    """In a top-up: the items whose answers in this output no longer count."""
    interrupted: bool = False
    """The command did not finish. Its whole items were kept, and another execution did the rest."""
    skipped: bool = False
    reason: str | None = None


class Stop(Record):
    """Where a round with `stop: early` ended. Each of its runs says the same."""

    check: int
    """The check at which it stopped, from 1 to 5. Each comes after another fifth of the items."""
    last_item: str
    """The last item that was needed, in the shuffled order."""
    reason: Literal["settled", "futile", "end"]

    @property
    def share(self) -> float:
        """The share of the planned items that were attempted."""
        return self.check / 5


class RunRecord(Record):
    """`run.json`: one arm's pass over the items. None is unknown."""

    format: int = FORMAT
    position: int
    arm: str
    status: Literal["ok", "skipped"] = "ok"
    reason: str | None = None
    attempts: int = 1
    """Planned trials per item."""
    started: datetime | None = None
    finished: datetime | None = None
    model: str
    resolved_models: tuple[str, ...] = ()
    """The models that answered, as the trials name them."""
    judge: str | None = None
    version: str | None = None
    commit: str | None = None
    dirty: bool | None = None
    environment: Environment | None = None
    state_before: dict[str, JsonValue] | None = None
    state_after: dict[str, JsonValue] | None = None
    harness: HarnessFacts = Field(default_factory=HarnessFacts)
    changed_items: dict[str, str] = {}
    """Items whose hash, as the harness gave it, differs from the first run's."""
    sources: tuple[HashedFile, ...] = ()
    """The files that were imported."""
    copy_of: int | None = None
    """The position of an earlier run that was imported from the same file, or a copy of it."""
    same_rows_as: int | None = None
    """An earlier run of the arm whose file has the same content: a copy, or an exact rerun."""
    indistinct_repeats: bool = False
    """Nothing in the imported file tells an item's repeats apart."""
    artifacts: tuple[HashedFile, ...] = ()
    outputs: tuple[OutputRecord, ...] = ()
    spent: dict[str, float] = {}
    """The sums of its costs and of the metrics that `budget` limits, grading included."""
    spent_on_grading: dict[str, float] = {}
    """What the run's grades cost when they were given."""
    judged_pairs: int = 0
    """With `pairwise`, on the candidate's runs: the pairs of answers that were judged."""
    disagreeing_pairs: int = 0
    """Those on which the judge's verdict depended on the order of the two answers."""
    spent_earlier: dict[str, float] = {}
    """In a top-up: what earlier rounds spent on the answers and grades that it keeps."""
    set_aside: tuple[dict[str, JsonValue], ...] = ()
    """In a top-up: its original trials of items that were later corrected or removed."""
    stop: Stop | None = None
    step: int = 0
    """For a run that was added to confirm a result: the step that added it, from 1."""
    shards: tuple[ShardRecord, ...] = ()
    wrote: tuple[str, ...] = ()
    """The project's ignored or named files that had changed since the round's runs began."""
    resumed: bool = False
    """The round was interrupted just before this run."""

    def shares_bytes_with(self, other: "RunRecord") -> bool:
        """Whether both runs were imported from files with the same content."""
        ours, theirs = ({source.sha256 for source in run.sources} for run in (self, other))
        return bool(ours) and ours == theirs


class RunScore(Record):
    """One run's summary of each metric, for showing scores in run order."""

    position: int
    arm: str
    values: dict[str, float | None]


class Analysis(Record):
    """`results.json`: every result that is computed from a round's rows."""

    format: int = FORMAT
    methods: int
    """The version of the statistical methods."""
    fingerprint: str
    item_set: str
    run_scores: tuple[RunScore, ...]
    results: tuple[Result, ...]
    notes: tuple[Note, ...] = ()
    """Notes on declared keys that had no effect."""


class Seal(Record):
    """`seal.json`, written last."""

    format: int = FORMAT
    round: str
    sealed: datetime
    files: dict[str, str]
    """The SHA-256 of every other file of the round."""


class ItemHashes(Record):
    """Short hashes that recognise a set of items again, without naming them."""

    ids: tuple[str, ...]
    contents: tuple[str, ...]


class RemovedLook(Record):
    """The holdout look of a deleted round, which still counts against the budget."""

    round: str
    dataset: PlannedDataset | None
    item_set: str | None


class AddedTag(Record):
    name: str
    values: dict[str, str]
    """The tag's value for each item."""
    outcome: str | None = None
    """The result, as `METRIC/ARM`, that the items were split by. Such a split is not causal."""


class Label(Record):
    """The trusted score of one answer. The answer's text is never recorded."""

    run: int
    item: str
    repeat: int
    value: float


class Labelling(Record):
    answers_of: str
    """The round that gave the answers. Labels hold for every round that is derived from it."""
    metric: str
    by: str
    drawn: tuple[str, ...] = ()
    """The items of a random sheet. Empty for labels that a team chose itself."""
    labels: tuple[Label, ...]


class Amendment(Record):
    format: int = FORMAT
    kind: AmendmentKind
    created: datetime
    reason: str
    rounds: tuple[str, ...] = ()
    instrument: str | None = None
    """The instrument that is withdrawn, or for an equivalence the instrument before the edit."""
    equivalent_to: str | None = None
    """The instrument after the edit."""
    pin: str | None = None
    """Equivalence: a later pin of the dataset that holds every item of `rounds` unchanged."""
    added_items: int = 0
    """How many more items that pin gives the experiment."""
    looks: tuple[RemovedLook, ...] = ()
    item_sets: dict[str, ItemHashes] = {}
    """The items of `looks`, each set once."""
    tags: tuple[AddedTag, ...] = ()
    labelling: Labelling | None = None
