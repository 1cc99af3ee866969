"""Reads the output of `go test -bench`, as text or with `-json`. Each result line is a sample."""

import re
from dataclasses import replace

from benchledger.core.text import grouped
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Moment, Shape, has_keys
from benchledger.trials.conditions import only, without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "go-bench"
_STANDARD_UNITS = {
    "ns/op": ("time", _rows.TIME_IN_NS),
    "B/op": ("bytes_per_op", _rows.MEMORY),
    "allocs/op": ("allocs_per_op", MetricHint("lower")),
    "MB/s": ("mb_per_s", MetricHint("higher", unit="MB/s", incidental=True)),
}
_SIGNATURE = r"(?m)^(?:goos: \w+\r?\ngoarch: |Benchmark\S*[ \t]+\d+[ \t]+[\d.]+ ns/op)"
_TABLE_HEADER = r'(?!Benchmark\S*\s+\d|ok |FAIL)[\w ."()%-]*[,;\t][\w ."()%,;\t-]*\r?\n'
_NAME = r"Benchmark(?![a-z])\S*"
_STARTED = re.compile(rf"({_NAME})(?: *\t| +(?=\d))(.*)")
_MACHINE = ("goos", "goarch", "cpu")
_HARMLESS = ("date", "time", "timestamp", "runstamp", "seed", "host", "hostname", "go")


class _Event(Shape):
    Time: Moment = None
    Package: str = ""
    Output: str = ""


class _Parser:
    """Collects a row for each result. Its item is the benchmark's name, and its keys are units."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.machines: list[dict[str, str]] = []  # The machine of each row.
        self.custom_units: dict[str, MetricHint] = {}
        self.announced: set[str] = set()  # `-v` prints these names without the GOMAXPROCS suffix.
        self.broken: list[str] = []  # The packages that did not build, or crashed.
        self.header: dict[str, str] = {}  # A team's own lines, such as `commit: abc`.
        self._settings: dict[str, str] = {}
        self._waiting: str | None = None  # The benchmark whose numbers have not come yet.
        self._has_failure = False

    def read(self, text: str, package: str) -> None:
        self._settings["pkg"] = package
        for line in text.splitlines():
            self._read_line(line)
        self._fail_unfinished()

    def _read_line(self, line: str) -> None:
        is_header = not (self.rows or self._waiting)
        if found := re.match(r"(pkg|goos|goarch|cpu): +(.*)", line):
            self._fail_unfinished()
            self._settings[found[1]] = found[2].strip()
        elif is_header and (found := re.match(r"([a-z][^\sA-Z:]*): +(.*)", line)):
            self.header[found[1]] = found[2].strip()
        elif found := re.match(r"Unit +(\S+) .*\bbetter=(higher|lower)\b", line):
            hint = MetricHint("higher" if found[2] == "higher" else "lower", incidental=True)
            self.custom_units[found[1]] = hint
        elif found := re.search(rf"--- (FAIL|SKIP): ({_NAME})", line):
            failed, name, self._waiting = found[1] == "FAIL", found[2], None
            self._has_failure |= failed
            # A failed sub-benchmark fails its parents too, which are not workloads.
            if not (self.rows and self.rows[-1].item.startswith(f"{name}/")):
                self._add(Row(name, error="failed") if failed else Row(name, skipped="skipped"))
        elif found := re.match(r"(ok|FAIL) *\t(\S+)", line):
            self._fail_unfinished()
            if found[1] == "FAIL" and not self._has_failure:
                self.broken.append(found[2])
            self._has_failure = False
        elif re.fullmatch(_NAME, line):
            self.announced.add(line)
        else:
            self._read_result(line)

    def _read_result(self, line: str) -> None:
        """Read a result. A benchmark's own output can come before its name or its numbers."""
        started = _STARTED.match(line, max(line.find("Benchmark"), 0))
        if started and ("\t" in line or _values(started[2])):
            self._fail_unfinished()
            self._waiting, line = started[1], started[2]
        if self._waiting and (values := _values(line)):
            self._add(Row(self._waiting, values))

    def _fail_unfinished(self) -> None:
        if self._waiting:
            self._add(Row(self._waiting, error="started but gave no result"))

    def _add(self, row: Row) -> None:
        self.rows.append(replace(row, tags={"package": self._settings["pkg"]}))
        self.machines.append(only(self._settings, *_MACHINE))
        self._waiting = None


def _values(text: str) -> dict[str, float]:
    """Parse the values and units that follow an iteration count. Other text gives none."""
    words = text.split()
    if "ns/op" in words[2:] and words[(start := words.index("ns/op", 2) - 1) - 1][-1].isdigit():
        words = words[start:]
    else:
        words = words[1:] if re.match(r"\s*\d+\t", text) else []
    try:
        return {unit: float(value) for value, unit in zip(words[::2], words[1::2], strict=True)}
    except ValueError:
        return {}


def recognises(source: Source) -> bool:
    if not source.opens_as_json:  # A table can quote Go's output in a cell.
        return bool(re.search(_SIGNATURE, source.head)) and not re.match(_TABLE_HEADER, source.head)
    first = source.first_json
    action = first["Action"] if has_keys(first, "Action", "Package") else None
    return action in ("start", "run", "output") or has_keys(first, "Action", "ImportPath")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    events = _Event.load_lines(source) if source.opens_as_json else [_Event(Output=source.text)]
    output = _Parser()
    # One result can be split over events, and packages can interleave.
    for package, own in grouped(events, lambda event: event.Package).items():
        output.read("".join(event.Output for event in own), package)
    if not output.rows:
        remedy = "Run `go test -run '^$' -bench . -count 10`, and save all that it prints."
        raise _rows.no_rows(source, remedy)
    units = dict.fromkeys(["ns/op", *(unit for row in output.rows for unit in row.values)])
    names = {unit: column for unit, (column, _) in _STANDARD_UNITS.items()}
    hints = dict(pair for unit, pair in _STANDARD_UNITS.items() if unit in units)
    custom = _names.column_names(without(units, *names), ["package", *names.values()])
    hints |= {custom[unit]: output.custom_units.get(unit, _rows.COUNTER) for unit in custom}
    names |= custom
    suffix = _processors_suffix(output)
    rows = [
        replace(row, item=item, values={names[unit]: value for unit, value in row.values.items()})
        for item, row in zip(_items(output, suffix), output.rows, strict=True)
    ]
    times = [event.Time for event in events if event.Time]
    run = Run(source=source, name=NAME, complete=False if output.broken else None)
    run.started, run.finished = min(times, default=None), max(times, default=None)
    run.record("settings", output.header, _HARMLESS)
    for machine in output.machines:
        run.record("conditions", machine)
    if suffix:
        message = f"Removed the suffix {suffix} from every name, assuming it is GOMAXPROCS."
        run.note("gomaxprocs-dropped", message)
        run.record("conditions", {"GOMAXPROCS": suffix[1:]})
    elif not any(re.search(r"-\d+$", row.item) for row in output.rows):
        run.record("conditions", {"GOMAXPROCS": "1"})  # Go writes no suffix for 1.
    for name in map(_names.public_id, output.broken):
        run.note("package-failed", f"Package {name} failed, so results may be missing.")
    return [run.sheet(rows, hints, workloads=True)]


def _processors_suffix(output: _Parser) -> str:
    """Return the `-N` that ends every name, if it is surely GOMAXPROCS.

    It is, if a top-level name has it, or if sub-benchmarks with different names all have it.
    """
    names = {row.item for row in output.rows if row.values}
    endings = {match[0] if (match := re.search(r"-\d+$", name)) else "" for name in names}
    if len(endings) != 1 or names & output.announced:
        return ""
    last_parts = {name.rpartition("/")[2] for name in names}
    is_sure = output.announced or len(last_parts) > 1 or any("/" not in name for name in names)
    return endings.pop() if is_sure else ""


def _items(output: _Parser, suffix: str) -> list[str]:
    """Name each item by its package and benchmark, and by its machine if it ran on several."""
    names = (f"{r.tags['package']} {r.item.removesuffix(suffix)}".strip() for r in output.rows)
    machines = (" ".join(m.get(key, "") for key in _MACHINE).strip() for m in output.machines)
    return _names.qualified(list(zip(names, machines, strict=True)), "{} ({})")
