"""Other teams' published results, and every harness's real output, through the command line."""

import json
from collections import Counter

import pytest

from benchledger.ledger.workspace import Workspace
from tests.support.cli import bench_json

AKM = ("--arm", "arm", "--baseline", "baseline", "--item", "task", "--metric", "reward")


def figures(result, *keys):
    return pytest.approx([result[key] for key in keys], abs=5.1e-5)


@pytest.mark.parametrize(
    ("file", "tasks", "expected", "verdict"),
    [
        ("eval-ab", 19, [0.2281, 0.0215, 0.4272, 0.0392], "improved"),
        ("train-ab", 27, [0.0617, -0.0705, 0.1786, 0.0428], "inconclusive"),
        ("eval-ab-postfix", 19, [0.2456, 0.0361, 0.4709, 0.0430], "improved"),
        ("train-ab-postfix", 29, [0.1609, 0.0251, 0.3401, 0.0414], "improved"),
    ],
)
def test_an_agents_ab_results(shared_data, file, tasks, expected, verdict):
    result = bench_json(shared_data, "compare", f"real/akm/{file}.csv", *AKM)["results"][0]
    assert figures(result, "delta", "low", "high", "noise_floor") == expected
    assert (result["n_items"], result["verdict"]) == (tasks, verdict)


def test_the_ab_results_need_no_option(shared_data):
    result = bench_json(shared_data, "compare", "real/akm/eval-ab.csv")["results"][0]
    assert figures(result, "baseline_value", "arm_value") == [0.5263, 0.7544]


def test_each_error_policy_and_the_least_favourable_filling(shared_data):
    options = (*AKM, "--errors", "exclude")
    outcome = bench_json(shared_data, "compare", "real/akm/train-ab-postfix.csv", *options)
    result = outcome["results"][0]
    others = {each["name"]: each for each in result["alternatives"]}
    assert figures(result, "delta", "low", "high") == [0.1954, 0.0556, 0.3681]
    assert figures(others["least-favourable"], "value", "low", "high") == [0.1379, 0.0048, 0.3216]
    assert result["verdict"] == "improved"
    assert sum(counts["errored"] for counts in result["counts"].values()) == 7


def test_two_versions_of_a_memory_system(shared_data):
    files = (f"real/memobase/memobase_eval_{day}_3000.json" for day in ("0503", "0710"))
    outcome = bench_json(shared_data, "compare", *files, "--metric", "llm_score")
    result = outcome["results"][0]
    assert figures(result, "baseline_value", "arm_value") == [0.7093, 0.7587]
    assert figures(result, "delta", "low", "high") == [0.0494, 0.0261, 0.0729]
    assert (result["n_items"], result["noise_floor"]) == (1529, None)
    assert "1,540 rows for 1,529 items" in " ".join(outcome["notes"])


def test_one_system_alone_has_a_level_and_pass_rates(shared_data):
    level = bench_json(shared_data, "compare", "real/tau-bench/gpt-4o-airline.json")["results"][0]
    assert figures(level, "arm_value", "low", "high", "noise_floor") == [
        0.42,
        0.3194,
        0.5267,
        0.0383,
    ]
    rates = [rate["all"] for rate in level["pass_rates"]]
    assert rates == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)


REFUSED = {
    "pytest-benchmark/no-data": "--benchmark-save-data",
    "pytest-benchmark/public-2015": "--benchmark-save-data",
    "google-benchmark/aggregates-only": "--benchmark_repetitions",
    "inspect/public-2025-unscored": "`inspect score`",
}
CASES = [
    *("harbor/ab-0.26", "harbor/ab-0.18", "harbor/multi-reward", "harbor/killed"),
    *("inspect/ab-epochs", "inspect/values", "inspect/reducers", "inspect/aborted"),
    *("inspect/public-2024-epochs", "inspect/public-arc-pair"),
    *("lm-eval/ab", "lm-eval/public-truncated"),
    *("promptfoo/ab-repeat", "promptfoo/error-judge", "promptfoo/public-2023-v1"),
    *("hyperfine/ab", "hyperfine/two-commands", "hyperfine/edge", "hyperfine/public-1brc"),
    *("pytest-benchmark/ab", "pytest-benchmark/public-5.2.3"),
    *("google-benchmark/ab", "google-benchmark/skips", "google-benchmark/public-2018"),
    *("go-bench/ab", "go-bench/messy", "go-bench/public-benchstat"),
]


@pytest.fixture(scope="module")
def expected(shared_data):
    return json.loads((shared_data / "formats/expected.json").read_text())["cases"]


@pytest.fixture
def imported(repo, shared_data):
    repo.write("bench.yaml", "experiments: {}\n")

    def run(case):
        outcome = repo.json("import", "x", shared_data / "formats" / case)
        return outcome, Workspace(repo.root).round_named("x")

    return run


def test_no_case_is_left_out(expected):
    assert {*CASES, *REFUSED} == set(expected)


@pytest.mark.parametrize("case", CASES)
def test_a_harness_is_compared_and_imported_alike(shared_data, expected, imported, case):
    compared = bench_json(shared_data / "formats", "compare", case)
    outcome, stored = imported(case)
    # An import leaves out the metrics that have no direction.
    directed = [result for result in compared["results"] if result["better"]]
    for ours, theirs in zip(outcome["results"], directed, strict=True):
        assert (ours["id"], ours["verdict"]) == (theirs["id"], theirs["verdict"])
        assert figures(ours, "arm_value", "low") == [theirs["arm_value"], theirs["low"]]
    rows = Counter(status for run in stored.load().runs for status in run.trials["status"])
    # Inspect's logs are there in two forms, and the summaries of lm-eval count by task.
    runs = {
        name.split(".")[0] if "inspect" in case else name: run
        for name, run in expected[case]["runs"].items()
    }
    if not case.startswith("lm-eval"):
        assert rows["error"] == sum(run["errored_trials"] for run in runs.values())
        # A Go benchmark that fails prints no numbers, and is a trial all the same.
        extra = rows["error"] if case.startswith("go-bench") else 0
        assert rows.total() == sum(run["trials"] for run in runs.values()) + extra
    text = "".join(path.read_text() for path in stored.folder.rglob("*.*") if path.is_file())
    assert not any(mark in text for mark in (str(shared_data), "://", "/home/", "/tmp/"))


@pytest.mark.parametrize(("case", "remedy"), REFUSED.items())
def test_output_without_scores_says_how_to_get_them(repo, shared_data, case, remedy):
    repo.write("bench.yaml", "experiments: {}\n")
    for command in (["compare"], ["import", "x"]):
        assert remedy in repo.bench(*command, shared_data / "formats" / case, status=2).stderr


@pytest.mark.parametrize(
    ("case", "options", "metric", "values"),
    [
        ("harbor/ab-0.18", [], "reward", [7 / 18, 13 / 18]),
        ("inspect/ab-epochs", ["--errors", "exclude"], "match", [0.45238, 0.79167]),
        ("lm-eval/ab", [], "exact_match.strict-match", [4 / 12, 5 / 12]),
        ("promptfoo/ab-repeat", [], "success", [6 / 12, 10 / 12]),
        ("hyperfine/two-commands", [], "time", [0.13221, 0.01823]),
    ],
)
def test_levels_are_the_harness_own(shared_data, case, options, metric, values):
    results = bench_json(shared_data / "formats", "compare", case, *options)["results"]
    levels = {result["id"]: result["arm_value"] for result in results}
    found = [levels[f"{metric}/{arm}"] for arm in ("baseline", "candidate")]
    assert found == pytest.approx(values, abs=1e-5)


def test_go_benchmarks_get_the_verdicts_of_benchstat(shared_data):
    results = bench_json(shared_data / "formats", "compare", "go-bench/public-benchstat")["results"]
    found = {"json" in r["id"]: r for r in results if r["kind"] == "difference"}
    assert (found[True]["verdict"], found[False]["verdict"]) == ("improved", "inconclusive")
    assert found[True]["delta"] == pytest.approx(-0.172, abs=0.005)


def test_what_a_harness_knows_is_recorded(imported):
    _, stored = imported("harbor/ab-0.26")
    record = stored.run_records()[0]
    assert (record.model, record.attempts) == ("mock/baseline", 3)
    assert (record.harness.planned_trials, record.harness.usage.input_tokens) == (18, 22820)
    assert record.started < record.finished
    assert stored.items()["item_hash"].null_count() == 0
    assert stored.plan.declaration.model_of("candidate") == "mock/candidate"


@pytest.mark.parametrize(
    ("case", "together"),
    [("promptfoo/error-judge", True), ("hyperfine/two-commands", False), ("harbor/ab-0.26", False)],
)
def test_arms_ran_together_only_where_the_harness_runs_them_so(imported, case, together):
    outcome, stored = imported(case)
    assert (stored.plan.declaration.order == "together") == together
    assert {run.block for run in stored.plan.schedule} == {0 if together else None}
    assert "fresh" not in [caveat["rule"] for caveat in outcome["results"][0]["caveats"]]


def test_pass_all_gives_the_figures_that_tau_bench_published(shared_data):
    formulas = [f"--metric=k{k}=pass_all({k}, reward)" for k in (1, 2, 3, 4)]
    found = bench_json(shared_data, "compare", "real/tau-bench/gpt-4o-airline.json", *formulas)
    assert [round(level["arm_value"], 3) for level in found["results"]] == [0.42, 0.273, 0.22, 0.2]
