"""Numbers caveats as footnotes, and chooses the ones that fit on one screen."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.report.layout import Line, Section, height

_ALWAYS_SHOWN = ((RuleId.ERRORS, "note"), (RuleId.SIBLINGS, "note"))


class Footnotes:
    """Gives each distinct caveat a number, in the order in which the results are printed.

    If `chosen` is given, any other note is dropped. Any other warning or block takes the number of
    a chosen caveat with the same rule and severity.
    """

    def __init__(self, chosen: Sequence[Caveat] | None = None) -> None:
        self._chosen = chosen
        self._alike = defaultdict[Caveat, set[Caveat]](set)
        self.numbers: dict[Caveat, int] = {}

    def marks(self, *results: Result, leave_out: RuleId | None = None) -> str:
        """Return the results' footnote numbers, such as `(1, 3)`, or an empty string."""
        # A heading or the qualifier already says that a result is exploratory.
        skipped = (RuleId.PREREGISTERED, leave_out)
        caveats = (c for result in results for c in result.caveats if c.rule not in skipped)
        numbers = sorted(set(filter(None, map(self._number, caveats))))
        return f"({', '.join(map(str, numbers))})" if numbers else ""

    def lines(self) -> list[Line]:
        return [_line(caveat, n, len(self._alike[caveat])) for caveat, n in self.numbers.items()]

    def _number(self, caveat: Caveat) -> int | None:
        if self._chosen is not None and caveat not in self._chosen:
            if caveat.severity == "note":
                return None
            like = next(other for other in self._chosen if _kind(other) == _kind(caveat))
            self._alike[like].add(caveat)
            caveat = like
        return self.numbers.setdefault(caveat, len(self.numbers) + 1)


def fitting(
    caveats: Iterable[Caveat], notes: Sequence[str], main: Result, room: int
) -> tuple[list[Caveat], list[str]]:
    """Choose the caveats and notes to show in `room` lines.

    Some are shown even without room: each rule's first block and first warning, and the main
    result's errored trials and other analyses. The room then goes to the other blocks, the notes,
    the main result's caveats, and the rest, in that order.
    """
    ordered = sorted(caveats, key=lambda caveat: ("block", "warn", "note").index(caveat.severity))
    firsts = {_kind(c): c for c in reversed(ordered) if c.severity != "note"}.values()
    chosen: list[Caveat | str] = [*firsts, *(c for c in main.caveats if _kind(c) in _ALWAYS_SHOWN)]
    room -= sum(map(_height, chosen))
    blocks = (caveat for caveat in ordered if caveat.severity == "block")
    rest: list[Caveat | str] = [*blocks, *notes, *(c for c in ordered if c in main.caveats)]
    for remark in dict.fromkeys([*rest, *ordered]):
        if room > 0 and remark not in chosen and (needed := _height(remark)) <= room:
            chosen.append(remark)
            room -= needed
    return [c for c in chosen if isinstance(c, Caveat)], [n for n in notes if n in chosen]


def _kind(caveat: Caveat) -> tuple[RuleId, str]:
    return caveat.rule, caveat.severity


def _line(caveat: Caveat, number: int, alike: int = 0) -> Line:
    more = f" And {alike:,} more like it." if alike else ""
    return Line(caveat.message + more, f"({number}) {caveat.rule}:", caveat.severity)


def _height(remark: Caveat | str) -> int:
    return height(Section("", [_line(remark, 1) if isinstance(remark, Caveat) else Line(remark)]))
