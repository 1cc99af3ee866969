"""Small files of each tool, from the command line to the right answer."""

from pathlib import Path

import pytest

from tests.support.cli import bench, bench_json

CASES = Path(__file__).with_name("cases")


def results(case, *arguments, kind, status=0):
    report = bench_json(CASES / case, "compare", *arguments, status=status)
    return [result for result in report["results"] if result["kind"] == kind]


@pytest.mark.parametrize(
    ("case", "arguments", "workloads", "first"),
    [
        ("jmh-avgt", "old.json new.json", 8, 100),
        ("jmh-avgt", "old.json new.json --metric primaryMetric.score", 8, 100),
        ("benchmarkdotnet-stderr", "old.json new.json", 8, 100),
        ("criterion-folder", "parse/base parse/new", 1, 100),
        ("criterion-folder", ".", 1, 100),
        ("pyperf", "old.json new.json", 2, 0.01),
        ("asv", "old.json new.json", 2, 0.01),
    ],
)
def test_code_that_takes_twice_as_long_is_no_improvement(case, arguments, workloads, first):
    report = bench_json(CASES / case, "compare", *arguments.split(), "--require=improved", status=1)
    changes = [result for result in report["results"] if result["kind"] == "difference"]
    assert len(changes) == workloads
    assert changes[0]["baseline_value"] == pytest.approx(first, rel=0.02)
    for change in changes:
        assert change["arm_value"] == pytest.approx(2 * change["baseline_value"], rel=0.03)
        # Three samples a side are too few for any verdict.
        assert change["verdict"] == ("inconclusive" if case == "asv" else "regressed")


@pytest.mark.parametrize(
    ("case", "arguments", "expected", "items"),
    [
        ("swebench-id-lists", "old.json new.json", [0.4, 0.6], 10),
        ("null-verdict-run-folders", "alpha beta", [0.55, 0.6], 20),
        ("null-verdict-run-folders", "alpha/run1/results.json beta/run1", [0.55, 0.6], 20),
        ("null-verdict-run-folders", ".", [0.55, 0.6], 20),
        ("deepeval", "run.json", [0.65, 0.75], 4),
        ("helm-name-value-list", "per_instance_stats.json", [0.6], 5),
        ("trec-eval", "run.txt", [0.4, 0.3], 3),
        ("markdown-table", "report.md", [2 / 6, 5 / 6], 6),
        ("leaderboard-nested", "board.json --metric resolved", [0.6, 0.1], 10),
        ("two-tables", "judged.json", [0.5], 8),
        ("two-tables", "judged.json --rows detailed_results.user_0", [0.5], 4),
    ],
)
def test_an_evaluation_gives_its_tools_own_figures(case, arguments, expected, items):
    levels = results(case, *arguments.split(), kind="level")
    assert [level["arm_value"] for level in levels] == pytest.approx(expected)
    assert {level["n_items"] for level in levels} == {items}


@pytest.mark.parametrize("flags", ["", "--item metric --metric data.value"])
def test_a_load_tests_times_are_not_mixed_with_its_bytes(flags):
    [level] = results("k6-stream", "run.json", *flags.split(), kind="level")
    assert (level["arm_value"], level["unit"]) == (13, "ms")
    assert "denominator" not in {caveat["rule"] for caveat in level["caveats"]}


def test_benchmarks_without_samples_are_refused_as_aggregates():
    said = bench(CASES / "vitest-bench", "compare", "run.json", status=2).stderr
    assert "only aggregates" in said
    assert "includeSamples" in said
