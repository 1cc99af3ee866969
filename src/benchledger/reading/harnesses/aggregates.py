"""Recognises tools' summary files and refuses them, so that aggregates are not taken for trials."""

import re

from benchledger.reading.harnesses import _rows
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "a summary"
_TEXT_SUMMARIES = {
    "Export every run's time with `hyperfine --export-json FILE`.": (
        r"\Acommand,mean,stddev,median,user,system,min,max|\A\| Command \| Mean \["
    ),
    "Export the rounds with `pytest --benchmark-json FILE`.": (
        r"\Aname,(?:param:[^,]*,)*min,max,mean,stddev,median,iqr,outliers,ops,rounds"
    ),
    "Export the repetitions with `--benchmark_out=FILE --benchmark_out_format=json`.": (
        r"^name,iterations,real_time,cpu_time,time_unit,bytes_per_second,"
    ),
    "Export JMH's iterations with `-rf json`.": (
        r'\A"Benchmark"[,;]"Mode"[,;]"Threads"|^Benchmark .*Mode +Cnt +Score .*Units'
    ),
    "Export BenchmarkDotNet's iterations with `--exporters fulljson`.": (
        r"\A(?:Type[,;])?Method[,;](?:Categories[,;])?Job[,;]AnalyzeLaunchVariance"
        r"|^\|(?: *Type *\|)? *Method *\|.* Mean *\| *Error *\|"
    ),
    "Time the code with criterion, and give the folder `target/criterion`.": (
        r"\Agroup,function,value,.*,iteration_count\s*$"
        r"|^test .+ \.\.\. bench: +[\d,.]+ ns/iter \(\+/- "
    ),
    "Write every sample with `k6 run --out json=FILE`.": r"\Ametric_name,timestamp,metric_value,",
    "Write a row for each request, from a listener on Locust's `request` event.": (
        r"\AType,Name,Request Count,Failure Count"
    ),
}
"""Each remedy, with a pattern that the start of the summary matches."""

_JSON_SUMMARIES = {
    "Give criterion's folder, where `sample.json` has the samples.": (
        "[Mm]ean median_abs_dev|MedianAbsDev|[Mm]edian point_estimate"
    ),
    "Write every sample with `k6 run --out json=FILE`.": (
        r"metrics iteration_duration|http_req_duration p\(\d+\) avg"
    ),
    "Save MTEB's predictions with `--prediction-folder`, and score them with `trec_eval -q`.": (
        "mteb_version|mteb_dataset_name dataset_revision"
    ),
    "Give the HELM run's folder, or its `per_instance_stats.json`.": "name sum_squared",
    "Give a commit's file from asv's folder for the machine.": "param_names code unit version",
}
"""Each remedy, with patterns for the keys that the summary has."""


def _remedy(source: Source) -> str | None:
    """Return the remedy for a summary file. JSON Lines never is one, whatever keys it quotes."""
    if not source.opens_as_json:
        found = _TEXT_SUMMARIES.items()
        return next((fix for fix, pattern in found if re.search(pattern, source.head, re.M)), None)
    for remedy, keys in _JSON_SUMMARIES.items():
        if source.json and all(re.search(rf'"(?:{key})"\s*:', source.head) for key in keys.split()):
            return remedy
    return None


def recognises(source: Source) -> bool:
    return _remedy(source) is not None


def read(source: Source, own_arms: bool) -> list[Sheet]:
    raise _rows.only_aggregates(source, _remedy(source) or "")
