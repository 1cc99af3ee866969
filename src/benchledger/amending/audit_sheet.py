"""Draws the answers for an audit, and writes them as a blind sheet.

The sheet shows neither arm nor score. Row ids are recomputed when it comes back, so nothing has to
be stored in between.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from glob import escape
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import polars as pl

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.audit import TRIAL, auditable_metrics, drawn_items, drawn_trials, lot
from benchledger.core.errors import InputError, Problem, no_such
from benchledger.core.files import write_atomically
from benchledger.core.hashing import hash_file
from benchledger.core.notices import Note
from benchledger.core.numbers import plain
from benchledger.core.text import printable, some_of, spreadsheet_text
from benchledger.ledger import answers
from benchledger.ledger.answers import StoredAnswer, answer_field, question_among, value_text
from benchledger.ledger.artifacts import AbsentArtifactsError
from benchledger.ledger.records import HashedFile
from benchledger.ledger.round import Run
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.reading import read
from benchledger.spec.metric import Metric
from benchledger.trials import cells
from benchledger.trials.columns import ERROR, ITEM, LINE, STATUS
from benchledger.trials.sheet import Sheet

Trial = tuple[int, str, int]
"""Identifies a trial by its run's position, its item and its repeat."""

# Columns that would show a labeller the arm or the score.
_GIVES_AWAY = re.compile(
    r"judg|grade|grading|verdict|score|correct|rational|explanation|feedback|eval"
    r"|^(?:label|pass(?:ed)?|system|variant|config\w*|params|method|agent|provider)$",
    re.I,
)
_FIGURE = re.compile(r"[-+\d.,e]*|true|false", re.I)
ID, LABEL = "id", "label"
ROW_ID = re.compile(r"of(\d{1,9})-[0-9a-f]{12}")
"""A row's id is the draw's size and a hash of the trial. No spreadsheet reads it as a number."""

_LONGEST_CELL = 32_000  # A spreadsheet holds 32,767 characters.
_HEADER = [ID, ITEM, "question", "key", "answer", LABEL]


@dataclass(frozen=True)
class AuditSheet:
    path: Path
    round: str
    items: tuple[str, ...]
    answers: int
    """The number of rows to label."""
    notes: tuple[str, ...]


class Draw(NamedTuple):
    items: list[str]
    trials: dict[str, Trial]
    """The trials by row id, grouped by item with the arms shuffled. Errored trials are left out."""


def draw(aligned: AlignedRound, seed: str, n: int) -> Draw:
    items = drawn_items(aligned, seed, n)
    places = {item: place for place, item in enumerate(items)}
    wanted = pl.col(ITEM).is_in(items) & (pl.col(STATUS) != ERROR)
    arms = filter(aligned.runs_of, aligned.experiment.arms)
    tables = (drawn_trials(aligned, seed, arm).filter(wanted).select(TRIAL) for arm in arms)
    trials: list[Trial] = [trial for table in tables for trial in table.iter_rows()]
    trials.sort(key=lambda trial: (places[trial[1]], lot(seed, "order", *trial)))
    ids = (f"of{len(items)}-{lot(seed, len(items), *trial) % 16**12:012x}" for trial in trials)
    return Draw(items, dict(zip(ids, trials, strict=True)))


def audited_round(workspace: Workspace, name: str) -> tuple[StoredRound, str]:
    """Return the round to audit, and the id of the round that produced its answers."""
    stored = workspace.round_named(name)
    stored.require_whole()
    if (answered := workspace.ledger.answered_in(stored)) is None:
        sources = some_of(each.id for each in workspace.ledger.measured_rounds(stored))
        message = f"{stored.id} pools several rounds."
        raise InputError(message, f"Audit each of them: {sources}.", code="round-is-a-pool")
    if not auditable_metrics(stored.plan.declaration):
        remedy = "A score is a mean over items, of a metric that declares `range` and `better`."
        raise InputError(f"{stored.id} has no score to audit.", remedy, code="nothing-to-audit")
    return stored, answered


def write_sheet(
    workspace: Workspace, name: str, n: int, out: Path, places: Sequence[Path], column: str | None
) -> AuditSheet:
    """Write the sheet. `places` and `column` are as for `_texts_to_label`."""
    if n < 1:
        raise InputError(f"--items is {n}, and must be at least 1.", code="invalid-option")
    stored, seed = audited_round(workspace, name)
    if out.exists() and not _is_blank_sheet(out):
        problem = Problem("already exists, and is not a sheet without labels", str(out))
        raise InputError(problem, "Give --out another name.", code="file-exists")
    drawn = draw(AlignedRound(stored.load()), seed, n)
    shown, columns = _texts_to_label(workspace, stored, drawn.trials.values(), places, column)
    rows = [[row_id, trial[1], *shown[trial], ""] for row_id, trial in drawn.trials.items()]
    table = [_HEADER, *([_cell(cell) for cell in row] for row in rows)]
    write_atomically(out, _workbook(table) if out.suffix.lower() == ".xlsx" else _csv(table))
    name, metric = next(iter(auditable_metrics(stored.plan.declaration).items()))
    chosen = f"The answers are the output's `{some_of(columns)}`. --column names another."
    how = f"Fill in `{LABEL}` with the true value of {name}: {label_wanted(metric)}."
    notes = Note(chosen, "answer-column-chosen", {"columns": columns}), Note(how, "how-to-label")
    return AuditSheet(out, stored.id, tuple(drawn.items), len(rows), notes)


def label_wanted(metric: Metric) -> str:
    """Describe the valid labels, as `pass, fail, or a number from 0 to 1`."""
    assert metric.range
    low, high = map(plain, metric.range)
    return f"pass, fail, or a number from {low} to {high}"


def _is_blank_sheet(file: Path) -> bool:
    try:
        sheet = read(file)[0] if file.is_file() else None
    except InputError:
        return False
    column = sheet and cells.find_column(sheet, LABEL)
    return bool(sheet and column and not cells.texts(sheet, column).count())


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

    book = Workbook()
    sheet, wrapped = book.worksheets[0], Alignment(wrap_text=True, vertical="top")
    for line, row in enumerate(table, 1):
        for place, text in enumerate(row, 1):
            if text:
                cell = sheet.cell(line, place, text)
                cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
    for letter, width in zip("ABCDEF", (18, 14, 60, 60, 60, 10), strict=True):
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def _not_found(message: str, remedy: str) -> InputError:
    other_way = "Or label elsewhere: `bench audit record` takes `item`, `arm` and `label`."
    return InputError(message, f"{remedy} {other_way}".strip(), code="answers-absent")


def _texts_to_label(
    workspace: Workspace,
    stored: StoredRound,
    trials: Collection[Trial],
    places: Sequence[Path],
    column: str | None,
) -> tuple[dict[Trial, tuple[str, str, str]], list[str]]:
    """Return each trial's question, key and answer, and the columns that held the answers.

    `places` are where to look for an imported round's files. `column` names the answers' column.
    """
    experiment = stored.plan.declaration
    found = {(a.run, a.item, a.repeat): a for a in _answers(workspace, stored, places)}
    rows = {trial: found[trial].undeclared(experiment) for trial in trials if trial in found}
    fields = list(dict.fromkeys(name for row in rows.values() for name in row))
    if column and column not in fields:
        raise no_such("column", column, fields, "The output")
    columns = [column] if column else _answer_columns(rows, fields)
    if len(rows) < len(trials) or not columns:
        others = f"Name their column with --column: {some_of(fields, 12)}." if fields else ""
        raise _not_found(f"The answers of {stored.id} were not found.", others)
    questions, shown = answers.stored_questions(workspace, stored), {}
    for trial, row in rows.items():
        rest = {name: row[name] for name in row if name not in columns and name != "label"}
        asked = questions.get(trial[1]) or question_among(rest)
        own = {name: row[name] for name in columns if name in row}
        answer = own if len(own) > 1 else next(iter(own.values()), "")
        shown[trial] = (asked.question or "", asked.key or "", value_text(answer))
    return shown, columns


def _answer_columns(rows: Mapping[Trial, dict[str, Any]], fields: Sequence[str]) -> list[str]:
    """Find the answers' columns. A column that is equal in every arm is a question or a key."""
    by_item = defaultdict(list)
    for (_, item, _), row in rows.items():
        by_item[item].append(row)

    def is_text(name: str) -> bool:
        values = (row[name] for row in rows.values() if name in row)
        return any(not _FIGURE.fullmatch(value_text(value)) for value in values)

    def differs(name: str) -> bool:
        return any(row.get(name) != own[0].get(name) for own in by_item.values() for row in own)

    blind = [f for f in fields if answer_field([f]) or (not _GIVES_AWAY.search(f) and is_text(f))]
    candidates = [name for name in blind if differs(name)] or blind
    return [field] if (field := answer_field(candidates)) else candidates


def _answers(
    workspace: Workspace, stored: StoredRound, places: Sequence[Path]
) -> Iterator[StoredAnswer]:
    """Read the answers. An import's files are found by their hashes, which the ledger keeps."""
    if stored.plan.origin != "import":
        try:
            yield from answers.stored_answers(workspace, stored)
        except AbsentArtifactsError as error:
            raise _not_found(str(error.problems[0]), error.remedy) from error
        return
    for run in stored.runs():
        files = (_file_of(each, places or [workspace.root, Path()]) for each in run.record.sources)
        own = (_rows_of(run, sheet) for file in files for sheet in read(file) if not sheet.metrics)
        yield from answers.answers_in(list(filter(None, own)), run.record)


def _file_of(source: HashedFile, places: Sequence[Path]) -> Path:
    name = escape(PurePosixPath(source.name).name)
    nearby = (file for p in places for depth in range(4) for file in p.glob("*/" * depth + name))
    for file in (*places, *nearby):
        is_alike = file.is_file() and file.stat().st_size == source.bytes
        if is_alike and hash_file(file) == source.sha256:
            return file
    message = f"The answers are in {source.name}, as it was imported, and no such file was found."
    raise _not_found(message, "Name it, or its folder, with --answers PATH.")


def _rows_of(run: Run, sheet: Sheet) -> Sheet | None:
    """Return the run's own rows, with a column `item`, or None if it is unclear which they are."""
    texts = {name: cells.texts(sheet, name) for name in sheet.rows.columns if name != LINE}
    items = run.trials[ITEM]
    by_arm = (values == run.record.arm for values in texts.values())
    for own in (pl.repeat(True, sheet.rows.height, eager=True), *filter(pl.Series.any, by_arm)):
        fitting = [
            ids
            for values in texts.values()
            if len(ids := values.filter(own)) <= len(items)
            and ids.is_in(items.implode()).fill_null(False).all()
            and (len(run.record.sources) > 1 or ids.sort().equals(items.sort()))
        ]
        if fitting and all(ids.equals(fitting[0]) for ids in fitting):
            rows = sheet.rows.filter(own).drop(fitting[0].name).with_columns(fitting[0].alias(ITEM))
            return replace(sheet, rows=rows)
    return None
