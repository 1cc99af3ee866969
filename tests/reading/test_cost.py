"""What keeps reading quick, checked without a clock."""

import subprocess
import sys

import polars as pl
import pytest

from benchledger.reading.plain import grid, records
from tests.support.tables import trials_from, written

FRAME = pl.DataFrame({"item": ['a, "b"', "é", "c"], "score": [0.25, None, 1e-7], "hard": True})
READ_AND_LIST_MODULES = """
import pathlib, sys
from benchledger.reading import read
from benchledger.trials.table import to_trials
[sheet] = read(pathlib.Path(sys.argv[1]))
to_trials(sheet, item="item", metrics={"score": None}, tags=[])
print(*sys.modules)
"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("text", [FRAME.write_csv(), FRAME.write_ndjson()], ids=["csv", "jsonl"])
def test_a_clean_file_is_not_read_row_by_row(tmp_path, monkeypatch, text, end):
    monkeypatch.delattr(grid, "frame_of")
    monkeypatch.delattr(records, "frame_of")
    trials = trials_from(tmp_path, text.replace("\n", end))
    assert trials.select("item", "score").equals(FRAME.drop("hard"))


def test_reading_a_csv_file_imports_nothing_that_other_formats_need(tmp_path):
    command = [sys.executable, "-c", READ_AND_LIST_MODULES, written(tmp_path, FRAME.write_csv())]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {"duckdb", "openpyxl", "pandera", "scipy", "zstandard"}.isdisjoint(loaded)
