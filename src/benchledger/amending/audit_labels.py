"""Records trusted labels as an amendment: from an audit's sheet, or from a team's own table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from benchledger.amending.amendments import Amended, draft, record
from benchledger.amending.audit_answers import Trial
from benchledger.amending.audit_sheet import (
    ID,
    LABEL,
    ROW_ID,
    audited_metrics,
    audited_round,
    draw,
    label_wanted,
)
from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.audit import TRIAL, trials_of
from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.core.scrub import scrub_reason
from benchledger.ledger.records import Label, Labelling
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.reading import read_table
from benchledger.spec.metric import Metric
from benchledger.trials import cells, numerals, spellings
from benchledger.trials.columns import ITEM, REPEAT
from benchledger.trials.sheet import Sheet

_ARM, _RUN = "arm", "run"
_TWO_FORMS = (
    "Give the sheet of `bench audit sample` with its columns `id` and `label`, or a table with "
    "the columns `item`, `arm` and `label`."
)


@dataclass
class _Rows:
    """The answer that each row of a file is about. It is None for a blank or faulty row."""

    trials: list[Trial | None] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    drawn: tuple[str, ...] = ()
    wanted: tuple[Trial, ...] = ()
    """Every answer that was on the sheet when it was drawn."""
    notes: list[str] = field(default_factory=list)


def record_labels(
    workspace: Workspace, name: str, file: Path, by: str, metric: str | None
) -> Amended:
    stored, seed = audited_round(workspace, name)
    metrics = audited_metrics(stored)
    metric = metric or next(iter(metrics))
    if metric not in metrics:
        raise InputError(
            f"{stored.id} has no score {metric!r}.",
            suggest(metric, metrics),
            code="no-such-metric",
            round=stored.id,
            name=metric,
        )
    if not by.strip():
        raise InputError(
            "--by is empty.",
            "Say who or what gave the labels: it is published.",
            code="invalid-option",
        )
    sheet = _only_table(file)
    rows = _rows(sheet, stored, seed)
    labels = _labels(sheet, rows, metrics[metric])
    labelling = Labelling(
        answers_of=seed,
        metric=metric,
        by=scrub_reason(by),
        drawn=rows.drawn,
        labels=tuple(Label(run=r, item=i, repeat=k, value=v) for (r, i, k), v in labels.items()),
    )
    earlier = [each for each in workspace.ledger.labellings(stored) if each.metric == metric]
    if earlier[-1:] == [labelling]:
        raise InputError(
            f"These labels are already recorded. `bench show {name}` has the audit.",
            code="already-recorded",
        )
    known = {(e.run, e.item, e.repeat) for each in earlier if each.drawn for e in each.labels}
    if lacking := len(set(rows.wanted) - known - labels.keys()):
        rows.notes.append(
            Note(
                f"{counted(lacking, 'answer')} of the sheet still to label. "
                "Record it again when done.",
                "sheet-unfinished",
                {"answers": lacking},
            )
        )
    of_these_answers = [each.id for each in workspace.ledger.derivations(stored)]
    return record(
        workspace,
        draft("audit", f"Labelled by {labelling.by}", rounds=[stored.id], labelling=labelling),
        f"Recorded {counted(len(labels), 'label')} of {metric} for {stored.id}.",
        rounds=of_these_answers,
        notes=rows.notes,
    )


def _only_table(file: Path) -> Sheet:
    sheet = read_table(file, _TWO_FORMS)
    if not cells.find_column(sheet, LABEL):
        raise InputError(
            Problem(f"has no column {LABEL!r}", sheet.origin), _TWO_FORMS, code="no-such-column"
        )
    return sheet


def _texts(sheet: Sheet, name: str) -> list[str | None]:
    column = cells.find_column(sheet, name)
    return cells.texts(sheet, column).to_list() if column else [None] * sheet.rows.height


def _rows(sheet: Sheet, stored: StoredRound, seed: str) -> _Rows:
    aligned = AlignedRound(stored.load())
    matches = (ROW_ID.fullmatch(text or "") for text in _texts(sheet, ID))
    if sizes := {int(match[1]) for match in matches if match}:
        return _rows_of_sheet(sheet, aligned, seed, sizes)
    if cells.find_column(sheet, _ARM) or len(aligned.experiment.arms) == 1:
        return _rows_of_table(sheet, aligned)
    raise InputError(
        Problem("does not say which answers it labels", sheet.origin),
        _TWO_FORMS,
        code="labels-name-no-answers",
    )


def _rows_of_sheet(sheet: Sheet, aligned: AlignedRound, seed: str, sizes: set[int]) -> _Rows:
    """Match a sheet's rows to answers. It may include rows pasted from a smaller sheet."""
    ids, labels = _texts(sheet, ID), _texts(sheet, LABEL)
    # Release 0.2 drew a suite's sheet from all its items together. Such labels are not lost.
    ways = (
        [draw(aligned, seed, n, by_dataset=way) for n in sorted(sizes)] for way in (True, False)
    )
    draws = max(ways, key=lambda way: sum(len(each.trials.keys() & set(ids)) for each in way))
    known = {row_id: trial for each in draws for row_id, trial in each.trials.items()}
    present = [each for each in draws if not each.trials.keys().isdisjoint(ids)]
    if not present:
        raise InputError(
            Problem("was drawn from another round", sheet.origin),
            "Name the round that `bench audit sample` named. `bench log` lists them.",
            code="sheet-of-another-round",
        )
    largest = present[-1]
    rows = _Rows(drawn=tuple(largest.items), wanted=tuple(largest.trials.values()))
    for index, (row_id, label) in enumerate(zip(ids, labels, strict=True)):
        rows.trials.append(known.get(row_id or ""))
        if row_id not in known and (row_id or label):
            cause = f"{row_id or ''!r} is not an id on this round's sheet"
            rows.problems.append(cells.problem_at(sheet, index, ID, cause))
    return rows


def _rows_of_table(sheet: Sheet, aligned: AlignedRound) -> _Rows:
    """Match a table's rows to answers by item and arm, and by `run` and `repeat` if given."""
    arms = [arm for arm in aligned.experiment.arms if aligned.runs_of(arm)]
    attempts: dict[tuple[str | None, str | None], list[Trial]] = {}
    for name in arms:
        for trial in trials_of(aligned, name).select(TRIAL).iter_rows():
            attempts.setdefault((name, trial[1]), []).append(trial)
    items = _texts(sheet, ITEM if cells.find_column(sheet, ITEM) else ID)
    given = zip(items, *(_texts(sheet, name) for name in (_ARM, _RUN, REPEAT)), strict=True)
    rows, guessed = _Rows(), 0
    for index, (item, arm, run, repeat) in enumerate(given):
        named = arm or (None if arms[1:] else arms[0])
        own = attempts.get((named, item), [])
        meant = [t for t in own if run in (None, str(t[0])) and repeat in (None, str(t[2]))]
        rows.trials.append(meant[0] if meant else None)
        guessed += len(meant) > 1
        if named not in arms:
            cause = f"{arm or ''!r} is not an arm of the round. {suggest(arm or '', arms)}"
            rows.problems.append(cells.problem_at(sheet, index, _ARM, cause))
        elif not meant:
            cause = f"{named} has no {'such ' * bool(own)}answer to {item or ''!r}"
            rows.problems.append(cells.problem_at(sheet, index, ITEM, cause))
    if guessed:
        rows.notes.append(
            Note(
                f"{counted(guessed, 'label')} went to the first of an arm's several answers. "
                "The columns `run` and `repeat` name another.",
                "first-answer-labelled",
                {"labels": guessed},
            )
        )
    return rows


def _labels(sheet: Sheet, rows: _Rows, metric: Metric) -> dict[Trial, float]:
    """Read the labels. If any rows are bad, report them all and record nothing."""
    labels: dict[Trial, float] = {}
    problems = list(rows.problems)
    given = zip(rows.trials, _texts(sheet, LABEL), _values(sheet, metric), strict=True)
    for index, (trial, text, value) in enumerate(given):
        if text and value is None:
            problems.append(cells.problem_at(sheet, index, LABEL, f"{text[:40]!r} is not a label"))
        elif trial and value is not None and labels.setdefault(trial, value) != value:
            cause = "an earlier row gives this answer another label"
            problems.append(cells.problem_at(sheet, index, LABEL, cause))
    remedy = f"A label is {label_wanted(metric)}. Nothing was recorded."
    if problems:
        raise InputError(
            sorted(problems, key=lambda problem: problem.line or 0), remedy, code="bad-cells"
        )
    if not labels:
        raise InputError(Problem("is empty", sheet.origin, column=LABEL), remedy, code="no-labels")
    return dict(sorted(labels.items()))


def _values(sheet: Sheet, metric: Metric) -> Iterator[float | None]:
    """Convert labels to scores. `pass` means the best score, and `yes` means the greatest."""
    column, ends = cells.find_column(sheet, LABEL), metric.worst_and_best
    assert column and ends
    low, high = sorted(ends)
    meanings = {
        **dict.fromkeys(spellings.TRUE, high),
        **dict.fromkeys(spellings.FALSE, low),
        **dict.fromkeys((*spellings.PASSED, "right"), ends[1]),
        **dict.fromkeys((*spellings.FAILED, "wrong"), ends[0]),
    }
    numbers: pl.Series = cells.parse_numbers(sheet, column, percent=high == 100)[numerals.VALUE]
    for word, number in zip(cells.words(sheet, column), numbers, strict=True):
        in_range = number is not None and low <= number <= high
        yield meanings.get(word, number if in_range else None)
