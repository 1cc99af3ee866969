"""Recognises tools' summary files and refuses them, so that aggregates are not taken for trials."""

import re
from dataclasses import dataclass

from benchledger.core.errors import Problem
from benchledger.reading.plain.finish import NoRowsError
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

_ONLY = "which has only aggregates"


@dataclass(frozen=True)
class _Summary:
    what: str
    remedy: str
    patterns: tuple[str, ...]
    """Regular expressions that must all match the start of the file."""
    is_json: bool = False


def _keys(*names: str) -> tuple[str, ...]:
    return tuple(rf'"(?:{name})"\s*:' for name in names)


_JMH = "Export the iterations with `-rf json`."
_DOTNET = "Export the iterations with `--exporters fulljson`."
_K6 = "Write every sample with `k6 run --out json=FILE`."
_SUMMARIES = (
    _Summary(
        f"hyperfine's CSV report, {_ONLY}",
        "Export every run's time with `hyperfine --export-json FILE`.",
        (r"\Acommand,mean,stddev,median,user,system,min,max",),
    ),
    _Summary(
        f"hyperfine's Markdown report, {_ONLY}",
        "Export every run's time with `hyperfine --export-json FILE`.",
        (r"\A\| Command \| Mean \[",),
    ),
    _Summary(
        f"pytest-benchmark's CSV report, {_ONLY}",
        "Export the rounds with `pytest --benchmark-json FILE`.",
        (r"\Aname,(?:param:[^,]*,)*min,max,mean,stddev,median,iqr,outliers,ops,rounds",),
    ),
    _Summary(
        "Google Benchmark's CSV report, which does not tell repetitions from aggregates",
        "Export the repetitions with `--benchmark_out=FILE --benchmark_out_format=json`.",
        (r"^name,iterations,real_time,cpu_time,time_unit,bytes_per_second,",),
    ),
    _Summary(f"JMH's CSV report, {_ONLY}", _JMH, (r'\A"Benchmark"[,;]"Mode"[,;]"Threads"',)),
    _Summary(f"JMH's text report, {_ONLY}", _JMH, (r"^Benchmark .*Mode +Cnt +Score .*Units",)),
    _Summary(
        f"BenchmarkDotNet's CSV report, {_ONLY}",
        _DOTNET,
        (r"\A(?:Type[,;])?Method[,;](?:Categories[,;])?Job[,;]AnalyzeLaunchVariance",),
    ),
    _Summary(
        f"BenchmarkDotNet's Markdown report, {_ONLY}",
        _DOTNET,
        (r"^\|(?: *Type *\|)? *Method *\|.* Mean *\| *Error *\|",),
    ),
    _Summary(
        f"criterion's estimates, {_ONLY}",
        "Give its folder, where `sample.json` has the samples.",
        _keys("[Mm]ean", "median_abs_dev|MedianAbsDev|[Mm]edian", "point_estimate"),
        is_json=True,
    ),
    _Summary(
        "criterion's raw.csv, whose times are those of whole batches of iterations",
        "Give its folder, where `sample.json` has the samples.",
        (r"\Agroup,function,value,.*,iteration_count\s*$",),
    ),
    _Summary(
        f"the output of `cargo bench`, {_ONLY}",
        "Time it with criterion, and give the folder `target/criterion`.",
        (r"^test .+ \.\.\. bench: +[\d,.]+ ns/iter \(\+/- ",),
    ),
    _Summary(
        f"k6's summary, {_ONLY}",
        _K6,
        _keys("metrics", "iteration_duration|http_req_duration", r"p\(\d+\)", "avg"),
        is_json=True,
    ),
    _Summary(
        "k6's CSV output, which does not give its metrics' units",
        _K6,
        (r"\Ametric_name,timestamp,metric_value,",),
    ),
    _Summary(
        f"Locust's CSV report, {_ONLY}",
        "Write a row for each request, from a listener on its `request` event.",
        (r"\AType,Name,Request Count,Failure Count",),
    ),
    _Summary(
        f"MTEB's result for a task, {_ONLY}",
        "Save the predictions (`--prediction-folder`, formerly `--save_predictions`) and score "
        "each query, for example with `trec_eval -q`.",
        _keys("mteb_version|mteb_dataset_name", "dataset_revision"),
        is_json=True,
    ),
    _Summary(
        f"HELM's stats.json, {_ONLY}",
        "Give the run's folder, or its `per_instance_stats.json`.",
        (r'\A\s*\[\s*\{\s*"name"\s*:\s*\{', *_keys("sum_squared")),
        is_json=True,
    ),
    _Summary(
        "asv's list of benchmarks, which has no results",
        "Give a commit's file from the machine's folder beside it.",
        _keys("param_names", "code", "unit", "version"),
        is_json=True,
    ),
)


def _summary(source: Source) -> _Summary | None:
    """Find the kind of summary that a file is. JSON Lines never is one, whatever keys it quotes."""
    is_json = source.opens_as_json
    if is_json and source.json is None:
        return None
    found = (
        summary
        for summary in _SUMMARIES
        if summary.is_json == is_json
        and all(re.search(pattern, source.head, re.M) for pattern in summary.patterns)
    )
    return next(found, None)


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    if summary := _summary(source):
        raise NoRowsError(
            Problem(f"is {summary.what}", source.origin), summary.remedy, code="only-aggregates"
        )
    return []


READER = Reader("a summary", lambda source: _summary(source) is not None, _read)
