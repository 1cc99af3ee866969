"""Reads `k6 run --out json`. Each kind of request is a workload, and each request is a sample.

A metric that does not belong to a request, such as `iteration_duration`, is a workload by itself.
"""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import Any, Literal
from urllib.parse import urlsplit

from benchledger.core.errors import InputError, Problem
from benchledger.reading.harnesses._names import column_names, public_id
from benchledger.reading.harnesses._rows import Row, to_sheet
from benchledger.reading.harnesses._shapes import Shape, has_keys, parse
from benchledger.reading.harnesses._workloads import MEASURE
from benchledger.trials import columns
from benchledger.trials.conditions import recorded
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "k6"
_OF_REQUESTS = ("http_req_", "grpc_req_")
_OF_SOCKETS = ("ws_connecting", "ws_session_duration")
_LOWER_IS_BETTER = re.compile(
    r"http_req_(?:blocked|connecting|tls_handshaking|sending|waiting|receiving)"
    r"|(?:http_req|browser_http_req|grpc_req|iteration|group)_duration"
    r"|ws_connecting|ws_ping|dropped_iterations"
    r"|browser_web_vital_\w+|browser_http_req_failed|(?:browser_)?data_(?:sent|received)"
)
"""k6's own metrics. A script's custom metric can mean anything, so it gets no direction."""
_MAIN = ("http_req_duration", "grpc_req_duration")
# A request's failure is its status, and a count of one for each event says nothing by itself.
_NOT_SAMPLES = ("http_req_failed", "http_reqs", "iterations", "vus", "vus_max")
_ID = re.compile(r"(?<=/)(?:\d+|[0-9a-f-]{16,})(?=/|$)", re.I)


class _Data(Shape):
    type: str | None = None
    contains: str | None = None
    value: float | None = None
    tags: dict[str, Any] | None = None


class _Line(Shape):
    type: str
    metric: str
    data: _Data


def _recognises(source: Source) -> bool:
    first = source.first_json
    return has_keys(first, "type", "metric", "data") and first["type"] in ("Metric", "Point")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    declared: dict[str, _Data] = {}
    points: dict[str, dict[str, list[tuple[float, str | None]]]] = defaultdict(dict)
    most_users = None
    for number, value in source.each_json_line():
        line = parse(_Line, value, source.origin, number)
        tags = line.data.tags or {}
        if line.type != "Point" or line.data.value is None:
            declared[line.metric] = line.data
        elif line.metric == "vus_max":
            most_users = max(most_users or 0, line.data.value)
        elif line.metric not in _NOT_SAMPLES and tags.get("group") not in ("::setup", "::teardown"):
            own = points[line.metric].setdefault(_item(line.metric, tags), [])
            own.append((line.data.value, _failure(line.metric, tags)))
    if not points:
        raise InputError(
            Problem("holds no samples", source.origin), "Check that the test ran.", code="no-rows"
        )
    names = column_names(sorted(points, key=lambda metric: metric not in _MAIN))
    hints = _hints(names, declared)
    facts = HarnessFacts(name=NAME, conditions=recorded({"vus_max": most_users}))
    sheet = to_sheet(source, facts, _rows(points, names), hints, (MEASURE,), workloads=True)
    left_out = tuple(metric for metric in declared if metric not in points)
    return [replace(sheet, aliases={"data.value": next(iter(hints))}, left_out=left_out)]


def _item(metric: str, tags: dict[str, Any]) -> str:
    if not metric.startswith(_OF_REQUESTS):
        return _public_name("", metric)
    return _public_name(str(tags.get("method", "")), str(tags.get("name") or tags.get("url", "")))


@cache
def _public_name(method: str, name: str) -> str:
    """Name a request. If its name is a URL, drop the host, the query and any ids."""
    if "://" in name:
        name = _ID.sub(":id", urlsplit(name).path)
    return public_id(f"{method} {name.strip('/')}".strip() or "request")


def _failure(metric: str, tags: dict[str, Any]) -> str | None:
    """Say why a request failed, if it did. A server that fails fast must not look quick."""
    status = tags.get("status")
    if metric.startswith("grpc_req_"):
        return None if status in (None, "0") else f"gRPC status {status}"
    if metric.startswith("http_req_"):
        # Without a response callback, k6 marks a failure only with an error code.
        expected = tags.get("expected_response", "false" if "error_code" in tags else "true")
        return f"status {status}" if expected == "false" else None
    is_refused = metric in _OF_SOCKETS and status not in (None, "101")
    return f"status {status}" if is_refused else None


def _rows(
    points: dict[str, dict[str, list[tuple[float, str | None]]]], names: dict[str, str]
) -> list[Row]:
    """Make a row for each request, from the nth point of each of its metrics."""
    values: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    failures, measures = {}, {}
    for metric, column in names.items():
        for item, own in points[metric].items():
            measures[item] = next(filter(metric.startswith, _OF_REQUESTS), column).rstrip("_")
            for place, (value, failure) in enumerate(own):
                if failure:
                    failures[item, place] = failure
                values[item, place] |= {} if failure else {column: value}
    return [
        Row(
            key[0],
            own,
            columns.ERROR if key in failures else columns.OK,
            failures.get(key),
            tags={MEASURE: measures[key[0]]},
        )
        for key, own in values.items()
    ]


def _hints(names: dict[str, str], declared: dict[str, _Data]) -> dict[str, MetricHint]:
    """Describe each metric. Request durations are compared, or other times if there are none."""
    kinds = {metric: declared.get(metric, _Data()) for metric in names}
    times = [
        metric
        for metric, kind in kinds.items()
        if kind.contains == "time" or metric.startswith(_OF_REQUESTS)
    ]
    main = [metric for metric in names if metric in _MAIN] or times or list(names)
    hints = {}
    for metric in dict.fromkeys([*main, *names]):
        side = metric not in main
        better: Literal["higher", "lower"] | None = "higher" if metric == "checks" else None
        if _LOWER_IS_BETTER.fullmatch(metric):
            better = "lower"
        unit = "ms" if metric in times else "B" if kinds[metric].contains == "data" else None
        bounds = (0.0, 1.0) if kinds[metric].type == "rate" else None
        hints[names[metric]] = MetricHint(better, bounds, unit, incidental=side)
    return hints


READER = Reader(NAME, _recognises, _read)
