import json

import pytest

from tests.support.tables import own_trials, refusal, sheet_from

START = "goos: linux\ngoarch: amd64\npkg: p\n"


def result(name, time=5, more=""):
    return f"{name}   \t     100\t  {time} ns/op{more}\n"


def times(folder, text):
    return own_trials(sheet_from(folder, text)).select("item", "time").rows()


def test_an_item_is_a_package_and_a_name(tmp_path):
    text = START + result("BenchmarkA", 1.5) * 2 + "pkg: q\n" + result("BenchmarkA")
    assert times(tmp_path, text) == [("p BenchmarkA", 1.5)] * 2 + [("q BenchmarkA", 5)]


@pytest.mark.parametrize(
    ("names", "items"),
    [
        ("A-8 B/size-10-8", "A B/size-10"),
        ("B/size-10 B/size-100", "B/size-10 B/size-100"),
        ("B/size-10", "B/size-10"),
        ("A A-2", "A A-2"),
    ],
)
def test_a_suffix_is_dropped_only_when_it_is_surely_gomaxprocs(tmp_path, names, items):
    text = START + "".join(result(f"Benchmark{name}") for name in names.split())
    assert [item.removeprefix("p Benchmark") for item, _ in times(tmp_path, text)] == items.split()


def test_a_result_that_printing_split_is_put_together(tmp_path):
    text = START + "BenchmarkA\nBenchmarkA   \tconnecting\n3 retries\n     100\t  7 ns/op\n"
    assert times(tmp_path, text) == [("p BenchmarkA", 7)]


def test_a_result_that_json_events_split_is_put_together(tmp_path):
    pieces = [("p", "BenchmarkA \t"), ("q", result("BenchmarkA")), ("p", " 100\t 7 ns/op\n")]
    events = ({"Action": "output", "Package": name, "Output": text} for name, text in pieces)
    text = "\n".join(map(json.dumps, events))
    assert times(tmp_path, text) == [("p BenchmarkA", 7), ("q BenchmarkA", 5)]


def test_units_have_directions_unless_they_are_custom(tmp_path):
    sheet = sheet_from(tmp_path, result("BenchmarkA", more="\t8.5 MB/s\t0.7 hits\t0 B/op"))
    assert {name: hint.better for name, hint in sheet.metrics.items()} == {
        "time": "lower",
        "bytes_per_op": "lower",
        "mb_per_s": "higher",
        "hits": None,
    }


def test_failures_are_errors_and_a_broken_package_makes_the_run_incomplete(tmp_path):
    text = (
        START + result("BenchmarkA") + "--- FAIL: BenchmarkB\nFAIL\tp\t1s\nFAIL\tq [build failed]\n"
    )
    sheet = sheet_from(tmp_path, text)
    assert sheet.rows["status"].to_list() == ["ok", "error"]
    assert sheet.facts.complete is False


def test_output_without_results_says_what_to_run(tmp_path):
    assert "-bench . -count 10" in refusal(tmp_path, START + "PASS\n")
