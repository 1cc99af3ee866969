"""JSON Lines. polars reads the lines that are flat and regular; `json` reads any others."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from json import JSONDecoder

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import note
from benchledger.reading.plain import nested, records
from benchledger.reading.plain.finish import EXPORT_SAMPLES, finish, sheet_of
from benchledger.trials import limits, spellings
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Reader, Source, parse_json
from benchledger.trials.sheet import Sheet

_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-ce-fA-CE-F][0-9a-fA-F]{3})*"'
# Only numbers that polars writes back as they were spelled, or too small to be an id.
_NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.0|\.[0-9]*[1-9])?(?:e-[0-9]+)?"
_SCALAR = rf"(?:{_STRING}|{_NUMBER}|true|false|null)"
_FIELD = rf'"([\w -]+)": ?{_SCALAR}'
_FLAT_LINE = rf"(?m)^\{{{_FIELD}(?:, ?{_FIELD})*\}}\r?$"
_SAMPLE_LINES = 200
_MOST_FLAT_KEYS = 50
_BATCH = 5000
_FEWEST_TRIALS = 3
_MOST_REMARKS = 3
_REMARKS = (*spellings.TOTALS, "meta", "metadata", "config", "header", "aggregate")


@note
def line_left_out(file: str, line: int) -> str:
    return f"{file}, line {line}: left out, as it holds no trial."


def _recognises(source: Source) -> bool:
    if not isinstance(source.first_json, dict) or source.head.lstrip().startswith(("{\n", "{\r")):
        return False
    # A single line is also a document, and only the file's name tells the two apart.
    named_so = not {".jsonl", ".ndjson"}.isdisjoint(source.path.suffixes)
    return source.json is None or (named_so and "\n" not in source.text.strip())


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    if source.table:
        return [finish(with_records(source, records.SPELLING_DECODER)[0])]
    sheet = as_written(source)
    for place in (0, -1):
        for _ in range(_MOST_REMARKS):
            sheet = _without_remark(sheet, place)
    return [finish(sheet)]


def as_written(source: Source) -> Sheet:
    """Read every line as a row, and set none aside."""
    data, lines = _lines(source)
    keys = _flat_keys(source.head)
    fields = "".join(rf'(?:"{key}": ?{_SCALAR}(?:, ?|\}}$))?' for key in keys)
    text = lines["text"]
    is_flat = text.str.contains(rf"^\{{{fields}$") & text.str.ends_with("}")
    batches = list(_read_any(lines.filter(~is_flat), source))
    parts = [batch.rows for batch in batches]
    if is_flat.any():
        limits.check_shape(lines.height, len(keys), source.origin)
        flat = lines.filter(is_flat)
        content = flat["text"].str.join("\n").item().encode() if parts else data
        frame = pl.read_ndjson(content, schema=dict.fromkeys(keys, pl.String))
        parts.insert(0, frame.with_columns(flat[LINE]))
    columns = {name for part in parts for name in part.columns}
    limits.check_shape(lines.height, len(columns), source.origin)
    rows = pl.concat(parts, how="diagonal").sort(LINE) if len(parts) > 1 else parts[0]
    sheet = sheet_of(source, "jsonl", rows.select(pl.exclude(LINE), LINE))
    left_out = tuple(dict.fromkeys(name for batch in batches for name in batch.left_out))
    return replace(sheet, left_out=left_out, nested=batches[0].nested if batches else {})


def with_records(
    source: Source, decoder: JSONDecoder = records.TYPED_DECODER
) -> tuple[Sheet, Sequence[nested.Row]]:
    """Every line as a row, or the rows that `--rows` finds inside the lines."""
    lines = _lines(source)[1].filter(pl.col("text").str.contains(r"\S"))
    return _sheet(lines, source, decoder, source.table)


def _lines(source: Source) -> tuple[bytes, pl.DataFrame]:
    data = source.utf8
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    numbers = pl.int_range(1, pl.len() + 1).alias(LINE)
    return data, pl.read_lines(data, name="text").with_columns(numbers)


def _without_remark(sheet: Sheet, place: int) -> Sheet:
    """Set aside a first or last line that describes the run: it shares no field with the trials."""
    rows = sheet.rows
    filled = {k: v for k, v in rows.row(place, named=True).items() if v is not None and k != LINE}
    own = {name: value for name, value in filled.items() if rows[name].count() == 1}
    labels = (value.strip("_").lower() for name, value in filled.items() if name not in own)
    is_trial = any(label not in _REMARKS for label in labels) or any("error" in n for n in own)
    if is_trial or not own or rows.height <= _FEWEST_TRIALS:
        return sheet
    line = rows[LINE][place]
    return replace(
        sheet,
        rows=rows.filter(pl.col(LINE) != line).drop(own),
        stated={**sheet.stated, **own},
        notes=(*sheet.notes, line_left_out(sheet.origin, line)),
    )


def _flat_keys(head: str) -> list[str]:
    """The keys of the flat lines. A line is regular if it has some of them, once and in order."""
    lines = islice(re.finditer(_FLAT_LINE, head), _SAMPLE_LINES)
    keys = list(dict.fromkeys(key for line in lines for key in re.findall(_FIELD, line[0])))
    return keys if len(keys) <= _MOST_FLAT_KEYS and LINE not in keys else []


def _read_any(lines: pl.DataFrame, source: Source) -> Iterator[Sheet]:
    """Parse in batches, so that only a few thousand rows are ever held as Python objects."""
    columns: set[str] = set()
    for batch in lines.filter(pl.col("text").str.contains(r"\S")).iter_slices(_BATCH):
        sheet, _ = _sheet(batch, source, records.SPELLING_DECODER, None)
        columns.update(sheet.rows.columns)
        limits.check_shape(batch[LINE][-1], len(columns), source.origin)
        yield sheet


def _sheet(
    lines: pl.DataFrame, source: Source, decoder: JSONDecoder, path: str | None
) -> tuple[Sheet, Sequence[nested.Row]]:
    rows = []
    for text, line in lines.iter_rows():
        rows.append(parse_json(text, decoder, source.origin, line))
        if not isinstance(rows[-1], dict):
            cause = "is not an object, as the other lines are"
            raise InputError(
                Problem(cause, source.origin, line), EXPORT_SAMPLES, code="row-not-an-object"
            )
    empty = sheet_of(source, "jsonl", pl.DataFrame())
    return nested.with_rows(empty, rows, lines[LINE].to_list(), "", path)


READER = Reader("JSON Lines", _recognises, _read)
