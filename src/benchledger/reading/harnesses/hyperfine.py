"""Reads hyperfine's `--export-json`. Commands are items, or arms if the file is given alone."""

import re
from collections.abc import Iterable, Sequence

from benchledger.core.text import counted, grouped
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Shape, finite, first_of, has_keys
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "hyperfine"
_FOLDERS = re.compile(r"(?<![\w.:/])(?:~?/|[A-Za-z]:[\\/])(?:[^\s\\/]+[\\/])+")


class _Command(Shape):
    command: str
    mean: float | None = None
    times: list[float] | None = None
    exit_codes: list[int | None] | None = None
    parameters: dict[str, str] | None = None

    @property
    def setting(self) -> str:
        return " ".join(f"{k}={v}" for k, v in sorted((self.parameters or {}).items()))


class _Export(Shape):
    results: list[_Command]


def recognises(source: Source) -> bool:
    first = first_of(source.json, "results")
    has_times = has_keys(first, "times") or has_keys(first, "user", "system")
    return has_times and has_keys(first, "command", "mean")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    commands = _Export.load(source).results
    if not own_arms or len(commands) == 1:
        # One name given with `-n` can cover a whole parameter scan.
        ids = _names.qualified([(each.command, each.setting) for each in commands])
        return [_sheet(source, dict(zip(_names.numbered(ids), commands, strict=True)), None)]
    scan = grouped(commands, lambda each: each.setting)
    size = _rows.sole(map(len, scan.values())) or 1
    arms = [{"workload": each} for each in commands]
    if size > 1 and "" not in scan:  # In a parameter scan, each setting is an item of every arm.
        arms = [{setting: own[place] for setting, own in scan.items()} for place in range(size)]
    names = _arm_names([list(arm.values()) for arm in arms])
    return [_sheet(source, arm, name) for arm, name in zip(arms, names, strict=True)]


def _arm_names(arms: Sequence[Sequence[_Command]]) -> Iterable[str | None]:
    """Name each arm by its commands' shared words. If that is long, drop words that all have."""
    words = []
    for arm in arms:
        public = (_names.public_text(_FOLDERS.sub("", each.command)) or "" for each in arm)
        first, *others = (re.findall(r"\w+(?:\.\w+)*", text) for text in public)
        words.append([word for word in first if all(word in other for other in others)])
    if any(len("-".join(own)) > _names.MAX_ARM_LENGTH for own in words):
        everywhere = set.intersection(*map(set, words))
        words = [[word for word in own if word not in everywhere] or own for own in words]
    parts = {(place, arms[place][0].command): ["-".join(own)] for place, own in enumerate(words)}
    return _names.arm_names(parts).values()


def _sheet(source: Source, commands: dict[str, _Command], arm: str | None) -> Sheet:
    rows, settings = [], {}
    for item, each in commands.items():
        if not each.times:
            remedy = "Export every run's time with `hyperfine --export-json FILE`."
            raise _rows.missing_samples(source, remedy)
        for time, code in zip(each.times, each.exit_codes or [0] * len(each.times), strict=True):
            failure = "killed" if code is None else f"exit status {code}"
            rows.append(Row(item, {"time": time}) if code == 0 else Row(item, error=failure))
        settings[_names.public_id(item)] = {"command": each.command, "parameters": each.parameters}
    run, how = Run(source=source, name=NAME), "takes the mean of the runs"
    run.record("settings", settings)
    if failed := sum(bool(row.error) for row in rows):
        message = f"Left out the times of {counted(failed, 'failed run')}."
        run.note("failed-runs-left-out", message, failed_runs=failed)
        how += f", including {failed} that failed"
    if len(commands) == 1:
        run.headline("time", finite(next(iter(commands.values())).mean), how)
    return run.sheet(rows, {"time": _rows.TIME_IN_S}, workloads=True, arm=arm, arms_by="command")
