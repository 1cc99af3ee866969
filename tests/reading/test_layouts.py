"""Wide and crossed tables reach their comparison with one pasted command."""

import json
import shlex

import pytest

from tests.reading.test_columns import SHARES, N, compare
from tests.reading.test_stops import levels, other_reading
from tests.support.cli import bench, bench_json
from tests.support.pasting import after_pasting, printed_commands
from tests.support.score_files import ids, passes, write_csv

FILE = ("compare", "all.csv")


def arms(results):
    return list(dict.fromkeys(result["arm"] for result in results if result["kind"] == "level"))


def test_a_wide_table_without_ids_needs_one_paste(tmp_path):
    write_csv(tmp_path / "all.csv", stock_s=[2 * s for s in SHARES], rust_s=SHARES)
    results = after_pasting(tmp_path, *FILE)
    assert arms(results) == ["stock", "rust"] and levels(results) == [1.39, 0.695]


@pytest.mark.parametrize("header", ["{arm}:{field}", "{arm}_{field}", "{arm} | {field}"])
def test_every_field_that_the_arms_share_is_compared(tmp_path, header):
    columns = {
        header.format(arm=arm, field=field): [value + n for n in range(N - 1)] + [value]
        for arm, gain in (("old", 0), ("new", 5))
        for field, value in (("line_cov", 20 + gain), ("branch_cov", 10 + gain))
    }
    write_csv(tmp_path / "all.csv", id=ids(N), only_old=passes(9, N), **columns)
    found = other_reading(tmp_path, *FILE)
    changes = {r["metric"]: r["delta"] for r in found if r["kind"] == "difference"}
    assert arms(found) == ["old", "new"]
    assert changes == pytest.approx({"line_cov": 5, "branch_cov": 5})


@pytest.mark.parametrize("pair", [("recall_pass", "accuracy_pass"), ("got_ok", "expected_ok")])
def test_measures_and_answer_keys_are_not_offered_as_arms(tmp_path, pair):
    flags = dict(zip(pair, (passes(9, N), passes(30, N)), strict=True))
    write_csv(tmp_path / "all.csv", id=ids(N), correct=passes(20, N), **flags)
    assert "UNPIVOT" not in bench(tmp_path, *FILE).stdout


def test_an_arm_whose_answers_are_all_errors_is_noticed(tmp_path):
    heard = {"a_text": [f"word {n}" for n in range(N)], "b_text": ["[error]"] * N}
    write_csv(tmp_path / "all.csv", id=ids(N), **heard, a_wer=SHARES, b_wer=[1] * N)
    notes = bench_json(tmp_path, *FILE)["note_details"]
    command = next(note["fields"]["command"] for note in notes if note["code"] == "other-reading")
    notes = bench_json(tmp_path, *shlex.split(command)[1:])["note_details"]
    assert "may-be-placeholders" in {note["code"] for note in notes}


def test_numbered_columns_can_be_the_items(tmp_path):
    (tmp_path / "all.csv").write_text("model,1,2,3,4\na,0.1,0.2,0.3,0.2\nb,0.5,0.4,0.3,0.4\n")
    results = after_pasting(tmp_path, *FILE)
    assert arms(results) == ["a", "b"] and levels(results) == [0.2, 0.4]


def test_a_first_trial_that_happens_to_count_upwards_is_not_taken_for_a_header(tmp_path):
    rest = "".join(f"q{n},{n % 5},{n % 3},0\n" for n in range(2, 100))
    (tmp_path / "all.csv").write_text(f"q1,1,2,3\n{rest}")
    assert bench_json(tmp_path, *FILE, status=2)["error"]["code"] == "no-header"


def test_a_number_that_was_set_can_be_the_arm(tmp_path):
    rows = [(kind, size, cutoff) for kind in "abc" for size in (10, 20, 30) for cutoff in (0, 32)]
    columns = dict(zip(("kind", "size", "cutoff"), zip(*rows, strict=True), strict=True))
    write_csv(tmp_path / "all.csv", **columns, time_ms=[1 + n / 7 for n in range(len(rows))])
    wanted = [*FILE, "--item", "kind", "--item", "size", "--arm", "cutoff"]
    assert wanted in printed_commands(tmp_path, *FILE)


def test_a_few_recurring_names_may_be_categories(tmp_path):
    write_csv(tmp_path / "all.csv", scenario=["a"] * 30 + ["b"] * 10, correct=passes(30, N))
    assert levels(bench_json(tmp_path, *FILE)["results"]) == [0.5]
    assert levels(other_reading(tmp_path, *FILE)) == [0.75]


def test_fractions_are_percentages_only_in_a_score():
    columns = {"delay": SHARES}
    assert compare(columns, columns | {"delay": SHARES[::-1]}).results[0].range is None
    told = compare(columns, {"delay": SHARES[::-1]}, higher_is_better="delay")
    assert told.results[0].range == (0, 1)


def test_a_flag_on_every_trial_stops_with_a_way_to_keep_the_scores(tmp_path):
    write_csv(tmp_path / "all.csv", id=ids(N), parse_error=["true"] * N, correct=passes(30, N))
    assert levels(after_pasting(tmp_path, *FILE)) == [0.75]


def test_rows_with_answers_are_not_taken_for_averages(tmp_path):
    names = ["kisan", "awas", "mudra", "ujjwala"]
    write_csv(tmp_path / "all.csv", id=names, answer=list("wxyz"), score=[1, 0.5, 0, 0.5])
    assert levels(bench_json(tmp_path, *FILE)["results"]) == [0.5]


def test_a_stated_count_may_be_that_of_a_nested_list(tmp_path):
    runs = [
        {"variant": name, "details": [{"id": n, "correct": n < right} for n in range(8)]}
        for name, right in (("a", 2), ("b", 6))
    ]
    (tmp_path / "all.json").write_text(json.dumps({"num_samples": 8, "results": runs}))
    assert levels(after_pasting(tmp_path, "compare", "all.json")) == [0.25, 0.75]


def test_runs_with_their_own_totals_are_offered_as_repeats(tmp_path):
    runs = [
        {
            "right": right,
            "ms": 9 * right,
            "rows": [{"id": n, "correct": n < right} for n in range(8)],
        }
        for right in (2, 6)
    ]
    (tmp_path / "all.json").write_text(json.dumps({"runs": runs}))
    assert levels(after_pasting(tmp_path, "compare", "all.json")) == [0.5]


def test_a_nested_list_of_numbers_is_offered_as_the_metric(tmp_path):
    cases = {
        name: {"mode": mode, "workers": n, "runs_ms": [10 * n + step for step in (1.5, 2.5, 3.5)]}
        for n, (name, mode) in enumerate(zip("abc", "xxy", strict=True))
    }
    (tmp_path / "all.json").write_text(json.dumps({"cases": cases}))
    commands = printed_commands(tmp_path, "compare", "all.json")
    assert ["compare", "all.json", "--rows", "cases[].runs_ms[]", "--metric", "runs_ms"] in commands
