"""Finds the questions, keys and answers that a labeller reads, without revealing arm or score."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from glob import escape
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, no_such
from benchledger.core.hashing import hash_file
from benchledger.core.text import some_of
from benchledger.ledger import answers
from benchledger.ledger.answers import StoredAnswer, answer_field, question_among, value_text
from benchledger.ledger.artifacts import AbsentArtifactsError
from benchledger.ledger.records import HashedFile
from benchledger.ledger.round import Run
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.reading import read
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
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


def _not_found(message: str, remedy: str) -> InputError:
    other_way = "Or label elsewhere: `bench audit record` takes `item`, `arm` and `label`."
    return InputError(message, f"{remedy} {other_way}".strip(), code="answers-absent")


def shown_for(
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
) -> list[StoredAnswer]:
    if stored.plan.origin == "import":
        return [
            a for run in stored.runs() for a in _imported(run, places or [workspace.root, Path()])
        ]
    try:
        return answers.stored_answers(workspace, stored)
    except AbsentArtifactsError as error:
        raise _not_found(str(error.problems[0]), error.remedy) from error


def _imported(run: Run, places: Sequence[Path]) -> Iterator[StoredAnswer]:
    """Find an imported round's files again by their hashes, which is all that the ledger keeps."""
    files = [_file_of(source, places) for source in run.record.sources]
    tables = [sheet for file in files for sheet in read(file) if not sheet.metrics]
    own = [each for sheet in tables if (each := _rows_of(run, sheet))]
    return answers.answers_in(own, run.record)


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
