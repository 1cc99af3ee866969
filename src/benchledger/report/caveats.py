"""Caveats as numbered footnotes, each written once, and which of them one screen has room for."""

from collections.abc import Iterable, Iterator, Sequence

from benchledger.analysis.derivations import other_analyses
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.report.layout import Line, Section, height

_WEIGHT = {"block": 0, "warn": 1, "note": 2}


class Footnotes:
    """Gives a number to each caveat of the results that ask for their marks."""

    def __init__(self, chosen: Sequence[Caveat] | None = None) -> None:
        """Beyond those `chosen`, a note is dropped, and an objection is marked as its like."""
        self._chosen = chosen
        self._numbers: dict[Caveat, int] = {}
        self._alike: dict[Caveat, set[Caveat]] = {}
        self.met: dict[Caveat, None] = {}

    def marks(self, *results: Result) -> str:
        """`(1, 3)`, or nothing. That a result is exploratory is said where it stands."""
        caveats = (c for r in results for c in _footnotes_of(r) if c.rule != RuleId.PREREGISTERED)
        numbers = sorted(set(filter(None, map(self._number, caveats))))
        return f"({', '.join(map(str, numbers))})" if numbers else ""

    def lines(self) -> list[Line]:
        return [
            _line(caveat, number, len(self._alike.get(caveat, ())))
            for caveat, number in self._numbers.items()
        ]

    def _number(self, caveat: Caveat) -> int | None:
        self.met[caveat] = None
        if self._chosen is not None and caveat not in self._chosen:
            if caveat.severity == "note":
                return None
            like = next(other for other in self._chosen if _kind(other) == _kind(caveat))
            self._alike.setdefault(like, set()).add(caveat)
            caveat = like
        return self._numbers.setdefault(caveat, len(self._numbers) + 1)


def fitting(
    caveats: Iterable[Caveat], notes: Sequence[str], main: Result, room: int
) -> tuple[list[Caveat], list[str]]:
    """Each rule's first block and first warning whatever the room, then the rest while it lasts.

    The main result's errored trials, and other analyses of its answers, are always listed.
    The rest is, in order: other blocks, what was assumed, the main result's caveats, the others.
    """
    ordered = sorted(caveats, key=lambda caveat: _WEIGHT[caveat.severity])
    firsts = {_kind(c): c for c in reversed(ordered) if c.severity != "note"}.values()
    always = ((RuleId.ERRORS, "note"), (RuleId.SIBLINGS, "note"))
    chosen: list[Caveat | str] = [*firsts, *(c for c in main.caveats if _kind(c) in always)]
    room -= sum(map(_height, chosen))
    blocks = (caveat for caveat in ordered if caveat.severity == "block")
    own = (caveat for caveat in ordered if caveat in _footnotes_of(main))
    rest: list[Caveat | str] = [*blocks, *notes, *own, *ordered]
    for remark in dict.fromkeys(rest):
        if room > 0 and remark not in chosen and (needed := _height(remark)) <= room:
            chosen.append(remark)
            room -= needed
    return [c for c in chosen if isinstance(c, Caveat)], [n for n in notes if n in chosen]


def _footnotes_of(result: Result) -> Iterator[Caveat]:
    """Leave out the figure without the errata if another analysis of the answers has it too."""
    analyses = (c.fields["analyses"] for c in result.caveats if c.code == other_analyses.code)
    shown = {told["value"] for listed in analyses for told in listed}
    for caveat in result.caveats:
        is_repeat = caveat.code == "without-errata" and caveat.fields["value"] in shown
        if not is_repeat or caveat.fields["other_verdict"]:
            yield caveat


def _kind(caveat: Caveat) -> tuple[RuleId, str]:
    return caveat.rule, caveat.severity


def _line(caveat: Caveat, number: int, alike: int = 0) -> Line:
    more = f" And {alike:,} more like it." if alike else ""
    return Line(caveat.message + more, f"({number}) {caveat.rule}:", caveat.severity)


def _height(remark: Caveat | str) -> int:
    return height(Section("", [_line(remark, 1) if isinstance(remark, Caveat) else Line(remark)]))
