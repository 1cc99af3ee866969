import json
import math

from tests.support.tables import own_trials, refusal, sheet_from


def run(name, time=1, run_type="iteration", **more):
    return {"name": name, "run_type": run_type, "real_time": time, "cpu_time": time, **more}


def report(*runs):
    return json.dumps({"context": {"num_cpus": 2, "date": "05/01/26 10:00"}, "benchmarks": runs})


def times(folder, *runs):
    return (
        own_trials(sheet_from(folder, report(*runs))).select("item", "status", "real_time").rows()
    )


def test_only_repetitions_are_samples_and_all_are_in_nanoseconds(tmp_path):
    runs = run("A", 2), run("A_mean", 2, "aggregate"), run("B_mean", 3, time_unit="us")
    complexity = {"name": "A_BigO", "run_type": "aggregate"}
    assert times(tmp_path, *runs, complexity) == [("A", "ok", 2), ("B_mean", "ok", 3000)]


def test_in_old_files_a_suffix_marks_an_aggregate_only_beside_its_fellows(tmp_path):
    runs = (run(name, run_type=None) for name in ("A", "A_mean", "A_stddev", "B_mean"))
    assert [item for item, *_ in times(tmp_path, *runs)] == ["A", "B_mean"]


def test_errors_and_skips_are_not_infinitely_fast(tmp_path):
    runs = run("A", 0, error_occurred=True), run("B", 0, skipped=True)
    assert times(tmp_path, *runs) == [("A", "error", None), ("B", "skipped", None)]


def test_counters_are_side_measurements_and_a_time_without_a_zone_is_unknown(tmp_path):
    runs = [run("A", hits=hits, iterations=900) for hits in (4, math.nan, math.inf)]
    sheet = sheet_from(tmp_path, report(*runs))
    assert own_trials(sheet)["hits"].to_list() == [4, None, None]
    assert [name for name, hint in sheet.metrics.items() if hint.incidental] == ["hits"]
    assert sheet.facts.started is None


def test_aggregates_beside_errored_rows_are_told_how_to_export_samples(tmp_path):
    text = report(run("A_mean", 2, "aggregate"), run("B", 0, error_occurred=True))
    assert "--benchmark_report_aggregates_only" in refusal(tmp_path, text)
