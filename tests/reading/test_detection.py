import gzip
import sys
from pathlib import Path

import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from tests.support.tables import own_trials, refusal, sheet_from, written

TABLE = "item,score\na,1\n"
PLUGIN = """
import polars as pl
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Reader
from benchledger.trials.sheet import Sheet

def read(source, own_arms):
    item = dict(part.split("=") for part in source.text.split()[1:])["item"]
    return [Sheet(source.origin, "toy", pl.DataFrame({"item": [item], LINE: [1]}))]

READER = Reader("toy", lambda source: source.head.startswith("TOY"), read)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install_plugin(code):
        record = tmp_path / "toy_reader-1.0.dist-info"
        record.mkdir()
        written(record, "Name: toy-reader\nVersion: 1.0\n", "METADATA")
        written(record, "[benchledger.readers]\ntoy = toy_reader:READER\n", "entry_points.txt")
        written(tmp_path, code, "toy_reader.py")
        monkeypatch.syspath_prepend(tmp_path)

    yield install_plugin
    sys.modules.pop("toy_reader", None)


def test_content_decides_the_format_not_the_name(tmp_path):
    assert sheet_from(tmp_path, '[{"item": "a"}]', "results.csv").format == "json"
    assert sheet_from(tmp_path, "[id],score\na,1\n", "results.json").format == "csv"


def test_an_unknown_binary_file_is_told_the_formats(tmp_path):
    assert "Save it as CSV" in refusal(tmp_path, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0\0")


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read"):
        read(tmp_path / "absent.csv")


def test_a_folder_gives_a_sheet_for_each_table_and_notes_the_rest(tmp_path):
    written(tmp_path, TABLE, "a.csv")
    written(tmp_path, gzip.compress(TABLE.encode()), "b.csv.gz")
    written(tmp_path, TABLE, ".hidden.csv")
    written(tmp_path, '{"seed": 1}', "config.json")
    written(tmp_path, "started, at last\ndone, at last\n", "run.log")
    sheets = read(tmp_path)
    assert [sheet.files[0].name for sheet in sheets] == ["a.csv", "b.csv.gz"]
    assert sheets[0].notes[0].endswith("config.json, run.log.")


@pytest.mark.parametrize(("name", "content"), [("b.csv", ""), ("b.json", '[{"item": "a"')])
def test_a_broken_table_in_a_folder_is_not_passed_over(tmp_path, name, content):
    written(tmp_path, TABLE, "a.csv")
    written(tmp_path, content, name)
    with pytest.raises(InputError, match=name):
        read(tmp_path)


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no result files"):
        read(tmp_path)


def test_a_plugin_adds_a_format(tmp_path, install):
    install(PLUGIN)
    assert sheet_from(tmp_path, "TOY item=a").rows["item"].to_list() == ["a"]


def test_the_manuals_plugin_works(tmp_path, install):
    manual = (Path(__file__).parents[2] / "docs/harnesses.md").read_text()
    install(manual.partition("```python")[2].partition("```")[0])
    sheet = sheet_from(tmp_path, "TAP version 14\nok 1 - adds\nnot ok 2 - divides\n")
    assert own_trials(sheet).select("item", "passed").rows() == [("adds", 1), ("divides", 0)]


def test_a_reader_that_trips_names_the_file_and_format(tmp_path, install):
    install(PLUGIN)
    assert "results: cannot be read as toy: no field 'item'" in refusal(tmp_path, "TOY id=a")


@pytest.mark.parametrize("code", ["import absent_dependency", "READER = 7"])
def test_a_broken_plugin_is_named(tmp_path, install, code):
    install(code)
    assert "plug-in 'toy' (toy_reader:READER)" in refusal(tmp_path, TABLE)
