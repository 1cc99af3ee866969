"""Reads hyperfine's `--export-json`. Commands are items, or arms if the file is given alone."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.core.scrub import scrub_reason
from benchledger.reading.harnesses import _names
from benchledger.reading.harnesses._rows import Row, to_sheet
from benchledger.reading.harnesses._shapes import (
    Shape,
    finite,
    first_of,
    has_keys,
    malformed,
    parse,
)
from benchledger.reading.harnesses._workloads import TIME_IN_S
from benchledger.trials import columns
from benchledger.trials.conditions import recorded
from benchledger.trials.facts import HarnessFacts, Headline
from benchledger.trials.readers import Reader, Source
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


def _recognises(source: Source) -> bool:
    first = first_of(source.json, "results")
    return has_keys(first, "command", "mean", "user", "system") or has_keys(
        first, "command", "mean", "times"
    )


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    commands = parse(_Export, source.json, source.origin).results
    if not own_arms or len(commands) == 1:
        return [_sheet(source, dict(zip(_items(commands), commands, strict=True)), None)]
    arms = _arms(commands)
    names = _arm_names([list(arm.values()) for arm in arms])
    return [_sheet(source, arm, name) for arm, name in zip(arms, names, strict=True)]


def _items(commands: Sequence[_Command]) -> list[str]:
    """Name each command's item. Add its parameters if one `-n` name covers a whole scan."""
    settings = defaultdict(set)
    for each in commands:
        settings[each.command].add(each.setting)
    return _names.numbered(
        f"{each.command} {each.setting}" if len(settings[each.command]) > 1 else each.command
        for each in commands
    )


def _arms(commands: Sequence[_Command]) -> list[dict[str, _Command]]:
    """Group the commands into arms. In a parameter scan, each setting is an item of every arm."""
    by_setting = defaultdict(list)
    for each in commands:
        by_setting[each.setting].append(each)
    sizes = {len(group) for group in by_setting.values()}
    if "" in by_setting or len(sizes) > 1 or sizes == {1}:
        return [{"workload": each} for each in commands]
    return [
        {_names.public_id(setting): group[place] for setting, group in by_setting.items()}
        for place in range(sizes.pop())
    ]


def _arm_names(arms: Sequence[Sequence[_Command]]) -> list[str | None]:
    """Name each arm by its commands' shared words.

    If that is long, drop words that all arms have.
    """
    words = [_shared_words(arm) for arm in arms]
    if any(len("-".join(own)) > _names.MAX_ARM_LENGTH for own in words):
        everywhere = set.intersection(*map(set, words))
        words = [[word for word in own if word not in everywhere] or own for own in words]
    parts = {
        (place, arm[0].command): ["-".join(own)]
        for place, (arm, own) in enumerate(zip(arms, words, strict=True))
    }
    return list(_names.arm_names(parts).values())


def _shared_words(commands: Sequence[_Command]) -> list[str]:
    public = (scrub_reason(_FOLDERS.sub("", each.command)) for each in commands)
    first, *others = (re.findall(r"\w+(?:\.\w+)*", text) for text in public)
    return [word for word in first if all(word in other for other in others)]


def _sheet(source: Source, commands: dict[str, _Command], arm: str | None) -> Sheet:
    rows = [row for item, each in commands.items() for row in _runs(item, each, source.origin)]
    failed = sum(row.status == columns.ERROR for row in rows)
    ran = {item: {"command": c.command, "parameters": c.parameters} for item, c in commands.items()}
    headlines = _headlines(list(commands.values()), failed)
    facts = HarnessFacts(name=NAME, settings=recorded(ran), headlines=headlines)
    notes = (
        (
            Note(
                f"Left out the times of {counted(failed, 'failed run')}.",
                "failed-runs-left-out",
                {"failed_runs": failed},
            ),
        )
        if failed
        else ()
    )
    sheet = to_sheet(source, facts, rows, {"time": TIME_IN_S}, workloads=True, notes=notes)
    return replace(sheet, arm=arm, arms_by="command")


def _runs(item: str, command: _Command, origin: str) -> list[Row]:
    if not command.times:
        raise InputError(
            Problem(f"has only summary statistics for {item!r}", origin),
            "Export every run's time with `hyperfine --export-json FILE`.",
            code="only-aggregates",
        )
    codes = [0] * len(command.times) if command.exit_codes is None else command.exit_codes
    if len(codes) != len(command.times):
        cause = f"{item!r} has {len(command.times)} times but {len(codes)} exit codes"
        raise malformed(cause, origin)
    return [
        Row(item, {"time": time})
        if code == 0
        else Row(item, {}, columns.ERROR, "killed" if code is None else f"exit status {code}")
        for time, code in zip(command.times, codes, strict=True)
    ]


def _headlines(commands: Sequence[_Command], failed: int) -> tuple[Headline, ...]:
    if len(commands) > 1 or (mean := finite(commands[0].mean)) is None:
        return ()
    how = "takes the mean of the runs" + (f", including {failed} that failed" if failed else "")
    return (Headline(metric="time", value=mean, how=how),)


READER = Reader(NAME, _recognises, _read)
