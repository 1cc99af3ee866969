"""Draws the answers for an audit, and writes them as a blind sheet.

The sheet shows neither arm nor score. Row ids are recomputed when it comes back, so nothing has to
be stored in between.
"""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchledger.amending.audit_answers import Trial, shown_for
from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.audit import TRIAL, auditable_metrics, drawn_items, drawn_trials, lot
from benchledger.core.errors import CheckError, InputError, Problem
from benchledger.core.files import write_atomically
from benchledger.core.notices import Note
from benchledger.core.numbers import counted, plain
from benchledger.core.text import printable, some_of, spreadsheet_text
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.reading import read
from benchledger.spec.metric import Metric
from benchledger.stats.audit import MIN_LABELLED
from benchledger.stats.weighted import MIN_GROUP_SIZE
from benchledger.trials import cells
from benchledger.trials.columns import ERROR, ITEM, STATUS

ID, LABEL = "id", "label"
ROW_ID = re.compile(r"of(\d{1,9})-[0-9a-f]{12}")
"""A row's id is the draw's size and a hash of the trial. No spreadsheet reads it as a number."""

ENOUGH_ITEMS = 100
_LONGEST_CELL = 32_000  # A spreadsheet holds 32,767 characters.
_COLUMN_WIDTHS = {ID: 18, ITEM: 14, LABEL: 10}


@dataclass(frozen=True)
class AuditSheet:
    path: Path
    round: str
    items: tuple[str, ...]
    answers: int
    """The number of rows to label."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Draw:
    items: list[str]
    trials: dict[str, Trial]
    """The trials by row id, grouped by item with the arms shuffled. Errored trials are left out."""


def draw(aligned: AlignedRound, seed: str, n: int, *, by_dataset: bool = True) -> Draw:
    items = drawn_items(aligned, seed, n, by_dataset=by_dataset)
    places = {item: place for place, item in enumerate(items)}
    trials: list[Trial] = [
        trial
        for arm in aligned.experiment.arms
        if aligned.runs_of(arm)
        for trial in drawn_trials(aligned, seed, arm)
        .filter(pl.col(ITEM).is_in(items) & (pl.col(STATUS) != ERROR))
        .select(TRIAL)
        .iter_rows()
    ]
    trials.sort(key=lambda trial: (places[trial[1]], lot(seed, "order", *trial)))
    ids = (f"of{len(items)}-{lot(seed, len(items), *trial) % 16**12:012x}" for trial in trials)
    return Draw(items, dict(zip(ids, trials, strict=True)))


def audited_round(workspace: Workspace, name: str) -> tuple[StoredRound, str]:
    """Return the round to audit, and the id of the round that produced its answers."""
    stored = workspace.round_named(name)
    if stored.seal_problems:
        raise CheckError(
            stored.seal_problems,
            "Only a complete, unedited round can be audited.",
            code="round-not-whole",
        )
    if (answered := workspace.ledger.answered_in(stored)) is None:
        sources = some_of(each.id for each in workspace.ledger.measured_rounds(stored))
        raise InputError(
            f"{stored.id} pools several rounds.",
            f"Audit each of them: {sources}.",
            code="round-is-a-pool",
            round=stored.id,
        )
    if not audited_metrics(stored):
        raise InputError(
            f"{stored.id} has no score to audit.",
            "A score is a mean over items, of a metric that declares `range` and `better`.",
            code="nothing-to-audit",
            round=stored.id,
        )
    return stored, answered


def audited_metrics(stored: StoredRound) -> dict[str, Metric]:
    return auditable_metrics(stored.plan.declaration)


def write_sheet(
    workspace: Workspace, name: str, n: int, out: Path, places: Sequence[Path], column: str | None
) -> AuditSheet:
    """Write the sheet. `places` and `column` are as for `shown_for`."""
    if n < 1:
        raise InputError(
            f"--items {n}: there would be nothing to label.",
            "100 is a good start.",
            code="invalid-option",
        )
    stored, seed = audited_round(workspace, name)
    _spare_labels(out)
    drawn = draw(AlignedRound(stored.load()), seed, n)
    shown, columns = shown_for(workspace, stored, drawn.trials.values(), places, column)
    header = [ID, ITEM, "question", "key", "answer", LABEL]
    rows = [
        [row_id, trial[1], shown[trial].question, shown[trial].key, shown[trial].answer, ""]
        for row_id, trial in drawn.trials.items()
    ]
    notes = (
        []
        if column
        else [
            Note(
                f"The answers are the output's `{some_of(columns)}`. --column names another.",
                "answer-column-chosen",
            )
        ]
    )
    if cut := sum(len(cell) > _LONGEST_CELL for row in rows for cell in row):
        notes.append(
            Note(
                f"{counted(cut, 'cell')} had to be cut to fit a spreadsheet.",
                "cells-cut",
                {"cells": cut},
            )
        )
    table = [[_cell(cell) for cell in row] for row in (header, *rows)]
    write_atomically(out, _workbook(table) if out.suffix.lower() == ".xlsx" else _csv(table))
    notes += _advice(workspace, stored, drawn)
    return AuditSheet(out, stored.id, tuple(drawn.items), len(rows), tuple(notes))


def label_wanted(metric: Metric) -> str:
    """Describe the valid labels, as `pass, fail, or a number from 0 to 1`."""
    assert metric.range
    low, high = map(plain, metric.range)
    return f"pass, fail, or a number from {low} to {high}"


def _spare_labels(out: Path) -> None:
    """Refuse to overwrite any file except a sheet that nobody has filled in."""
    if not out.exists():
        return
    try:
        sheet = read(out)[0] if out.is_file() else None
    except InputError:
        sheet = None
    column = sheet and cells.find_column(sheet, LABEL)
    if not (sheet and column) or cells.texts(sheet, column).count():
        cause = "already exists, and is not a sheet without labels"
        raise InputError(Problem(cause, str(out)), "Give --out another name.", code="file-exists")


def _advice(workspace: Workspace, stored: StoredRound, drawn: Draw) -> list[Note]:
    (name, metric), *others = audited_metrics(stored).items()
    advice = [
        Note(
            f"Fill in `{LABEL}` with the true value of {name}: {label_wanted(metric)}.",
            "how-to-label",
            {"name": name},
        )
    ]
    if others:
        advice.append(
            Note(f"Labels of {some_of(dict(others))} are recorded with --metric.", "other-metrics")
        )
    sheets = (each for each in workspace.ledger.labellings(stored) if each.drawn)
    known = {(e.run, e.item, e.repeat) for each in sheets for e in each.labels}
    if done := sum(trial in known for trial in drawn.trials.values()):
        advice.append(
            Note(
                f"{done:,} of these answers are labelled already. {_which(drawn, known)}",
                "already-labelled",
                {"done": done},
            )
        )
    if stored.plan.declaration.cluster:
        advice.append(
            Note(
                "With clusters, labels show the judge's favour, and give no correction.",
                "clusters-uncorrected",
            )
        )
    elif len(drawn.items) < MIN_LABELLED:
        advice.append(
            Note(f"With under {MIN_LABELLED} items there is no correction.", "too-few-to-correct")
        )
    elif len(drawn.items) < (needed := MIN_GROUP_SIZE * len(stored.plan.declaration.datasets)):
        advice.append(
            Note(
                f"A correction takes {MIN_GROUP_SIZE} items a dataset: `--items {needed}`.",
                "too-few-for-each-dataset",
                {"needed": needed},
            )
        )
    elif len(drawn.items) < ENOUGH_ITEMS and len(drawn.items) < stored.items().height:
        advice.append(Note(f"Under {ENOUGH_ITEMS} items may miss a judge's favour.", "small-audit"))
    return advice


def _which(drawn: Draw, known: set[Trial]) -> str:
    first = next((row_id for row_id, trial in drawn.trials.items() if trial not in known), None)
    return f"Go on from {first}." if first else "None is left."


def _cell(text: str) -> str:
    text = printable(text.replace("\r\n", "\n"))
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]} [cut]"


def _csv(table: Sequence[Sequence[str]]) -> bytes:
    """Encode a table as CSV, with the byte-order mark that Excel needs to recognise UTF-8."""
    csv.writer(stream := io.StringIO()).writerows(map(spreadsheet_text, row) for row in table)
    return stream.getvalue().encode("utf-8-sig")


def _workbook(table: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet, wrapped = book.worksheets[0], Alignment(wrap_text=True, vertical="top")
    for line, row in enumerate(table, 1):
        for place, text in enumerate(row, 1):
            if text:
                cell = sheet.cell(line, place, text)
                cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
    for place, name in enumerate(table[0], 1):
        sheet.column_dimensions[get_column_letter(place)].width = _COLUMN_WIDTHS.get(name, 60)
    sheet.freeze_panes = "A2"
    book.save(stream := io.BytesIO())
    return stream.getvalue()
