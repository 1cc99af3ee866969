"""Implements `bench verify`, which rechecks every hash, schema and number from the files."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from benchledger.analysis.method_versions import (
    disagreement_text,
    disagreements,
    is_change_of_methods,
)
from benchledger.analysis.stored import analysis_of_rows
from benchledger.core.errors import BenchError, CheckError, Problem
from benchledger.core.notices import Note, WithNotes
from benchledger.datasets.hashing import is_present, verified_hash
from benchledger.ledger.artifacts import artifact_problems
from benchledger.ledger.records import Analysis
from benchledger.ledger.safekeeping import ignored_records, require_readable_clone
from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import ITEMS, RESULTS, StoredRound
from benchledger.ledger.tampering import tamperings
from benchledger.ledger.workspace import Workspace

if TYPE_CHECKING:
    import polars as pl

    from benchledger.ledger.round import Round


@dataclass(frozen=True)
class Soundness:
    round: str
    problems: Sequence[Problem]
    revised: Sequence[str] = ()
    """Results that this release computes differently from the one that recorded them."""
    results: int = 0


class Verification(WithNotes):
    passed: bool
    rounds: int
    """Sealed rounds that were checked."""
    results: int
    """Results that were computed again from their rows."""
    problems: tuple[str, ...]


def verify(workspace: Workspace) -> Verification:
    require_readable_clone(workspace)
    ledger = workspace.ledger
    sealed = [stored for stored in ledger.rounds.values() if stored.is_sealed]
    # By experiment, since like rounds are validated together.
    whole = sorted(stored.id for stored in sealed if not stored.seal_problems)
    problems: list[object] = [*_amendment_problems(workspace), *_dataset_problems(workspace)]
    notes = [*_blind_spots(workspace)]
    for stored in sealed:
        problems += stored.seal_problems or _artifact_problems(workspace, stored)
    results = 0
    # Each round is opened anew, so that its records are freed once it has been examined.
    for found in examine(ledger, (StoredRound(workspace.root, name) for name in whole)):
        problems += found.problems
        notes += [
            Note(f"{found.round}: {text}.", "method-changed", {"round": found.round})
            for text in found.revised
        ]
        results += found.results
    return Verification(
        passed=not problems,
        rounds=len(sealed),
        results=results,
        problems=tuple(map(str, problems)),
        notes=tuple(notes),
    )


def _amendment_problems(workspace: Workspace) -> Iterator[object]:
    ledger = workspace.ledger
    try:
        yield from ledger.amendment_problems()
        # An amendment that matches the hash in its name has been restored.
        yield from (
            change
            for change in tamperings(workspace)
            if not change.restored and change.path not in ledger.amendments
        )
    except CheckError as error:
        yield from error.problems


def _dataset_problems(workspace: Workspace) -> Iterator[Problem]:
    for name, dataset in workspace.config.datasets.items():
        if dataset.sha256 and is_present(workspace.root / dataset.path):
            try:
                verified_hash(workspace.root, name, dataset)
            except BenchError as error:
                yield from error.problems


def _artifact_problems(workspace: Workspace, stored: StoredRound) -> list[Problem]:
    try:
        return artifact_problems(workspace, stored)
    except CheckError:
        # The schema check reports a record that cannot be read.
        return []


def _blind_spots(workspace: Workspace) -> Iterator[str]:
    for name, stored in workspace.ledger.rounds.items():
        if not stored.is_sealed:
            yield Note(
                f"{name} was interrupted, and has no results.", "round-interrupted", {"name": name}
            )
    for name, dataset in workspace.config.datasets.items():
        if not dataset.sha256:
            yield Note(f"The dataset {name} has no pin.", "dataset-unpinned", {"name": name})
        elif not is_present(workspace.root / dataset.path):
            yield Note(
                f"The dataset {name} is not here, so its pin was not checked.",
                "dataset-absent",
                {"name": name},
            )
    if ignored := ignored_records(workspace):
        yield Note(f"{ignored.problems[0]} {ignored.remedy}", "ledger-ignored")
    if workspace.git is None or workspace.git.is_shallow:
        why = "There is no git repository" if workspace.git is None else "This clone is shallow"
        yield Note(
            f"{why}, so it is unknown whether a record was edited and sealed again.",
            "history-unknown",
        )


_BATCH_ROWS = 200_000
_BATCH_ROUNDS = 100


class _Items(NamedTuple):
    source: object
    """Everything that the table depends on, for deciding whether it can be reused."""
    table: "pl.DataFrame"
    item_set: str


class _Loaded(NamedTuple):
    stored: StoredRound
    round: "Round"
    item_set: str


_Analyse = Callable[[_Loaded], Analysis]


def flaws_of(workspace: Workspace, stored: StoredRound) -> list[str]:
    """List the schema and recomputation problems of a round that matches its seal."""

    ledger = workspace.ledger

    def compute() -> bytes:
        # Whoever asks needs the round's results too, so they are computed once for both.
        examined = examine(ledger, [stored], lambda _: analysis_of_rows(workspace, stored))
        return json.dumps([str(p) for found in examined for p in found.problems]).encode()

    sources = (ledger.rounds.get(name) for name in ledger.ancestry(stored))
    key = [each and not each.seal_problems and each.content_hash for each in sources]
    flaws: list[str] = json.loads(workspace.cache.recall("schema", key, compute))
    return flaws


def _afresh(loaded: _Loaded) -> Analysis:
    from benchledger.analysis.analyse import analyse

    return analyse(loaded.round, item_set=loaded.item_set)


def examine(
    ledger: Ledger, rounds: Iterable[StoredRound], analyse: _Analyse = _afresh
) -> Iterator[Soundness]:
    """Validate and recompute rounds. Similar ones are batched, as each pandera call is costly."""
    from benchledger.ledger.round import Round

    batch: list[_Loaded] = []
    rows, items = 0, None
    for stored in rounds:
        try:
            items = _items_of(stored, items)
            loaded, _ = Round(stored.plan, items.table, stored.runs()), stored.recorded
        except CheckError as error:
            yield Soundness(stored.id, error.problems)
            continue
        if loaded.plan.derived_from:
            from benchledger.ledger.derivation import derivation_problems

            if problems := derivation_problems(ledger, stored, loaded):
                yield Soundness(stored.id, problems)
                continue
        is_full = rows > _BATCH_ROWS or len(batch) >= _BATCH_ROUNDS
        if batch and (is_full or _shape(batch[0].stored) != _shape(stored)):
            yield from _examine(batch, analyse)
            batch, rows = [], 0
        batch.append(_Loaded(stored, loaded, items.item_set))
        rows += sum(run.trials.height for run in loaded.runs)
    yield from _examine(batch, analyse)


def _items_of(stored: StoredRound, previous: _Items | None) -> _Items:
    """Load a round's items, reusing the previous round's table if the file is the same."""
    from benchledger.trials.columns import item_set_hash

    source = stored.file_hash(ITEMS), stored.plan.declaration.kept_tags
    if previous and previous.source == source:
        return previous
    table = stored.items()
    return _Items(source, table, item_set_hash(table))


def _shape(stored: StoredRound) -> object:
    plan = stored.plan
    experiment = plan.declaration
    return plan.schemas, list(experiment.metrics.items()), experiment.kept_tags, len(plan.schedule)


def _examine(batch: Sequence[_Loaded], analyse: _Analyse) -> Iterator[Soundness]:
    all_fit = len(batch) > 1 and not _schema_problems(batch)
    for loaded in batch:
        problems = [] if all_fit else _schema_problems([loaded])
        if problems:
            yield Soundness(loaded.stored.id, problems)
        else:
            yield _recomputed(loaded.stored, analyse(loaded))


def _schema_problems(batch: Sequence[_Loaded]) -> list[Problem]:
    from benchledger.ledger.schema_check import results_problems, run_problems

    misplaced = [
        Problem(f"is not the record of run {planned.position}", stored.name_of(planned.folder))
        for stored, loaded, _ in batch
        for planned, run in zip(stored.plan.schedule, loaded.runs, strict=True)
        if (planned.position, planned.arm) != (run.record.position, run.record.arm)
    ]
    plan, name_of = batch[0].stored.plan, batch[0].stored.name_of
    runs = [run for loaded in batch for run in loaded.round.runs]
    results = [result for loaded in batch for result in loaded.stored.recorded.results]
    return misplaced or run_problems(plan, runs, name_of) + results_problems(plan, results, name_of)


def _recomputed(stored: StoredRound, today: Analysis) -> Soundness:
    problems = []
    if stored.plan.item_set not in (None, today.item_set):
        problems.append(Problem("is not the item set that the plan froze", stored.name_of(ITEMS)))
    revised, methods = [], stored.recorded.methods
    advice = " Newer methods recorded it: upgrade benchledger" if methods > today.methods else ""
    for old, new in disagreements(stored.recorded, today):
        text = disagreement_text(old, new)
        if is_change_of_methods(methods, old, new):
            revised.append(text)
        else:
            problems.append(
                Problem(f"{text}.{advice}" if advice else text, stored.name_of(RESULTS))
            )
    return Soundness(stored.id, problems, revised, len(today.results))
