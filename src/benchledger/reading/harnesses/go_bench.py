"""Reads the output of `go test -bench`, as text or with `-json`. Each result line is a sample."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.reading.harnesses._names import column_names, public_id, public_text
from benchledger.reading.harnesses._rows import Row, to_sheet
from benchledger.reading.harnesses._shapes import Moment, Shape, has_keys, parse
from benchledger.trials import columns
from benchledger.trials.conditions import Recorded, merged, only, recorded
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "go-bench"
_TAGS = ("package",)
_STANDARD = {
    "ns/op": ("time", MetricHint("lower", unit="ns")),
    "B/op": ("bytes_per_op", MetricHint("lower", unit="B")),
    "allocs/op": ("allocs_per_op", MetricHint("lower")),
    "MB/s": ("mb_per_s", MetricHint("higher", unit="MB/s", incidental=True)),
}
_SIGNATURE = re.compile(
    r"^(?:goos: \w+\r?\ngoarch: |Benchmark\S*[ \t]+\d+[ \t]+[\d.]+ ns/op)", re.M
)
_TABLE_HEADER = re.compile(r'(?!Benchmark\S*\s+\d|ok |FAIL)[\w ."()%-]*[,;\t][\w ."()%,;\t-]*\r?\n')
_NAME = r"Benchmark(?![a-z])\S*"
_SETTING = re.compile(r"(pkg|goos|goarch|cpu): +(.*)")
_OWN_SETTING = re.compile(r"([a-z][^\sA-Z:]*): +(.*)")
_MACHINE = ("goos", "goarch", "cpu")
_HARMLESS = ("date", "time", "timestamp", "runstamp", "seed", "host", "hostname", "go")
_DIRECTION = re.compile(r"Unit +(\S+) .*\bbetter=(higher|lower)\b")
_VERDICT = re.compile(rf"--- (FAIL|SKIP): ({_NAME})")
_STARTED = re.compile(rf"({_NAME})(?: *\t| +(?=\d))(.*)")
_PACKAGE_END = re.compile(r"(ok|FAIL) *\t(\S+)(.*)")
_ITERATIONS = re.compile(r"\s*\d+\t(.*)")


@dataclass(frozen=True)
class Measurement:
    package: str
    machine: str
    name: str
    values: dict[str, float]
    status: str = columns.OK
    reason: str | None = None


@dataclass
class Printed:
    outcomes: list[Measurement] = field(default_factory=list)
    directions: dict[str, Literal["higher", "lower"]] = field(default_factory=dict)
    announced: set[str] = field(default_factory=set)
    """The names that `-v` prints alone on a line. They never have the GOMAXPROCS suffix."""
    broken: list[str] = field(default_factory=list)
    """Packages that failed without naming a benchmark: they did not build, or crashed."""
    machines: list[dict[str, str]] = field(default_factory=list)
    header: dict[str, str] = field(default_factory=dict)
    """A team's own `key: value` lines, such as `commit:`, before the first result."""
    _settings: dict[str, str] = field(default_factory=dict)
    _waiting: str | None = None
    _explained: bool = False

    def read(self, text: str, package: str = "") -> None:
        self._settings["pkg"] = package
        for line in text.splitlines():
            self._read_line(line)
        self._fail_unfinished()

    def _read_line(self, line: str) -> None:
        if setting := _SETTING.match(line):
            self._fail_unfinished()
            self._settings[setting[1]] = setting[2].strip()
        elif not (self.outcomes or self._waiting) and (own := _OWN_SETTING.match(line)):
            self.header[own[1]] = own[2].strip()
        elif direction := _DIRECTION.match(line):
            self.directions[direction[1]] = "higher" if direction[2] == "higher" else "lower"
        elif verdict := _VERDICT.search(line):
            self._read_verdict(verdict[1], verdict[2])
        elif end := _PACKAGE_END.match(line):
            self._fail_unfinished()
            if end[1] == "FAIL" and not self._explained:
                self.broken.append(end[2])
            self._explained = False
        elif re.fullmatch(_NAME, line):
            self.announced.add(line)
        else:
            self._read_result(line)

    def _read_verdict(self, verdict: str, name: str) -> None:
        self._waiting = None
        status = columns.ERROR if verdict == "FAIL" else columns.SKIPPED
        self._explained |= verdict == "FAIL"
        # A failed sub-benchmark fails its parents too, which are not workloads.
        if not (self.outcomes and self.outcomes[-1].name.startswith(f"{name}/")):
            self._add(name, {}, status, "failed" if verdict == "FAIL" else "skipped")

    def _read_result(self, line: str) -> None:
        """Read a result line.

        If a benchmark prints, its name and numbers are on different lines.
        """
        # Output without a final newline stands before the name, on the same line.
        started = _STARTED.match(line, max(line.find("Benchmark"), 0))
        if started and ("\t" in line or _values(started[2])):
            self._fail_unfinished()
            self._waiting, line = started[1], started[2]
        if self._waiting and (values := _values(line)):
            self._add(self._waiting, values)
            self._waiting = None

    def _fail_unfinished(self) -> None:
        if self._waiting:
            self._add(self._waiting, {}, columns.ERROR, "started but gave no result")
        self._waiting = None

    def _add(
        self,
        name: str,
        values: dict[str, float],
        status: str = columns.OK,
        reason: str | None = None,
    ) -> None:
        if (known := only(self._settings, *_MACHINE)) not in self.machines:
            self.machines.append(known)
        machine = " ".join(known.get(key, "") for key in _MACHINE)
        outcome = Measurement(self._settings["pkg"], machine.strip(), name, values, status, reason)
        self.outcomes.append(outcome)


def _values(text: str) -> dict[str, float]:
    """Parse the values and units that follow an iteration count. Other text gives none."""
    words = text.split()
    if "ns/op" in words[2:] and words[(start := words.index("ns/op", 2) - 1) - 1][-1].isdigit():
        words = words[start:]
    elif counted := _ITERATIONS.match(text):
        words = counted[1].split()
    else:
        return {}
    try:
        return {unit: float(value) for value, unit in zip(words[::2], words[1::2], strict=True)}
    except ValueError:
        return {}


class _Event(Shape):
    Time: Moment = None
    Package: str = ""
    Output: str = ""


def _recognises(source: Source) -> bool:
    if source.opens_as_json:
        return _is_event_stream(source)
    # A table can quote Go's output in a cell.
    return bool(_SIGNATURE.search(source.head)) and not _TABLE_HEADER.match(source.head)


def _is_event_stream(source: Source) -> bool:
    first = source.first_json
    return has_keys(first, "Action", "ImportPath") or (
        has_keys(first, "Action", "Package") and first["Action"] in ("start", "run", "output")
    )


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    output, times = _output(source)
    if not output.outcomes:
        remedy = "Run `go test -run '^$' -bench . -count 10`, and save all that it prints."
        raise InputError(
            Problem("holds no benchmark results", source.origin), remedy, code="no-rows"
        )
    names, metrics = _metrics(output)
    suffix = _processors_suffix(output)
    rows = [
        Row(
            item,
            {names[unit]: value for unit, value in outcome.values.items()},
            outcome.status,
            outcome.reason,
            tags={"package": outcome.package},
        )
        for item, outcome in zip(_items(output, suffix), output.outcomes, strict=True)
    ]
    facts = HarnessFacts(
        name=NAME,
        settings=recorded(output.header, _HARMLESS),
        conditions=_conditions(output, suffix),
        started=min(times, default=None),
        finished=max(times, default=None),
        complete=False if output.broken else None,
    )
    notes = tuple(_notes(output, suffix))
    return [to_sheet(source, facts, rows, metrics, _TAGS, workloads=True, notes=notes)]


def _output(source: Source) -> tuple[Printed, list[datetime]]:
    output = Printed()
    if not source.opens_as_json:
        output.read(source.text)
        return output, []
    events = [parse(_Event, value, source.origin, line) for line, value in source.json_lines]
    # One result can be split over events, and packages can interleave.
    pieces = defaultdict(list)
    for event in events:
        pieces[event.Package].append(event.Output)
    for package, texts in pieces.items():
        output.read("".join(texts), package)
    return output, [event.Time for event in events if event.Time]


def _metrics(output: Printed) -> tuple[dict[str, str], dict[str, MetricHint]]:
    """Return the column of each unit, and the hint of each column."""
    units = dict.fromkeys(unit for outcome in output.outcomes for unit in outcome.values)
    known = {unit: _STANDARD[unit] for unit in _STANDARD if unit in units or unit == "ns/op"}
    taken = [*_TAGS, *(column for column, _ in _STANDARD.values())]
    for unit, column in column_names((u for u in units if u not in known), taken).items():
        known[unit] = column, MetricHint(output.directions.get(unit), incidental=True)
    return {unit: column for unit, (column, _) in known.items()}, dict(known.values())


def _processors_suffix(output: Printed) -> str:
    """Return the `-N` that ends every name, if it is surely GOMAXPROCS.

    It is sure if a top-level name has it, since a function's name has no hyphen, or if sub-
    benchmarks with different names all end in it.
    """
    names = {outcome.name for outcome in output.outcomes if outcome.status == columns.OK}
    endings = {match[0] if (match := re.search(r"-\d+$", name)) else "" for name in names}
    if len(endings) != 1 or names & output.announced:
        return ""
    last_parts = {name.rpartition("/")[2] for name in names}
    is_sure = output.announced or len(last_parts) > 1 or any("/" not in name for name in names)
    return endings.pop() if is_sure else ""


def _conditions(output: Printed, suffix: str) -> Recorded:
    """Record the machine and GOMAXPROCS, for which Go writes no suffix when it is 1."""
    is_single = not any(re.search(r"-\d+$", outcome.name) for outcome in output.outcomes)
    processors = {"GOMAXPROCS": suffix[1:] or ("1" if is_single else None)}
    return merged([*map(recorded, output.machines), recorded(processors)])


def _items(output: Printed, suffix: str) -> list[str]:
    """Name each item by its package and benchmark, and by its machine if it ran on several."""
    names = [f"{o.package} {o.name.removesuffix(suffix)}".strip() for o in output.outcomes]
    machines = defaultdict(set)
    for name, outcome in zip(names, output.outcomes, strict=True):
        machines[name].add(outcome.machine)
    items = [
        f"{name} ({outcome.machine})" if len(machines[name]) > 1 else name
        for name, outcome in zip(names, output.outcomes, strict=True)
    ]
    public = {item: public_id(item) for item in set(items)}
    return [public[item] for item in items]


def _notes(output: Printed, suffix: str) -> Iterator[str]:
    if suffix:
        yield Note(
            f"Took the {suffix} that ends every benchmark's name for GOMAXPROCS, and dropped it.",
            "gomaxprocs-dropped",
        )
    for package in output.broken:
        yield Note(
            f"Package {public_text(package)} failed, so some of its benchmarks may be missing.",
            "package-failed",
        )


READER = Reader(NAME, _recognises, _read)
