"""What differs from an earlier round, in the few words that a line has room for."""

from benchledger.core import numbers
from benchledger.core.result import Result, slice_label
from benchledger.core.text import some_of
from benchledger.history.since import Since
from benchledger.report.layout import Line, Section, Table

_COMMIT_DIGITS = 8
_MOST_RESULTS = 2
_ORDER = ("regressed", "invalid", "improved")


def short_commit(commit: str | None) -> str:
    return (commit or "")[:_COMMIT_DIGITS]


def since_section(since: Since | None, main: Result) -> Section:
    """What moved, the worst first; or if nothing did, the main arm."""
    if since is None:
        return Section("", [])
    if since.why_incomparable:
        reasons = "; ".join(since.why_incomparable)
        return Section("", [Line(f"{reasons}.", "Not comparable with the last round:")])
    moved = [result for word in _ORDER for result in since.results if result.verdict == word]
    steady = [result for result in since.results if result.arm == main.arm][:1]
    lines: list[Line | Table] = [*map(_line, moved[:_MOST_RESULTS] or steady)]
    more = f"{len(moved) - _MOST_RESULTS:,} more moved" if len(moved) > _MOST_RESULTS else ""
    changed = f"changed: {some_of(since.changed, 3)}" if since.changes else ""
    if remarks := "; ".join(filter(None, [more, changed])):
        lines.append(Line(remarks))
    commit = f", at commit {short_commit(since.commit)}" if since.commit else ""
    return Section(f"Since {since.round}{commit}", lines)


def _line(result: Result) -> Line:
    where = f", {slice_label(result.slice)}" if result.slice else ""
    values = numbers.arm_values(result).partition(" (")[0]
    text = f"{numbers.metric_name(result)} of {result.arm}{where}, {values}"
    text += f": {numbers.value_with_interval(result)}"
    text += ", noise floor unmeasured" * (result.noise_floor is None)
    return Line(text, f"{result.verdict}:", result.verdict)
