"""Whatever a file holds, the outcome is a sound table or an InputError."""

import copy
import csv
import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchledger.core.errors import InputError
from benchledger.reading import read
from benchledger.trials.columns import LINE
from benchledger.trials.table import to_trials
from tests.support.tables import (
    DOCUMENT_OF,
    GO_OUTPUT,
    own_trials,
    parquet,
    sheet_from,
    workbook,
    written,
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

ROWS = [
    {"item": "a,1", "repeat": 0, "status": "ok", "score": 0.5},
    {"item": "é", "repeat": 0, "status": "error", "score": None},
    {"item": "é", "repeat": 1, "status": "ok", "score": 1.0},
]
VALID = {
    "csv": pl.DataFrame(ROWS).write_csv().encode(),
    "utf-16": pl.DataFrame(ROWS).write_csv(separator=";").encode("utf-16"),
    "json": json.dumps({"results": ROWS}).encode(),
    "jsonl": pl.DataFrame(ROWS).write_ndjson().encode(),
    "gzip": gzip.compress(json.dumps(ROWS).encode(), mtime=0),
    "go-bench": GO_OUTPUT.encode(),
    "parquet": parquet(pl.DataFrame(ROWS)),
    "xlsx": workbook(Data=[list(ROWS[0]), *(list(row.values()) for row in ROWS)]),
}
PIECES = st.sampled_from([b"", b'"', b",", b";", b"\n", b"\r", b"{", b"]", b"%", b"9e999"])
KEYS = st.sampled_from(["item", "score", "status", "repeat", "error", "results", "0", "", "^.*$"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
DOCUMENTS = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v, max_size=4), max_leaves=20
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


def check(folder, data):
    try:
        sheets = read(written(folder, data))
        tables = [
            own_trials(sheet)
            if sheet.facts.name
            else to_trials(sheet, item="item", metrics={"score": (0, 1)}, tags=[])
            for sheet in sheets
        ]
    except InputError as error:
        assert str(folder) in str(error)
        return
    for trials in tables:
        assert trials.height > 0
        assert trials["item"].null_count() == trials["status"].null_count() == 0
        assert all(column.is_finite().all() for column in trials.select(pl.col(pl.Float64)))
        assert sheets[0].facts.name or trials["score"].is_between(0, 1).all()
        assert not trials.select("item", "repeat").is_duplicated().any()


@seeded
@given(st.binary(max_size=200))
def test_any_bytes(folder, data):
    check(folder, data)


@seeded
@given(
    DOCUMENTS | st.lists(st.fixed_dictionaries({"item": SCALARS, "score": DOCUMENTS}), max_size=4)
)
def test_any_json(folder, document):
    check(folder, json.dumps(document))


@pytest.mark.parametrize("format", VALID)
@settings(seeded, max_examples=30)
@given(st.data())
def test_any_damage_to_a_valid_file(folder, format, data):
    content = bytearray(VALID[format])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        end = start + data.draw(st.integers(0, 3))
        content[start:end] = data.draw(PIECES | st.binary(max_size=3))
    check(folder, bytes(content))


def places(value):
    """Every container of a document, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("format", DOCUMENT_OF)
@settings(seeded, max_examples=30)
@given(st.data())
def test_any_value_anywhere_in_a_harnesss_output(folder, format, data):
    document = copy.deepcopy(DOCUMENT_OF[format])
    container, key = data.draw(st.sampled_from(list(places(document))))
    container[key] = data.draw(SCALARS | st.sampled_from([[], {}, [None], "\ud83d"]))
    check(folder, json.dumps(document))


@seeded
@given(
    st.lists(st.text('ab,;\t"\n\\é', min_size=1).map("x{}".format), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["", "Title\r\n"]),
)
def test_what_a_csv_writer_wrote_is_read_back(folder, items, delimiter, title):
    rows = [(item, str(number)) for number, item in enumerate(items)]
    csv.writer(stream := io.StringIO(), delimiter=delimiter).writerows([("item", "n"), *rows])
    assert sheet_from(folder, title + stream.getvalue()).rows.drop(LINE).rows() == rows


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=5))
def test_json_lines_give_back_every_float_exactly(folder, values):
    text = "\n".join(json.dumps({"item": "a", "score": value}) for value in values)
    trials = to_trials(sheet_from(folder, text), item="item", metrics={"score": None}, tags=[])
    assert trials["score"].to_list() == values
