import json
import math

import polars as pl
import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from benchledger.trials.cells import find_column, numbers
from benchledger.trials.columns import LINE, OPTIONAL, trial_dtypes
from benchledger.trials.table import to_trials
from tests.support.tables import parquet, refusal, sheet_from, trials_from, workbook


def scored(*cells, delimiter=","):
    rows = (f'q{number}{delimiter}"{cell}"\n' for number, cell in enumerate(cells))
    return f"item{delimiter}score\n" + "".join(rows)


def test_trials_have_the_ledgers_types_and_null_for_what_is_absent(tmp_path):
    trials = trials_from(tmp_path, "item\na\n", tags=["kind"])
    required = {k: v for k, v in trial_dtypes(["score"], ["kind"]).items() if k not in OPTIONAL}
    assert trials.drop("item_hash", "model", LINE).schema == required
    assert trials.row(0) == ("a", 0, "ok", None, None, None, None, None, None, 2)


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["TRUE", "pass", "Yes", "correct"], ",", [1, 1, 1, 1]),
        (["false", "FAIL", "no", "Incorrect"], ",", [0, 0, 0, 0]),
        (["", "NaN", "N/A", "null", "-", "1"], ",", [None] * 5 + [1]),
        (["85%", "57.7 %", "12,5%", "1"], ",", [0.85, 0.577, 0.125, 1]),
        (["−1.5", "+2", "1e-3", ".5", "1.234"], ",", [-1.5, 2, 0.001, 0.5, 1.234]),
        (["1,234", "2.5", "1,234,567.5", "1 234"], ",", [1234, 2.5, 1234567.5, 1234]),
        (["1,234", "0,5"], ",", [1.234, 0.5]),
        (["1.500", "1.234,5"], ",", [1500, 1234.5]),
        (["1,234"], ";", [1.234]),
        (["1.234", "0,5"], ";", [1234, 0.5]),
        (["1.234", "0.5"], ";", [1.234, 0.5]),
    ],
)
def test_a_metric_is_read_however_it_is_spelled(tmp_path, cells, delimiter, values):
    assert trials_from(tmp_path, scored(*cells, delimiter=delimiter))["score"].to_list() == values


def test_other_columns_show_the_decimal_mark(tmp_path):
    assert trials_from(tmp_path, "item\tscore\tf1\na\t1,011\t0.5\n")["score"][0] == 1011
    assert trials_from(tmp_path, "item\tscore\tf1\na\t1,011\t0,5\n")["score"][0] == 1.011
    for content in (
        "item\tscore\tf1\na\t1.011\t0,5\n",
        workbook(Data=[["item", "score", "f1"], ["a", "1.011", "0,5"]]),
    ):
        assert "'1.011' is ambiguous" in refusal(tmp_path, content)


def test_ids_are_text_and_meet_across_formats(tmp_path):
    ids = [7, "007", "3.10", "12e3", "a b"]
    files = (
        "item\n7\n007\n3.10\n12e3\na\xa0b\n",
        json.dumps([{"item": each} for each in ids]),
        "\n".join(json.dumps({"item": each}) for each in ids),
        parquet(pl.DataFrame({"item": map(str, ids)})),
        workbook(Data=[["item"], *([each] for each in ids)]),
    )
    for content in files:
        assert trials_from(tmp_path, content)["item"].to_list() == list(map(str, ids))


def test_a_percentage_follows_a_declared_range_of_100(tmp_path):
    assert trials_from(tmp_path, scored("85%", "90"), bounds=(0, 100))["score"].to_list() == [
        85,
        90,
    ]


@pytest.mark.parametrize(
    ("cells", "delimiter", "message"),
    [
        (["1,234", "950"], ",", "'1,234' is ambiguous"),
        (["1.234", "950"], ";", "'1.234' is ambiguous"),
        (["1,234", "0,5", "0.5"], ",", "'1,234' is ambiguous"),
        (["90", "85%"], ",", "'90' has no % sign"),
        (["1,2,3"], ",", "'1,2,3' is not a number"),
        (["1 2"], ",", "'1 2' is not a number"),
        (["%"], ",", "'%' is not a number"),
    ],
)
def test_a_number_is_never_guessed(tmp_path, cells, delimiter, message):
    text = scored(*cells, delimiter=delimiter)
    assert f"results, line 2, column 'score': {message}" in refusal(tmp_path, text)


def test_a_score_that_rounding_put_outside_its_range_is_at_the_bound(tmp_path):
    text = scored("1.0000000000000002", "1.0000001192", "-1e-17", "0.5", "")
    assert trials_from(tmp_path, text, bounds=(0, 1))["score"].to_list() == [1, 1, 0, 0.5, None]
    assert "outside the range" in refusal(tmp_path, scored("1.001"), bounds=(0, 1))
    assert "outside the range" in refusal(tmp_path, scored("-1"), bounds=(0, 10**7))


def test_every_bad_cell_is_reported_at_once(tmp_path):
    text = "item,score,cached\na,1.5,no\n,1,no\nc,-inf,no\nd,high,maybe\n"
    assert set(refusal(tmp_path, text, bounds=(0, 1)).splitlines()[:-1]) == {
        "results, line 2, column 'score': '1.5' is outside the range 0 to 1",
        "results, line 3, column 'item': an empty cell names no item",
        "results, line 4, column 'score': '-inf' is infinite",
        "results, line 5, column 'score': 'high' is not a number",
        "results, line 5, column 'cached': 'maybe' is not true or false",
    }


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("status,score\nSuccess,1\nerrored,\nSKIP,\n,1", "ok error skipped ok"),
        ("status,score\nok,1\ntimeout,\nTimed-Out,timeout", "ok error error"),
        ("score\n1\nTimeout\nskipped", "ok error skipped"),
        ("status,score\ncorrect,1\nincorrect,0\nN/A,1", "ok ok ok"),
        ("status,score\npassed,1\nfailed,0\nfailed,", "ok ok error"),
        ("status,score\ncompleted,1\nfailed,", "ok error"),
        ("error,score\nboom,0\n,1\nNone,1\nfalse,1\n429,", "error ok ok ok error"),
        ("error,score\n0.25,1\n2,1", "ok ok"),
    ],
)  # fmt: skip
def test_statuses_are_understood(tmp_path, text, statuses):
    trials = to_trials(sheet_from(tmp_path, text), item=None, metrics={"score": None}, tags=[])
    assert trials["status"].to_list() == statuses.split()


def test_a_timeout_in_place_of_a_score_cannot_overrule_the_status(tmp_path):
    assert "'timeout' is not a number" in refusal(tmp_path, "item,status,score\na,ok,timeout\n")


def test_an_error_object_means_errored(tmp_path):
    text = (
        '[{"item": "a", "error": {"code": 500, "message": "boom"}}, {"item": "b", "error": null}]'
    )
    rows = trials_from(tmp_path, text).select("status", "reason").rows()
    assert rows == [("error", "boom"), ("ok", None)]


@pytest.mark.parametrize(
    ("status", "message"), [("failed", "could mean a wrong answer"), ("odd", "is not a status")]
)
def test_an_unclear_status_is_refused(tmp_path, status, message):
    assert message in refusal(tmp_path, f"item,status,score\na,completed,1\nb,{status},0\n")


def test_pass_and_fail_in_a_status_column_are_a_score(tmp_path):
    sheet = sheet_from(tmp_path, "item,status\na,PASS\nb,FAIL\nc,error\n")
    trials = to_trials(sheet, item="item", metrics={"passed": (0, 1)}, tags=[])
    assert trials.select("status", "passed").rows() == [("ok", 1), ("ok", 0), ("error", None)]


def test_reasons_are_scrubbed_and_kept_only_for_unfinished_trials(tmp_path):
    text = (
        "item,status,reason\na,error,no reply from https://x.test/v1\nb,ok,Well argued\nc,timeout,"
    )
    reasons = trials_from(tmp_path, text)["reason"].to_list()
    assert reasons == ["no reply from [url]", None, "timeout"]


@pytest.mark.parametrize(
    ("text", "repeats"),
    [
        ("item\na\nb\na\na\n", [0, 0, 1, 2]),
        ("item,Epoch\na,10\nb,1\na,2\na,\na,\n", [1, 0, 0, 2, 3]),
        ("item,epoch,attempt\na,2,1\na,1,2\na,1,1\n", [2, 1, 0]),
        ("item,trial\na,y\na,x\n", [1, 0]),
    ],
)
def test_repeats_count_from_zero_within_each_item(tmp_path, text, repeats):
    assert trials_from(tmp_path, text)["repeat"].to_list() == repeats


def test_the_same_repeat_twice_names_both_lines(tmp_path):
    message = refusal(tmp_path, "item,repeat\na,0\nb,0\na,0\n")
    assert "line 4: item 'a', repeat 0, is already on line 2" in message


def test_rows_without_an_item_column_are_one_workload(tmp_path):
    trials = to_trials(sheet_from(tmp_path, "ms\n3\n4\n"), item=None, metrics={"ms": None}, tags=[])
    assert trials.select("item", "repeat", "ms").rows() == [("workload", 0, 3), ("workload", 1, 4)]


def test_boolean_tags_have_one_spelling(tmp_path):
    trials = trials_from(tmp_path, "item,hard\na,TRUE\nb,False\nc,Truth\n", tags=["hard"])
    assert trials["hard"].to_list() == ["true", "false", "Truth"]


def test_a_missing_item_column_offers_the_nearest(tmp_path):
    assert "Did you mean 'items'?" in refusal(tmp_path, "items,score\na,1\n")


def test_a_tag_cannot_replace_a_trial_column(tmp_path):
    assert "'status' already has another meaning" in refusal(tmp_path, "item\na\n", tags=["status"])


def test_a_column_is_found_however_its_name_is_written(tmp_path):
    sheet = sheet_from(tmp_path, "Task ID,f1,F1\na,1,0\n")
    assert [find_column(sheet, name) for name in ("task_id", "F1", "x")] == ["Task ID", "F1", None]
    with pytest.raises(InputError, match="'f1' and 'F1' could each be"):
        find_column(sheet, " f1")


def test_a_numeric_column_with_a_bad_cell_differs_from_text(tmp_path):
    sheet = sheet_from(tmp_path, "item,score,empty\na,1,\nb,oops,\nc,,\n7,0,\n")
    assert numbers(sheet, "item") is None
    assert numbers(sheet, "empty") is None
    assert numbers(sheet, "score").to_list() == pytest.approx([1, math.nan, None, 0], nan_ok=True)


@pytest.mark.parametrize(
    ("file", "item", "metric", "rows", "items", "mean"),
    [
        ("memobase/memobase_eval_0503_3000.json", "question_sha", "llm_score", 1540, 1529, 0.7091),
        ("memobase/memobase_eval_0710_3000.json", "question_sha", "llm_score", 1540, 1529, 0.7578),
        ("tau-bench/gpt-4o-airline.json", "task_id", "reward", 200, 50, 0.42),
    ],
)
def test_published_files_give_their_authors_means(
    shared_data, file, item, metric, rows, items, mean
):
    [sheet] = read(shared_data / "real" / file)
    trials = to_trials(sheet, item=item, metrics={metric: (0, 1)}, tags=[])
    assert (trials.height, trials["item"].n_unique()) == (rows, items)
    assert trials[metric].mean() == pytest.approx(mean, abs=5e-5)
