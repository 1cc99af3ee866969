"""Finding the trials: in Markdown, among a file's tables, in lists, and in folders of folders."""

import pytest

from benchledger.reading import read
from tests.support.cli import bench, bench_json
from tests.support.harness_files import file_bytes, write_files
from tests.support.pasting import after_pasting
from tests.support.tables import cells_from, refusal, sheet_from, workbook

TRIALS = [{"item": "a", "score": 1}, {"item": "b", "score": 0}, {"item": "c", "score": 0.5}]
TABLE = "| item | score |\n| :-- | --: |\n| a | 1 |\n| b | 0 |\n| c | 0.5 |\n"
SEVERAL = {
    "r.json": {"v1.2": {"graded": TRIALS}, "timing": [{"phase": "load", "s": 3}]},
    "r.md": f"# Summary\n\n| phase | s |\n|---|---|\n| load | 3 |\n\n## Per task\n\n{TABLE}",
}


@pytest.mark.parametrize("name", SEVERAL)
def test_the_rows_flag_that_an_error_suggests_gives_the_trials(tmp_path, name):
    write_files(tmp_path, SEVERAL)
    [level] = after_pasting(tmp_path, "compare", name)
    assert (level["arm_value"], level["n_items"]) == (0.5, 3)
    assert "has no table 'x', only" in bench(tmp_path, "compare", name, "--rows=x", status=2).stderr


def test_rows_names_a_worksheet(tmp_path):
    book = workbook(Long=[["item", "n"], ["a", 1], ["b", 2]], Short=[["item", "score"], ["z", 1]])
    [sheet] = read(write_files(tmp_path, {"r.xlsx": book}) / "r.xlsx", rows="Short")
    assert sheet.rows["item"].to_list() == ["z"]


def test_markdown_cells_lose_their_markup(tmp_path):
    text = "item | ok\n--|--\n`a\\|b` | **1**\n[c](x) | ✅\n__init__ | 0\n"
    assert cells_from(tmp_path, text) == [
        {"item": "a|b", "ok": "1"},
        {"item": "c", "ok": "✅"},
        {"item": "__init__", "ok": "0"},
    ]


def test_a_markdown_row_with_a_stray_bar_is_refused(tmp_path):
    assert "line 6: has 3 cells" in refusal(tmp_path, f"{TABLE}| d | 7 | 1 |\n")


def test_a_table_inside_a_csv_cell_is_only_text(tmp_path):
    assert sheet_from(tmp_path, f'item,answer\na,"\n{TABLE}"\n').format == "csv"


def test_lists_of_name_and_value_become_columns_and_other_lists_are_named(tmp_path):
    rows = [
        {
            "item": item,
            "scores": [{"name": "f1", "score": 0.5}, {"name": "em", "score": 1}][::order],
            "found": [{"name": f"document {item}", "score": 9}],
        }
        for item, order in zip("abc", (1, -1, 1), strict=True)
    ]
    for name in ("r.json", "r.jsonl"):
        sheet = sheet_from(tmp_path, file_bytes(name, rows))
        assert sheet.rows.select("scores.f1", "scores.em").unique().rows() == [("0.5", "1")]
        assert sheet.left_out == ("found",)


def test_a_trial_with_a_table_of_its_own_stays_a_trial(tmp_path):
    rows = [{"name": name, "score": 1, "results": TRIALS} for name in "xy"]
    assert len(cells_from(tmp_path, file_bytes("r.json", rows))) == 2


def test_run_folders_are_runs_of_their_arm(tmp_path):
    files = {f"{arm}/{run}/out.json": TRIALS for arm in ("old", "new") for run in "12"}
    write_files(tmp_path, files | {"old/config.json": {"seed": 1}, "old/1/logs/x.json": TRIALS})
    (tmp_path / "old/latest").symlink_to("2")
    assert [sheet.files[0].parent.name for sheet in read(tmp_path / "old")] == ["1", "2"]
    assert [sheet.arm for sheet in read(tmp_path, own_arms=True)] == ["new", "new", "old", "old"]


def levels(folder, *arguments):
    results = bench_json(folder, "compare", *arguments)["results"]
    return [(each["metric"], each["arm_value"]) for each in results]


def test_rows_of_item_metric_and_value_are_not_averaged_together(tmp_path):
    lines = [f"{item},accuracy,{right}\n{item},error_rate,0.1\n" for item, right in ("a1", "b0")]
    write_files(tmp_path, {"r.csv": "item,metric,value\n" + "".join(lines)})
    assert levels(tmp_path, "r.csv") == [("accuracy", 0.5), ("error_rate", 0.1)]
    assert ("value", 0.5) in levels(tmp_path, "r.csv", "--metric", "value", "--slice", "metric")


def test_ragas_scores_are_compared_by_question(tmp_path):
    rows = [
        {"user_input": f"Why {n}?", "retrieved_contexts": ["a"], "response": f"So {n}."}
        | {
            "faithfulness": n / 2,
            "answer_relevancy": 0.75,
            "noise_sensitivity(mode=relevant)": n / 4,
        }
        for n in range(3)
    ]
    report = bench_json(write_files(tmp_path, {"r.jsonl": rows}), "compare", "r.jsonl")
    found = [(each["arm_value"], each["better"]) for each in report["results"]]
    assert found == [(0.5, "higher"), (0.75, "higher"), (0.25, None)]
