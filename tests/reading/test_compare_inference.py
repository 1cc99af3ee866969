"""What `bench compare` works out for itself, and where it refuses to guess."""

import json

import pytest

from tests.support.cli import bench, bench_json
from tests.support.score_files import ids, passes, write_csv


def compare(folder, old, new, *options, status=0):
    write_csv(folder / "old.csv", **old)
    write_csv(folder / "new.csv", **new)
    run = bench(folder, "compare", "old.csv", "new.csv", *options, "--json", status=status)
    return run.stderr if status else json.loads(run.stdout)


def with_column(folder, name, old, new, *options, status=0):
    both = [{"item": ids(len(values)), name: values} for values in (old, new)]
    return compare(folder, *both, *options, status=status)


def differences(outcome):
    return {r["metric"]: r for r in outcome["results"] if r["kind"] == "difference"}


@pytest.mark.parametrize("header", ["id", "Task", "question_id", "instanceId", "slug"])
def test_the_item_column_is_found_and_named_in_a_note(tmp_path, header):
    old = {header: ids(20), "correct": passes(6, 20)}
    new = {header: ids(20)[::-1], "correct": passes(16, 20)[::-1]}
    outcome = compare(tmp_path, old, new)
    assert outcome["results"][0]["flips"] == {"gained": 10, "lost": 0, "tied": 10}
    assert f"Items are named by {header!r}" in " ".join(outcome["notes"])


def test_two_columns_that_pair_differently_are_both_named(tmp_path):
    old = {"id": range(4), "task_id": "aabb", "correct": passes(2, 4)}
    message = compare(tmp_path, old, old, status=2)
    assert "'id' and 'task_id'" in message
    assert "--item" in message
    assert compare(tmp_path, old, old, "--item", "task_id")["results"][0]["n_items"] == 2


def test_an_id_of_trials_is_not_taken_for_the_item(tmp_path):
    rows = {"id": range(4), "task": "aabb", "attempt": [0, 1, 0, 1], "correct": passes(2, 4)}
    assert compare(tmp_path, rows, rows)["results"][0]["n_items"] == 2


def test_an_id_that_no_two_files_share_gives_way_to_one_that_pairs(tmp_path):
    old = {"id": "abcd", "task_id": ids(4), "correct": passes(2, 4)}
    assert compare(tmp_path, old, {**old, "id": "wxyz"})["results"][0]["n_items"] == 4


def test_ids_that_restart_in_each_group_are_not_taken_for_repeats(tmp_path):
    rows = {"conversation": "aabb", "id": [1, 2, 1, 2], "correct": passes(2, 4)}
    assert "--item id --item conversation" in compare(tmp_path, rows, rows, status=2)
    joined = compare(tmp_path, rows, rows, "--item", "conversation", "--item", "id")
    assert joined["results"][0]["n_items"] == 4


def test_rows_without_ids_are_never_paired_by_position(tmp_path):
    old, new = ({"time_ms": times} for times in ([100, 102, 104, 106, 108], [90, 91, 93, 95, 101]))
    assert "--unit trial" in compare(tmp_path, old, new, status=2)
    result = compare(tmp_path, old, new, "--unit", "trial")["results"][0]
    assert (result["delta"], result["p"]) == pytest.approx((-0.1038, 0.0159), abs=1e-4)


def test_files_with_no_item_in_common_are_refused_with_examples(tmp_path):
    old = {"item": ["q1", "q2"], "correct": [1, 0]}
    message = compare(tmp_path, old, {**old, "item": [1, 2]}, status=2)
    assert "no item in common" in message
    assert "'q1'" in message


def test_a_flag_gives_the_direction_that_a_name_does_not(tmp_path):
    scores = (tmp_path, "toxicity_score", passes(16, 20), passes(2, 20))
    assert with_column(*scores)["results"][0]["verdict"] == "changed"
    assert with_column(*scores, "--lower-is-better")["results"][0]["verdict"] == "improved"
    assert with_column(*scores, "--higher-is-better")["results"][0]["verdict"] == "regressed"


def test_a_bare_direction_takes_no_file_for_a_metric_and_turns_no_score_round(tmp_path):
    for name in ("old", "new"):
        write_csv(tmp_path / f"{name}.csv", item=ids(4), correct=passes(2, 4), size=[5, 6, 7, 9])
    metrics = ("--metric", "correct", "--metric", "size")
    found = differences(
        bench_json(tmp_path, "compare", *metrics, "--lower-is-better", "old.csv", "new.csv")
    )
    assert (found["correct"]["better"], found["size"]["better"]) == ("higher", "lower")


def test_scores_come_before_costs_and_labels_are_no_metrics(tmp_path):
    rows = {"item": ids(8), "latency_ms": range(1, 9), "correct": passes(4, 8)}
    rows |= {"category": [1, 2] * 4, "seed": [7] * 8, "answer": ["yes", "no"] * 4}
    found = differences(compare(tmp_path, rows, rows))
    assert list(found) == ["correct", "latency_ms"]
    assert (found["correct"]["range"], found["latency_ms"]["unit"]) == ([0, 1], "ms")


def test_a_stray_value_among_passes_is_an_error_with_its_line(tmp_path):
    scores = (tmp_path, "correct", passes(4, 6), [1, 1, 7, 1, 0, 0])
    assert "new.csv, line 4" in with_column(*scores, status=2)
    assert with_column(*scores, "--range", "0:10")["results"][0]["range"] == [0, 10]


def test_percent_in_one_file_and_shares_in_the_other_is_refused(tmp_path):
    message = with_column(tmp_path, "accuracy", [0.5, 0.7, 0.9], [50, 70, 90], status=2)
    assert "--scale accuracy/new=0.01" in message


def test_no_range_is_guessed_beyond_zero_to_one(tmp_path):
    outcome = with_column(tmp_path, "rating", [1, 3, 5, 4], [2, 3, 5, 5])
    assert outcome["results"][0]["range"] is None


def test_a_header_that_would_break_an_id_is_respelled(tmp_path):
    outcome = with_column(tmp_path, "tokens/s", [10, 11, 12], [20, 22, 25], "--metric", "tokens/s")
    result = outcome["results"][0]
    assert (result["id"], result["better"]) == ("tokens_per_s/new/old", "higher")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--metric", "corect"], "Did you mean 'correct'?"),
        (["--item", "itme"], "Did you mean 'item'?"),
        (["--slice", "topic"], "no column 'topic' for --slice"),
        (["--cluster", "correct", "--metric", "correct"], "a column is one metric or one tag"),
        (["--arm", "system"], "no column 'system'"),
        (["--baseline", "olde"], "Did you mean 'old'?"),
        (["--margin", "-1"], "positive number"),
        (["--margin", "2"], "`--margin correct=0.01`"),
        (["--margin", "nan"], "--margin"),
        (["--margin", "speed=1"], "no such metric"),
        (["--range", "5:1"], "least value first"),
        (["--range", "wide"], "LOW:HIGH"),
        (["--model", "mid=m"], "no such arm"),
        (["--lower-is-better", "--higher-is-better"], "cannot both"),
        (["--markdown"], "cannot be used together"),
        (["absent.csv"], "absent.csv"),
        (["third="], "names no file"),
    ],
)
def test_a_wrong_option_is_refused_by_name(tmp_path, options, expected):
    scores = passes(2, 4)
    assert expected in with_column(tmp_path, "correct", scores, scores, *options, status=2)
