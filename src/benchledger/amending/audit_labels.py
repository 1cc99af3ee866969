"""Records trusted labels as an amendment: from an audit's sheet, or from a team's own table."""

from collections.abc import Iterator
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
from benchledger.core.text import grouped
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

_Rows = list[Trial | Problem | None]
"""For each row of a file, the answer that it labels or what is wrong with it. None is blank."""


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
    if not cells.find_column(sheet, LABEL):
        problem = Problem(f"has no column {LABEL!r}", sheet.origin)
        raise InputError(problem, _TWO_FORMS, code="no-such-column")
    aligned, matches = AlignedRound(stored.load()), map(ROW_ID.fullmatch, _texts(sheet, ID))
    if sizes := sorted({int(match[1]) for match in matches if match}):
        rows, drawn = _rows_of_sheet(sheet, [draw(aligned, seed, n) for n in sizes], aligned)
        notes: list[str] = []
    else:
        rows, notes = _rows_of_table(sheet, aligned)
        drawn = Draw([], {})
    labels = _labels(sheet, rows, metrics[metric])
    labelling = Labelling(
        answers_of=seed,
        metric=metric,
        by=scrub_reason(by),
        drawn=tuple(drawn.items),
        labels=tuple(Label(run=r, item=i, repeat=k, value=v) for (r, i, k), v in labels.items()),
    )
    earlier = [each for each in workspace.ledger.labellings(stored) if each.metric == metric]
    if earlier[-1:] == [labelling]:
        raise InputError("These labels are already recorded.", code="already-recorded")
    known = {(e.run, e.item, e.repeat) for each in earlier if each.drawn for e in each.labels}
    if lacking := len({*drawn.trials.values()} - known - labels.keys()):
        message = f"{counted(lacking, 'answer')} of the sheet still to label. Record it again then."
        notes.append(Note(message, "sheet-unfinished", {"answers": lacking}))
    reason = f"Labelled by {labelling.by}"
    amendment = draft("audit", reason, rounds=[stored.id], labelling=labelling)
    summary = f"Recorded {counted(len(labels), 'label')} of {metric} for {stored.id}."
    same_answers = [each.id for each in workspace.ledger.derivations(stored)]
    return record(workspace, amendment, summary, rounds=same_answers, notes=notes)


def _texts(sheet: Sheet, name: str) -> list[str]:
    """Read a column, with "" for an empty cell, and for every cell if the column is absent."""
    column = cells.find_column(sheet, name)
    return list(cells.texts(sheet, column).fill_null("")) if column else [""] * sheet.rows.height


def _rows_of_sheet(sheet: Sheet, draws: list[Draw], aligned: AlignedRound) -> tuple[_Rows, Draw]:
    """Match a sheet's rows to answers. It may include rows pasted from a smaller sheet."""
    ids = _texts(sheet, ID)
    known = {row_id: trial for each in draws for row_id, trial in each.trials.items()}
    present = [each for each in draws if not each.trials.keys().isdisjoint(ids)]
    has_strangers = any(ROW_ID.fullmatch(each) and each not in known for each in ids)
    if not present or (has_strangers and aligned.experiment.is_suite):
        raise InputError(
            Problem("was drawn from another round, or from a suite by release 0.2", sheet.origin),
            "Name the round that `bench audit sample` named, or draw and label a new sheet.",
            code="sheet-of-another-round",
        )
    rows: _Rows = [known.get(row_id) for row_id in ids]
    for index, (row_id, label) in enumerate(zip(ids, _texts(sheet, LABEL), strict=True)):
        if row_id not in known and (row_id or label):
            rows[index] = cells.problem_at(sheet, index, ID, f"{row_id!r} is not an id of the draw")
    return rows, present[-1]


def _rows_of_table(sheet: Sheet, aligned: AlignedRound) -> tuple[_Rows, list[str]]:
    """Match a table's rows to answers by item and arm, and by `run` and `repeat` if given."""
    if not cells.find_column(sheet, _ARM) and len(aligned.experiment.arms) > 1:
        problem = Problem("does not say which answers it labels", sheet.origin)
        raise InputError(problem, _TWO_FORMS, code="labels-name-no-answers")
    attempts: dict[str, dict[str, list[Trial]]] = {
        arm: grouped(trials_of(aligned, arm).select(TRIAL).iter_rows(), lambda trial: trial[1])
        for arm in filter(aligned.runs_of, aligned.experiment.arms)
    }
    items = _texts(sheet, ITEM if cells.find_column(sheet, ITEM) else ID)
    given = zip(items, *(_texts(sheet, name) for name in (_ARM, _RUN, REPEAT)), strict=True)
    rows: _Rows = []
    guessed, only_arm = 0, next(iter(attempts)) if len(attempts) == 1 else ""
    for index, (item, arm, run, repeat) in enumerate(given):
        own = attempts.get(arm or only_arm, {}).get(item, [])
        meant = [t for t in own if run in ("", str(t[0])) and repeat in ("", str(t[2]))]
        column, cause = ITEM, f"{arm or only_arm} has no answer to {item!r} that fits this row"
        if (arm or only_arm) not in attempts:
            column, cause = _ARM, f"{arm!r} is not an arm of the round. {suggest(arm, attempts)}"
        rows.append(meant[0] if meant else cells.problem_at(sheet, index, column, cause))
        guessed += len(meant) > 1
    message = f"{counted(guessed, 'label')} went to the first of an arm's several answers."
    remedy = "The columns `run` and `repeat` name another."
    note = Note(f"{message} {remedy}", "first-answer-labelled", {"labels": guessed})
    return rows, [note] if guessed else []


def _labels(sheet: Sheet, rows: _Rows, metric: Metric) -> dict[Trial, float]:
    """Read the labels. If any rows are bad, report them all and record nothing."""
    labels: dict[Trial, float] = {}
    problems = []
    given = zip(rows, _texts(sheet, LABEL), _values(sheet, metric), strict=True)
    for index, (trial, text, value) in enumerate(given):
        if isinstance(trial, Problem):
            problems.append(trial)
        elif trial and value is not None and labels.setdefault(trial, value) != value:
            cause = "an earlier row gives this answer another label"
            problems.append(cells.problem_at(sheet, index, LABEL, cause))
        if text and value is None:
            problems.append(cells.problem_at(sheet, index, LABEL, f"{text[:40]!r} is not a label"))
    if problems or not labels:
        raise InputError(
            problems or Problem("is empty", sheet.origin, column=LABEL),
            f"A label is {audit_sheet.label_wanted(metric)}. Nothing was recorded.",
            code="bad-cells" if problems else "no-labels",
        )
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
