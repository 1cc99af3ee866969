import gzip
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from benchledger.trials.table import to_trials
from tests.support.tables import (
    cells_from,
    parquet,
    read_memory,
    refusal,
    sheet_from,
    trials_from,
    workbook,
    written,
)

TABLE = [["item", "score"], [7, True], ["3.10", 0.5]]


def scores(sheet):
    trials = to_trials(sheet, item="item", metrics={"score": None}, tags=[])
    return trials.select("item", "score").rows()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_types_read_as_their_text_would(tmp_path, pack):
    frame = pl.DataFrame({"item": [7.0, 3.1], "score": pl.Series([0.1, None], dtype=pl.Float32)})
    assert scores(sheet_from(tmp_path, pack(parquet(frame)))) == [("7", 0.1), ("3.1", None)]


def test_parquet_structs_are_flattened_and_lists_left_out(tmp_path):
    row = {"item": b"a", "usage": {"in": 5}, "turns": [1], "took": timedelta(seconds=1.5)}
    assert cells_from(tmp_path, parquet(pl.DataFrame([row]))) == [
        {"item": "a", "usage.in": 5, "took": 1.5}
    ]


def test_an_unfinished_parquet_file_is_refused(tmp_path):
    data = parquet(pl.DataFrame({"item": ["a"]}))
    assert "cannot be read as Parquet: its footer" in refusal(tmp_path, data[:-20])


def test_the_table_of_a_workbook_is_found_among_notes_and_titles(tmp_path):
    data = workbook(About=[["Read me"], ["Run in May"]], Empty=[], Data=[["Title"], [], *TABLE])
    sheet = sheet_from(tmp_path, data)
    assert scores(sheet) == [("7", 1), ("3.10", 0.5)]
    assert "read the worksheet 'Data', not 'About'" in sheet.notes[-1]


def test_number_formats_that_change_meaning_are_kept(tmp_path):
    data = workbook({"A2": "000", "B2": "0.0%"}, Data=[["item", "score"], [7, 0.577]])
    assert trials_from(tmp_path, data).select("item", "score").row(0) == ("007", 0.577)
    assert trials_from(tmp_path, data, bounds=(0, 100))["score"][0] == 57.7


def test_like_worksheets_are_arms_only_when_the_workbook_is_given_alone(tmp_path):
    data = workbook(old=TABLE, new=TABLE)
    assert [sheet.arm for sheet in read(written(tmp_path, data), own_arms=True)] == ["old", "new"]
    assert "different tables under 'old', 'new'" in refusal(tmp_path, data)


def test_a_formula_without_a_value_is_not_read_as_unmeasured(tmp_path):
    assert "cell B4 holds a formula" in refusal(tmp_path, workbook(Data=[*TABLE, ["c", "=1/2"]]))


def test_a_broken_worksheet_is_not_passed_over_for_a_smaller_one(tmp_path):
    broken = [["item", "score", "score"], *([name, 1, 0] for name in "abcd")]
    assert "'score' appears more than once" in refusal(tmp_path, workbook(A=TABLE, B=broken))


@pytest.mark.parametrize(
    "table",
    [
        [{"item": 7, "score": True}, {"item": "8", "score": float("nan")}],
        [{"item": np.int64(7), "score": np.bool_(True)}, {"item": np.float64(8)}],
        pl.DataFrame({"item": [7, 8], "score": [True, None]}),
        pl.LazyFrame({"item": [7.0, 8.0], "score": [1, None]}),
    ],
)
def test_tables_in_memory_read_like_files(table):
    assert scores(read_memory(table, "old")) == [("7", 1), ("8", None)]


def test_a_pandas_frame_keeps_its_named_index_and_missing_values():
    pd = pytest.importorskip("pandas", reason="pandas is not a dependency")
    frame = pd.DataFrame({"item": [7, 8], "score": pd.array([True, None])}).set_index("item")
    assert scores(read_memory(frame, "old")) == [("7", 1), ("8", None)]


def test_a_missing_date_in_the_records_of_a_pandas_frame_is_empty():
    pd = pytest.importorskip("pandas", reason="pandas is not a dependency")
    frame = pd.DataFrame({"item": [7, 8], "day": pd.to_datetime(["2024-03-01", None])})
    assert read_memory(frame.to_dict("records"), "old").rows["day"].to_list() == [
        "2024-03-01",
        None,
    ]


@pytest.mark.parametrize("zero", [0, 0.0, False])
def test_a_column_of_python_objects_keeps_its_zeros(zero):
    frame = pl.DataFrame({"item": [7, 8], "score": pl.Series([zero, None], dtype=pl.Object)})
    assert scores(read_memory(frame, "old")) == [("7", 0), ("8", None)]


@pytest.mark.parametrize("table", [7, {"item": "a"}, [1, 2], [], pl.DataFrame()])
def test_what_is_not_a_table_is_refused_by_name(table):
    with pytest.raises(InputError, match=r"^old"):
        read_memory(table, "old")
