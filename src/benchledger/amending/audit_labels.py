"""Records trusted labels as an amendment: from an audit's sheet, or from a team's own table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from benchledger.amending import audit_sheet
from benchledger.amending.amendments import Amended, draft, record
from benchledger.amending.audit_sheet import ID, LABEL, ROW_ID, Draw, Trial, audited_round, draw
from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.audit import TRIAL, auditable_metrics, trials_of
from benchledger.core.errors import InputError, Problem, no_such, suggest
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.core.scrub import scrub_reason
from benchledger.ledger.records import Label, Labelling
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
    drawn: Draw | None = None
    """The random draw that the rows come from, unless they are a team's own choice."""
    notes: list[str] = field(default_factory=list)


def record_labels(
    workspace: Workspace, name: str, file: Path, by: str, metric: str | None
) -> Amended:
    stored, seed = audited_round(workspace, name)
    metrics = auditable_metrics(stored.plan.declaration)
    if (metric := metric or next(iter(metrics))) not in metrics:
        raise no_such("metric", metric, metrics, f"The audit of {stored.id}")
    if not by.strip():
        raise InputError("--by is empty.", "Say who gave the labels.", code="invalid-option")
    sheet = read_table(file, _TWO_FORMS)
    rows = _rows(sheet, AlignedRound(stored.load()), seed)
    labels = _labels(sheet, rows, metrics[metric])
    labelling = Labelling(
        answers_of=seed,
        metric=metric,
        by=scrub_reason(by),
        drawn=tuple(rows.drawn.items) if rows.drawn else (),
        labels=tuple(Label(run=r, item=i, repeat=k, value=v) for (r, i, k), v in labels.items()),
    )
    earlier = [each for each in workspace.ledger.labellings(stored) if each.metric == metric]
    if earlier[-1:] == [labelling]:
        raise InputError("These labels are already recorded.", code="already-recorded")
    known = audit_sheet.labelled_trials([*earlier, labelling])
    if rows.drawn and (lacking := len({*rows.drawn.trials.values()} - known)):
        message = f"{counted(lacking, 'answer')} of the sheet still to label. Record it again then."
        rows.notes.append(Note(message, "sheet-unfinished", {"answers": lacking}))
    reason = f"Labelled by {labelling.by}"
    amendment = draft("audit", reason, rounds=[stored.id], labelling=labelling)
    summary = f"Recorded {counted(len(labels), 'label')} of {metric} for {stored.id}."
    same_answers = [each.id for each in workspace.ledger.derivations(stored)]
    return record(workspace, amendment, summary, rounds=same_answers, notes=rows.notes)


def _texts(sheet: Sheet, name: str) -> list[str | None]:
    column = cells.find_column(sheet, name)
    return cells.texts(sheet, column).to_list() if column else [None] * sheet.rows.height


def _rows(sheet: Sheet, aligned: AlignedRound, seed: str) -> _Rows:
    if not cells.find_column(sheet, LABEL):
        problem = Problem(f"has no column {LABEL!r}", sheet.origin)
        raise InputError(problem, _TWO_FORMS, code="no-such-column")
    matches = (ROW_ID.fullmatch(text or "") for text in _texts(sheet, ID))
    if sizes := {int(match[1]) for match in matches if match}:
        return _rows_of_sheet(sheet, [draw(aligned, seed, n) for n in sorted(sizes)], aligned)
    if cells.find_column(sheet, _ARM) or len(aligned.experiment.arms) == 1:
        return _rows_of_table(sheet, aligned)
    problem = Problem("does not say which answers it labels", sheet.origin)
    raise InputError(problem, _TWO_FORMS, code="labels-name-no-answers")


def _rows_of_sheet(sheet: Sheet, draws: list[Draw], aligned: AlignedRound) -> _Rows:
    """Match a sheet's rows to answers. It may include rows pasted from a smaller sheet."""
    ids, labels = _texts(sheet, ID), _texts(sheet, LABEL)
    known = {row_id: trial for each in draws for row_id, trial in each.trials.items()}
    present = [each for each in draws if not each.trials.keys().isdisjoint(ids)]
    has_strangers = any(ROW_ID.fullmatch(each or "") and each not in known for each in ids)
    if not present or (has_strangers and aligned.experiment.is_suite):
        raise InputError(
            Problem("was drawn from another round, or from a suite by release 0.2", sheet.origin),
            "Name the round that `bench audit sample` named, or draw and label a new sheet.",
            code="sheet-of-another-round",
        )
    rows = _Rows(drawn=present[-1])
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
        message = f"{counted(guessed, 'label')} went to the first of an arm's several answers."
        remedy = "The columns `run` and `repeat` name another."
        rows.notes.append(Note(f"{message} {remedy}", "first-answer-labelled", {"labels": guessed}))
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
    remedy = f"A label is {audit_sheet.label_wanted(metric)}. Nothing was recorded."
    if problems:
        raise InputError(sorted(problems, key=lambda p: p.line or 0), remedy, code="bad-cells")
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
