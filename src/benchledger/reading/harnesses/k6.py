"""Reads `k6 run --out json`. Each kind of request is a workload, and each request is a sample.

A metric that does not belong to a request, such as `iteration_duration`, is a workload by itself.
"""

import re
from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Shape, at, has_keys
from benchledger.trials.conditions import without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "k6"
_OF_REQUESTS = ("http_req_", "grpc_req_")
_LOWER_IS_BETTER = re.compile(
    r"http_req_(?:blocked|connecting|tls_handshaking|sending|waiting|receiving)"
    r"|(?:http_req|browser_http_req|grpc_req|iteration|group)_duration"
    r"|ws_connecting|ws_ping|dropped_iterations"
    r"|browser_web_vital_\w+|browser_http_req_failed|(?:browser_)?data_(?:sent|received)"
)
"""k6's own metrics. A script's custom metric can mean anything, so it gets no direction."""
_MAIN = ("http_req_duration", "grpc_req_duration")
_NOT_SAMPLES = ("http_req_failed", "http_reqs", "iterations", "vus", "vus_max")
_ID = re.compile(r"(?<=/)(?:\d+|[0-9a-f-]{16,})(?=/|$)", re.I)


class _Line(Shape):
    type: str
    metric: str
    kind: str | None = at("data", "type")
    contains: str | None = at("data", "contains")
    value: float | None = at("data", "value")
    tags: dict[str, Any] | None = at("data", "tags")


def recognises(source: Source) -> bool:
    first = source.first_json
    return has_keys(first, "type", "metric", "data") and first["type"] in ("Metric", "Point")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    declared: dict[str, _Line] = {}
    points: dict[str, dict[str, list[tuple[float, str | None]]]] = defaultdict(dict)
    most_users = None
    for number, raw in source.each_json_line():
        line = _Line.parse(raw, source.origin, number)
        tags = line.tags or {}
        if line.type != "Point" or line.value is None:
            declared[line.metric] = line
        elif line.metric == "vus_max":
            most_users = max(most_users or 0, line.value)
        elif line.metric not in _NOT_SAMPLES and tags.get("group") not in ("::setup", "::teardown"):
            own = points[line.metric].setdefault(_item(line.metric, tags), [])
            own.append((line.value, _failure(line.metric, tags)))
    if not points:
        raise _rows.no_rows(source, "Check that the test ran.")
    names = _names.column_names(sorted(points, key=lambda metric: metric not in _MAIN))
    rows: dict[tuple[str, int], Row] = {}
    for metric, column in names.items():
        tags = {_rows.MEASURE: next(filter(metric.startswith, _OF_REQUESTS), column).rstrip("_")}
        for item, own in points[metric].items():
            # The nth point of each of a request's metrics belongs to its nth call.
            for place, (value, failure) in enumerate(own):
                row = rows.setdefault((item, place), Row(item, tags=tags))
                row.error = failure or row.error
                row.values = {**row.values, column: None if failure else value}
    run, hints = Run(source=source, name=NAME), _hints(names, declared)
    run.record("conditions", {"vus_max": most_users})
    aliases, unread = {"data.value": next(iter(hints))}, tuple(without(declared, *points))
    return [run.sheet([*rows.values()], hints, workloads=True, aliases=aliases, left_out=unread)]


def _item(metric: str, tags: dict[str, Any]) -> str:
    """Name a point's workload. If a request's name is a URL, drop the host, the query and ids."""
    is_request = metric.startswith(_OF_REQUESTS)
    name = str(tags.get("name") or tags.get("url", "")) if is_request else metric
    if "://" in name:
        name = _ID.sub(":id", urlsplit(name).path)
    return f"{tags.get('method', '') if is_request else ''} {name.strip('/')}".strip() or "request"


def _failure(metric: str, tags: dict[str, Any]) -> str | None:
    """Say why a request failed, if it did. A server that fails fast must not look quick."""
    status = tags.get("status")
    if metric.startswith("grpc_req_"):
        return None if status in (None, "0") else f"gRPC status {status}"
    if metric.startswith("http_req_"):
        # Without a response callback, k6 marks a failure only with an error code.
        expected = tags.get("expected_response", "false" if "error_code" in tags else "true")
        return f"status {status}" if expected == "false" else None
    is_socket = metric in ("ws_connecting", "ws_session_duration")
    return f"status {status}" if is_socket and status not in (None, "101") else None


def _hints(names: dict[str, str], declared: dict[str, _Line]) -> dict[str, MetricHint]:
    """Describe each metric. Request durations are compared, or other times if there are none."""
    lines = {name: declared.get(name) or _Line(type="Metric", metric=name) for name in names}
    times = [m for m in names if lines[m].contains == "time" or m.startswith(_OF_REQUESTS)]
    main = [metric for metric in names if metric in _MAIN] or times or list(names)
    return {
        names[m]: MetricHint(
            "lower" if _LOWER_IS_BETTER.fullmatch(m) else "higher" if m == "checks" else None,
            _rows.UNIT_RANGE if lines[m].kind == "rate" else None,
            "ms" if m in times else "B" if lines[m].contains == "data" else None,
            incidental=m not in main,
        )
        for m in [*main, *names]
    }
