"""What the real tools wrote, against the counts and figures that they reported themselves."""

import json
from collections import Counter

import polars as pl
import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from tests.support.tables import own_trials, recorded_text

CASES = {
    "harbor": "ab-0.26 ab-0.18 multi-reward killed",
    "inspect": "ab-epochs values reducers aborted public-2024-epochs public-2025-unscored "
    "public-arc-pair",
    "lm-eval": "ab public-truncated",
    "promptfoo": "ab-repeat error-judge public-2023-v1",
    "hyperfine": "ab two-commands edge public-1brc",
    "pytest-benchmark": "ab public-5.2.3",
    "google-benchmark": "ab skips public-2018",
    "go-bench": "ab messy public-benchstat",
}
AGGREGATES_ONLY = {
    "pytest-benchmark/no-data": "--benchmark-save-data",
    "pytest-benchmark/public-2015": "--benchmark-json",
    "google-benchmark/aggregates-only": "--benchmark_repetitions",
}
STATISTICS = {"mean": "mean", "median": "median", "stddev": "std", "min": "min", "max": "max"}
GO_COLUMNS = {
    "ns/op": "time",
    "B/op": "bytes_per_op",
    "allocs/op": "allocs_per_op",
    "MB/s": "mb_per_s",
}


def cases_of(*tools):
    cases = [f"{tool}/{case}" for tool in tools for case in CASES[tool].split()]
    return pytest.mark.parametrize("case", cases)


@pytest.fixture(scope="module")
def formats(shared_data):
    return shared_data / "formats"


@pytest.fixture(scope="module")
def answers(formats):
    return json.loads((formats / "expected.json").read_text())["cases"]


@pytest.fixture
def runs(formats, answers, case):
    return [(formats / case / name, answer) for name, answer in answers[case]["runs"].items()]


def counted(path, answer):
    """The path's only sheet and its trials, once their numbers are checked."""
    [sheet] = read(path)
    trials = own_trials(sheet)
    assert_counts(trials, answer)
    return sheet, trials


def assert_counts(trials, answer):
    statuses = Counter(trials["status"])
    assert (trials["item"].n_unique(), trials.height) == (answer["items"], answer["trials"])
    assert statuses["error"] == answer["errored_trials"]
    assert statuses["skipped"] == answer.get("skipped_trials", 0)


def mean_of_items(trials, metric, reducer="mean"):
    return trials.group_by("item").agg(getattr(pl.col(metric), reducer)())[metric].mean()


def test_no_case_is_left_untested(answers):
    tested = {f"{tool}/{case}" for tool, cases in CASES.items() for case in cases.split()}
    assert tested | AGGREGATES_ONLY.keys() == answers.keys()


@cases_of(*CASES)
def test_the_format_is_detected_and_nothing_local_is_kept(runs, case):
    for sheet in (sheet for path, _ in runs for sheet in read(path, own_arms=True)):
        assert sheet.format == case.partition("/")[0]
        assert not any(part in recorded_text(sheet) for part in ("/srv/", "/opt/", "/home/", "://"))


@pytest.mark.parametrize("case", AGGREGATES_ONLY)
def test_aggregates_alone_are_told_how_to_export_samples(runs, case):
    for path, _ in runs:
        with pytest.raises(InputError, match=AGGREGATES_ONLY[case]):
            read(path)


@cases_of("harbor")
def test_harbor(runs, case):
    for path, answer in runs:
        sheet, trials = counted(path, answer)
        facts, reported = sheet.facts, answer["reported"]
        assert (facts.planned_trials, facts.complete) == (
            reported["n_total_trials"],
            reported["finished"],
        )
        assert Counter(trials["reason"].drop_nulls()) == reported["exceptions"]
        spent = ("n_input_tokens", "n_cache_tokens", "n_output_tokens", "cost_usd")
        assert list(facts.usage.model_dump().values()) == pytest.approx(
            [reported[k] for k in spent]
        )
        graded = trials.filter(pl.col(next(iter(sheet.metrics))).is_not_null())
        assert graded.height == reported["trials_with_valid_reward"]
        counting = trials if case.endswith("0.18") else graded
        figures = reported["metrics"][0].values()
        for headline, figure in zip(facts.headlines, figures, strict=True):
            assert headline.value == figure
            assert counting[headline.metric].fill_null(0).mean() == pytest.approx(figure)
            assert ("as 0" if case.endswith("0.18") else "leaves out") in headline.how


@cases_of("inspect")
def test_inspect(runs):
    for path, answer in runs:
        sheet, trials = counted(path, answer)
        facts, reported = sheet.facts, answer["reported"]
        assert (facts.version, facts.model) == (reported["inspect_ai"], reported["model"])
        assert facts.complete == (reported["status"] == "success")
        assert reported["total_samples"] in (None, facts.planned_trials)
        for headline, score in zip(facts.headlines, reported["scores"] or (), strict=True):
            assert headline.value == score.get("accuracy", score.get("mean"))
            recounted = mean_of_items(trials, headline.metric, score["reducer"] or "mean")
            assert recounted == pytest.approx(headline.value)


def test_an_inspect_log_and_its_conversion_are_one_run(formats):
    folder = formats / "inspect/ab-epochs"
    [packed], [converted] = read(folder / "baseline.eval"), read(folder / "baseline.json")
    assert packed.rows.equals(converted.rows)
    assert [sheet.arm for sheet in read(folder, own_arms=True)] == ["baseline", "candidate"]


def test_inspect_items_keep_their_hash_across_models(formats):
    few, more = (set(own_trials(s)["item_hash"]) for s in read(formats / "inspect/public-arc-pair"))
    assert len(few & more) == 3


@pytest.mark.parametrize("case", ["lm-eval/ab"])
def test_lm_eval(runs):
    for path, answer in runs:
        [sheet] = read(path)
        assert sheet.facts.model == answer["model"]
        assert "bits_per_byte, word_perplexity of sums_ppl: not a mean" in sheet.notes[0]
        for task in ("sums_gen", "sums_gen_mc"):
            trials = own_trials(sheet).filter(task=task)
            assert_counts(trials, answer["tasks"][task])
            for key, figure in answer["tasks"][task]["reported"].items():
                if "," in key and "_stderr" not in key:
                    column = key.removesuffix(",none").replace(",", ".")
                    assert trials[column].mean() == pytest.approx(figure)


@pytest.mark.parametrize("case", ["lm-eval/public-truncated"])
def test_lm_eval_samples_that_were_cut_down_are_noticed(runs):
    for (path, answer), mean in zip(runs, (1 / 3, 2 / 3), strict=True):
        sheet, trials = counted(path, answer["tasks"]["gsm8k"])
        facts, [headline] = sheet.facts, sheet.facts.headlines
        assert (facts.model, facts.version, facts.planned_trials) == (
            answer["model"],
            "0.4.9.1",
            100,
        )
        assert headline.value == answer["tasks"]["gsm8k"]["reported"]["exact_match,strict-match"]
        assert "97 trials missing" in headline.how
        assert trials[headline.metric].mean() == pytest.approx(mean)


@cases_of("promptfoo")
def test_promptfoo(runs):
    [(path, answer)] = runs
    tables, reported = [own_trials(s) for s in read(path, own_arms=True)], answer["reported"]
    together = pl.concat(tables, how="diagonal")
    assert_counts(together, answer)
    assert Counter(together["success"].drop_nulls()) == Counter(
        {1: reported["successes"], 0: reported["failures"]}
    )
    assert len(tables) == 2
    for trials, arm in zip(tables, reported["arms"], strict=False):
        assert trials["success"].sum() == arm["testPassCount"]
        assert trials["score"].sum() == pytest.approx(arm["score"])
        for name, total in arm["namedScores"].items():
            assert trials[name].mean() == pytest.approx(total / arm["namedScoreWeights"][name])


def test_promptfoo_rows_alone_give_the_same_trials(formats):
    whole, rows = (read(formats / f"promptfoo/ab-repeat/output.{end}") for end in ("json", "jsonl"))
    assert [(s.arm, s.rows.rows()) for s in whole] == [(s.arm, s.rows.rows()) for s in rows]


@cases_of("hyperfine", "pytest-benchmark")
def test_hyperfine_and_pytest_benchmark(runs):
    for path, answer in runs:
        sheet, trials = counted(path, answer)
        assert sheet.metrics["time"].unit == answer["unit"]
        for item, reported in answer["reported"].items():
            times = trials.filter(item=item)["time"]
            assert len(times) == reported.get("runs", reported.get("rounds"))
            # hyperfine's own figures include the runs that failed.
            for name in STATISTICS.keys() & reported.keys() if not times.null_count() else ():
                assert getattr(times, STATISTICS[name])() == pytest.approx(reported[name])


@cases_of("google-benchmark")
def test_google_benchmark(runs):
    for path, answer in runs:
        _, trials = counted(path, answer)
        for item, reported in answer["reported"].items():
            scale = {"ns": 1, "us": 1000}[reported["unit"]]
            for key in reported.keys() - {"unit"}:
                metric, _, name = key.rpartition("_")
                figure = getattr(trials.filter(item=item)[metric], STATISTICS[name])()
                assert figure == pytest.approx(reported[key] * scale)


@cases_of("go-bench")
def test_go_bench(runs):
    for path, answer in runs:
        [sheet] = read(path)
        trials = own_trials(sheet)
        finished = trials.filter(status="ok")
        assert trials.height - finished.height == answer["errored_trials"]
        assert_counts(finished, {**answer, "errored_trials": 0})
        for name, recounted in answer["recounted"].items():
            own = finished.filter(item=name if path.stem == "messy" else name.rpartition("-")[0])
            assert own.height == recounted["n"]
            for unit, median in recounted["median"].items():
                assert own[GO_COLUMNS.get(unit, unit)].median() == pytest.approx(median)
