"""Lays out results as tables: differences, levels, rankings, curves and slices."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod

from benchledger.analysis.breakdowns import FactorEffect
from benchledger.analysis.curves import Curves
from benchledger.analysis.ranking import Column, Matrix, Ranking
from benchledger.core import numbers, phrases
from benchledger.core.result import Caveat, Result, slice_label
from benchledger.core.rule_ids import RuleId
from benchledger.core.table import Table
from benchledger.core.text import grouped, joined
from benchledger.report.layout import Line, Section, terminal_width
from benchledger.report.outcome import Outcome

_MARKS: dict[str | None, str] = {"improved": "+", "regressed": "-", "invalid": "!"}
_LEGEND = "Against the baseline in that cell: + improved, - regressed, ! invalid."
_MOST_SLICES = 12
_FEW_CAVEATS = 3
_ALWAYS_SHOWN = (RuleId.ERRORS, RuleId.SIBLINGS)


class Footnotes:
    """Numbers the caveats in the order in which their results are printed.

    With `main`, the layout is brief. It has notes only on the main result, and only if they are
    few or matter most. The other results' warnings and blocks share one footnote for each rule.
    """

    def __init__(self, main: Result | None = None) -> None:
        self.in_full, self._own = main is None, main.caveats if main else ()
        has_room = len(self._own) <= _FEW_CAVEATS
        self._shown = {c for c in self._own if has_room or c.rule in _ALWAYS_SHOWN}
        self._footnotes: dict[object, tuple[int, dict[Caveat, None]]] = {}
        self.left_out: set[Caveat] = set()

    def marks(self, *results: Result, leave_out: RuleId | None = None) -> str:
        """Return the results' footnote numbers, such as `(1, 3)`, or an empty string."""
        # A heading or the qualifier already says that a result is exploratory.
        skipped = (RuleId.PREREGISTERED, leave_out)
        caveats = (c for result in results for c in result.caveats if c.rule not in skipped)
        found = sorted(set(filter(None, map(self._number, caveats))))
        return f"({', '.join(map(str, found))})" if found else ""

    def lines(self) -> Iterator[Line]:
        for number, (caveat, *others) in self._footnotes.values():
            more = f" And {len(others):,} more like it." if others else ""
            yield Line(caveat.message + more, f"({number}) {caveat.rule}:", caveat.severity)

    def _number(self, caveat: Caveat) -> int | None:
        if not self.in_full and caveat.severity == "note" and caveat not in self._shown:
            self.left_out.add(caveat)
            return None
        key = caveat if self.in_full or caveat in self._own else (caveat.rule, caveat.severity)
        number, alike = self._footnotes.setdefault(key, (len(self._footnotes) + 1, {}))
        alike[caveat] = None
        return number


def results(shown: Sequence[Result], notes: Footnotes, *, by_slice: bool = False) -> list[Table]:
    """Make a table of differences or of levels. Its title says what all the rows share."""
    if not shown:
        return []
    title, names = (_unsliced(shown[0]), map(_slice_name, shown)) if by_slice else _names(shown)
    has_n = notes.in_full or len(set(map(_size, shown))) > 1
    rows = [
        (
            name,
            numbers.before_and_after(result) if result.kind == "difference" else "",
            numbers.value(result),
            numbers.interval(result),
            _floor(result) if notes.in_full else "",
            _size(result) if has_n else "",
            phrases.verdict_text(result.replace(standing="overall")),
            notes.marks(result),
        )
        for name, result in zip(names, shown, strict=True)
    ]
    figure, verdict = ("value", "") if shown[0].kind == "level" else ("change", "verdict")
    header = (title, "values", figure, "95% interval", "noise floor", "n", verdict, "")
    table = Table(header, rows, range(1, 6))
    width = sum(width + 2 for width in table.without_empty_columns().widths())
    if notes.in_full or width <= terminal_width():
        return [table]
    # To save width, leave out the arm's value. It follows from the baseline's and the change.
    rows = [(row[0], row[1].partition(" -> ")[0], *row[2:]) for row in rows]
    return [Table((title, "from", *header[2:]), rows, range(1, 6))]


def _names(shown: Sequence[Result]) -> tuple[str, Iterator[str]]:
    """Return the table's title, and each row's name without what the title says."""
    is_shared = [len({getattr(r, key) for r in shown}) == 1 for key in ("arm", "baseline")]

    def arms(result: Result, shared: bool) -> str:
        both = (result.arm, result.baseline and f"against {result.baseline}")
        return joined(" ", *(a for a, same in zip(both, is_shared, strict=True) if same == shared))

    def name(result: Result) -> str:
        what = joined(": ", phrases.metric_name(result), arms(result, shared=False))
        between = result.between and _slice_name(result)
        return phrases.in_slice(joined(", ", what, between), result.slice)

    return arms(shown[0], shared=True), map(name, shown)


def _floor(result: Result) -> str:
    is_zero = result.noise_floor_basis == "deterministic"
    return "0" if is_zero else numbers.size(result, result.noise_floor)


def _size(result: Result) -> str:
    return f"{result.n_trials or result.n_items:,}"


def confusion(levels: Sequence[Result]) -> Section:
    """Give a row for each arm and class, since precision, recall and F1 share their counts."""
    pairs = ((result, counts) for result in levels for counts in result.confusion)
    rows = []
    for (arm, counts), alike in grouped(pairs, lambda pair: (pair[0].arm, pair[1])).items():
        metrics = ", ".join(dict.fromkeys(result.metric for result, _ in alike))
        rows.append((arm, counts.label or "", *numbers.confusion_counts(counts), metrics))
    header = ("arm", "class", "true pos.", "false pos.", "false neg.", "true neg.", "in")
    return Section("Confusion counts", [Table(header, rows, range(2, 6))], secondary=True)


def ranking(board: Ranking, notes: Footnotes) -> Section:
    """Show each arm's score, the ranks that the arm could hold, and its cost."""
    first = board.headline
    header = ("", "arm", phrases.metric_name(first), "95% interval", "could rank")
    heading = phrases.in_slice(f"Ranking by {board.metric}", board.slice, "where ")
    heading += f" ({first.better} is better, {numbers.sample(first)})"
    return Section(heading, [Line(f"{board.sentence}. {notes.marks(first)}"), board.table(header)])


def curves(drawn: Curves, outcome: Outcome, notes: Footnotes) -> Section:
    """Show a row for each point of the axis, then say where each pair of arms crosses."""
    by_id = {result.id: result for result in outcome.results}
    levels = {(arm, p.at): by_id[p.result] for arm, points in drawn.arms.items() for p in points}
    rows = []
    for at in sorted(dict.fromkeys(at for _, at in levels), key=float):
        own = [levels.get((arm, at)) for arm in drawn.arms]
        cells = (numbers.value_with_interval(r) if r else numbers.UNMEASURED for r in own)
        # A level's own noise floor is seldom measured, and a curve makes no claim that needs it.
        rows.append((at, *cells, notes.marks(*filter(None, own), leave_out=RuleId.NOISE_FLOOR)))
    table = Table((drawn.axis, *drawn.arms, ""), rows, range(len(drawn.arms) + 1))
    heading = phrases.in_slice(f"{drawn.metric} along {drawn.axis}", drawn.slice, "where ")
    crossings = [Line(drawn.sentence(crossing)) for crossing in drawn.crossings]
    return Section(f"{heading} (exploratory)", [table, *crossings])


def factor_text(effect: FactorEffect, effects: Sequence[FactorEffect]) -> str:
    """Write an effect, and say so if it covers only some combinations of the other factors."""
    others = Counter(each.factor for each in effects if each.factor != effect.factor)
    whole = prod(1 + count for count in others.values())
    coverage = f" (only {effect.pairs} of {whole} combinations)"
    return effect.text + coverage if 0 < effect.pairs < whole else effect.text


def factors(effects: Sequence[FactorEffect]) -> Section:
    rows = [
        (e.factor, f"{e.against} -> {e.value}", factor_text(e, effects), e.verdict or "")
        for e in effects
    ]
    table = Table(("", "", effects[0].metric if effects else "", ""), rows)
    return Section("Factors (exploratory; each averaged over the others)", [table])


def matrix(arms: Matrix, notes: Footnotes) -> Section:
    """Show the arms side by side, with a row for each slice."""
    is_average = any(level.averaged_over for level in arms.columns[0].levels.values())
    whole = "average" if is_average else "all items"
    rows = [
        (slice_label(column.slice) if column.slice else whole, *_cells(column, arms, notes))
        for column in arms.columns
        if not column.slice or any(map(_has_items, column.levels.values()))
    ]
    slices = " Slices are exploratory." if len(rows) > 1 else ""
    lines = [Line(f"* leads; ~ is not shown to be behind the leader.{slices}")]
    if arms.cost_metric and arms.front:
        costs = (numbers.value(arms.costs[arm]) + "  " for arm in arms.arms)
        rows.append((arms.cost_metric, *costs, "", notes.marks(*arms.costs.values())))
        lines.append(Line(", ".join(arms.front), "Pareto front, cheapest first:"))
    header = ("", *(f"{arm}  " for arm in arms.arms), "n", "")
    table = Table(header, rows, range(1, len(header) - 1))
    return Section(f"{arms.metric} by arm", [table, *lines])


def _cells(column: Column, arms: Matrix, notes: Footnotes) -> Iterator[str]:
    sizes = set(map(_size, column.levels.values()))
    for arm in arms.arms:
        if (level := column.levels.get(arm)) is None:
            yield numbers.UNMEASURED
            continue
        is_close = arm in column.within_noise
        is_tied = is_close and level.value == column.levels[column.leader or arm].value
        mark = "*" if arm == column.leader or is_tied else "~" if is_close else " "
        yield f"{numbers.value(level)}{f' (n {_size(level)})' if len(sizes) > 1 else ''} {mark}"
    yield from (sizes.pop() if len(sizes) == 1 else "", notes.marks(*column.levels.values()))


def _has_items(result: Result) -> bool:
    """Tell whether every arm has items in the slice. One outside a metric's `where` has none."""
    return all(counts.planned for counts in result.counts.values())


def main_slices(outcome: Outcome, notes: Footnotes) -> Section:
    """Show the main result for each value of a tag, unless a matrix or a curve does."""
    main, axes = outcome.results[0], [drawn.axis for drawn in outcome.curves[:1]]
    slices = [
        result
        for result in outcome.results
        if (result.metric, result.arms) == (main.metric, main.arms)
        and not (result.is_leading or result.between or outcome.matrix)
        and len(tags := _tags(result)) == 1
        and tags[0] not in axes
        and _has_items(result)
    ]
    cut = f"; the first {_MOST_SLICES} of {len(slices):,}" if len(slices) > _MOST_SLICES else ""
    table = results(slices[:_MOST_SLICES], notes, by_slice=True)
    return Section(f"Slices (exploratory{cut})", table)


def all_slices(outcome: Outcome, notes: Footnotes) -> Iterator[Section]:
    """Show the slices of the main metric and of others with a range. `--json` has the rest."""
    shown = [r for r in outcome.results if r.metric == outcome.results[0].metric or r.range]
    for standing, label in (("exploratory", "exploratory"), ("post-hoc", "post hoc")):
        own = [result for result in shown if result.standing == standing]
        by_one = [result for result in own if len(_tags(result)) < 2]
        if outcome.matrix and standing == "exploratory":
            by_one = [result for result in by_one if result.between]
        compared = {result.metric for result in by_one if result.baseline}
        wanted = (r for r in by_one if r.kind == "difference" or r.metric not in compared)
        groups = grouped(wanted, lambda result: (_unsliced(result), result.kind)).values()
        parts = [t for rows in groups for t in results(rows, notes, by_slice=True)]
        yield Section(f"Slices ({label})", parts, secondary=True)
        for down, across in dict.fromkeys(tags for r in own if len(tags := _tags(r)) == 2):
            # This includes the cells that a claim or a contract names.
            cells = [r for r in shown if set(_tags(r)) == {down, across} and not r.between]
            table = _cross_tab(cells, across, notes)
            yield Section(f"{down} by {across} ({label})", table, secondary=True)


def _cross_tab(cells: Sequence[Result], across: str, notes: Footnotes) -> list[Line | Table]:
    def row_of(result: Result) -> tuple[str, str, str]:
        tags = {tag: value for tag, value in (result.slice or {}).items() if tag != across}
        return result.metric, result.arm, slice_label(tags)

    def column_of(result: Result) -> str:
        return f"{across}={(result.slice or {})[across]}"

    controls = {r.baseline for r in cells if r.baseline and r.standing != "claim"}
    changes = {(row_of(r), column_of(r)): r for r in cells if r.baseline in controls}
    levels = [result for result in cells if result.kind == "level"]
    columns = dict.fromkeys(map(column_of, levels), "(n 0)  ")
    rows = []
    for key, row in grouped(levels, row_of).items():
        moved = {column: changes[key, column] for column in columns if (key, column) in changes}
        texts = dict(columns)
        for level in row:
            # A level's own verdict is against chance, and the marks are against the baseline.
            column, mark = column_of(level), "!" if level.verdict == "invalid" else " "
            if column in moved:
                mark = _MARKS.get(moved[column].verdict, " ")
            texts[column] = f"{numbers.value(level)} (n {_size(level)}) {mark}"
        footnotes = notes.marks(*row, *moved.values())
        rows.append((_unsliced(row[0]), key[2], *texts.values(), footnotes))
    table = Table(("", "", *columns, ""), rows, range(2, 2 + len(columns)))
    return [table, Line(_LEGEND)] if changes else [table]


def _tags(result: Result) -> tuple[str, ...]:
    return tuple(tag for tag in result.slice or () if tag != "item")


def _slice_name(result: Result) -> str:
    if not result.between:
        return slice_label(result.slice or {})
    return f"{slice_label(result.between[0])} minus {', '.join(result.between[1].values())}"


def _unsliced(result: Result) -> str:
    return f"{phrases.metric_name(result)}: {phrases.arms(result)}"
