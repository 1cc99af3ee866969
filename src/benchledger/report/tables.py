"""Results as tables: differences, levels, arms side by side, and slices."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from math import prod
from typing import TypeVar

from benchledger.analysis.curves import Curves
from benchledger.analysis.factors import FactorEffect
from benchledger.analysis.matrix import Column, Matrix
from benchledger.analysis.ranking import Ranking
from benchledger.core import numbers
from benchledger.core.result import Confusion, Result, slice_label
from benchledger.core.rule_ids import RuleId
from benchledger.report.caveats import Footnotes
from benchledger.report.layout import Line, Section, Table, fits
from benchledger.report.outcome import Outcome

Key = TypeVar("Key", bound=Hashable)
Name = Callable[[Result], str]

_MARKS: dict[str | None, str] = {"improved": "+", "regressed": "-", "invalid": "!"}
_LEGEND = "Against the baseline in that cell: + improved, - regressed, ! invalid."


def results_table(
    results: Sequence[Result], notes: Footnotes, *, in_full: bool, by_slice: bool = False
) -> list[Line | Table]:
    """Of differences, or of levels. What the rows have in common is said once, above them."""
    if not results:
        return []
    title, name = (_unsliced(results[0]), _slice_name) if by_slice else _names(results)
    has_n = in_full or len(set(map(_size, results))) > 1
    rows: list[tuple[str, ...]] = [
        (
            name(result),
            numbers.arm_values(result).partition(" (")[0] if result.kind == "difference" else "",
            numbers.value(result),
            numbers.interval(result),
            _floor(result) if in_full else "",
            _size(result) if has_n else "",
            numbers.verdict_text(result.model_copy(update={"standing": "overall"})),
            notes.marks(result),
        )
        for result in results
    ]
    figure, verdict = ("value", "") if results[0].kind == "level" else ("change", "verdict")
    header = (title, "values", figure, "95% interval", "noise floor", "n", verdict, "")
    table = Table(header, rows, range(1, 6))
    if not in_full and not fits(table):
        # The arm's own value follows from these two.
        rows = [(name, values.partition(" -> ")[0], *rest) for name, values, *rest in rows]
        table = Table((title, "from", *header[2:]), rows, range(1, 6))
    return [table]


def _names(results: Sequence[Result]) -> tuple[str, Name]:
    """The table's title, and what is left to say of each row."""
    first = results[0]
    is_one_arm = all(result.arm == first.arm for result in results)
    is_one_baseline = all(result.baseline == first.baseline for result in results)

    def name(result: Result) -> str:
        arms = [] if is_one_arm else [result.arm]
        arms += [] if is_one_baseline else [f"against {result.baseline}"]
        what = ": ".join(filter(None, [numbers.metric_name(result), " ".join(arms)]))
        where = slice_label(result.slice or {})
        return ", ".join(filter(None, [what, result.between and _slice_name(result), where]))

    title = [first.arm] if is_one_arm else []
    title += [f"against {first.baseline}"] if is_one_baseline and first.baseline else []
    return " ".join(title), name


def _floor(result: Result) -> str:
    if result.noise_floor_basis == "deterministic":
        return "0"
    return numbers.change(result, result.noise_floor, signed=False)


def _size(result: Result) -> str:
    return f"{result.n_trials or result.n_items:,}"


def pass_rate_lines(levels: Sequence[Result]) -> Iterator[Line]:
    # Where an item's attempts always agree, every rate is the level itself.
    for result in (r for r in levels if any(p.any - p.all > 1e-9 for p in r.pass_rates)):
        for sign, field in (("@", "any"), ("^", "all")):
            rates = (
                f"pass{sign}{rate.k} {numbers.level(result, getattr(rate, field))}"
                for rate in result.pass_rates
            )
            yield Line(", ".join(rates), f"{numbers.subject(result)}:")


def confusion_section(levels: Sequence[Result]) -> Section:
    """List each arm's counts by class once, since precision, recall and F1 share them."""
    found: dict[tuple[str, Confusion], list[str]] = {}
    for result in levels:
        for counts in result.confusion:
            found.setdefault((result.arm, counts), []).append(result.metric)
    rows = [
        (
            arm,
            counts.label or "",
            *(
                "" if n is None else numbers.plain(round(n, 1), digits=9)
                for n in (counts.tp, counts.fp, counts.fn, counts.tn)
            ),
            ", ".join(dict.fromkeys(metrics)),
        )
        for (arm, counts), metrics in found.items()
    ]
    header = ("arm", "class", "true pos.", "false pos.", "false neg.", "true neg.", "in")
    return Section(
        "Confusion counts", [Table(header, rows, range(2, 6))] if rows else [], secondary=True
    )


def ranking_section(ranking: Ranking, notes: Footnotes) -> Section:
    """Each arm's score and the ranks that it could hold, with its cost beside it."""
    first = ranking.headline
    header = ("", "arm", numbers.metric_name(first), "95% interval", "could rank")
    where = f", where {slice_label(ranking.slice)}" if ranking.slice else ""
    heading = (
        f"Ranking by {ranking.metric}{where} ({first.better} is better, {numbers.sample(first)})"
    )
    lead = Line(f"{ranking.sentence}. {notes.marks(first)}")
    return Section(heading, [lead, ranking.table(header)])


def curves_section(drawn: Curves, outcome: Outcome, notes: Footnotes) -> Section:
    """The axis goes down the page, and a line says where each pair of arms crosses."""
    by_id = {result.id: result for result in outcome.results}
    levels = {(arm, p.at): by_id[p.result] for arm, points in drawn.arms.items() for p in points}
    rows: list[tuple[str, ...]] = []
    for at in sorted(dict.fromkeys(at for _, at in levels), key=float):
        own = [levels.get((arm, at)) for arm in drawn.arms]
        cells = (
            numbers.value_with_interval(level) if level else numbers.UNMEASURED for level in own
        )
        # A level's own floor is seldom measured, and a curve makes no claim that needs it.
        limited = (
            level.model_copy(
                update={"caveats": [c for c in level.caveats if c.rule != RuleId.NOISE_FLOOR]}
            )
            for level in own
            if level
        )
        rows.append((at, *cells, notes.marks(*limited)))
    table = Table((drawn.axis, *drawn.arms, ""), rows, range(len(drawn.arms) + 1))
    where = f", where {slice_label(drawn.slice)}" if drawn.slice else ""
    crossings = [Line(drawn.sentence(crossing)) for crossing in drawn.crossings]
    return Section(f"{drawn.metric} along {drawn.axis}{where} (exploratory)", [table, *crossings])


def factor_text(effect: FactorEffect, effects: Sequence[FactorEffect]) -> str:
    """Write an effect, and say so if it covers only some combinations of the other factors."""
    others = Counter(each.factor for each in effects if each.factor != effect.factor)
    whole = prod(1 + count for count in others.values())
    is_partial = 0 < effect.pairs < whole
    return effect.text + f" (only {effect.pairs} of {whole} combinations)" * is_partial


def factors_section(effects: Sequence[FactorEffect]) -> Section:
    rows: list[tuple[str, ...]] = [
        (e.factor, f"{e.against} -> {e.value}", factor_text(e, effects), e.verdict or "")
        for e in effects
    ]
    if not rows:
        return Section("", [])
    table = Table(("", "", effects[0].metric, ""), rows, ())
    return Section("Factors (exploratory; each averaged over the others)", [table])


def matrix_section(matrix: Matrix, notes: Footnotes) -> Section:
    """Slices go down the page, since there are usually more of them than arms."""
    is_average = any(level.averaged_over for level in matrix.columns[0].levels.values())
    whole = "average" if is_average else "all items"
    rows: list[tuple[str, ...]] = [
        (
            slice_label(column.slice) if column.slice else whole,
            *(_matrix_cell(column, arm) for arm in matrix.arms),
            _common_size(column),
            notes.marks(*column.levels.values()),
        )
        for column in matrix.columns
        if not column.slice or any(map(_has_items, column.levels.values()))
    ]
    slices = " Slices are exploratory." if len(rows) > 1 else ""
    lines = [Line(f"* leads; ~ is not shown to be behind the leader.{slices}")]
    if matrix.cost_metric and matrix.front:
        costs = (numbers.value(matrix.costs[arm]) + "  " for arm in matrix.arms)
        rows.append((matrix.cost_metric, *costs, "", notes.marks(*matrix.costs.values())))
        lines.append(Line(", ".join(matrix.front), "Pareto front, cheapest first:"))
    table = Table(
        ("", *(f"{arm}  " for arm in matrix.arms), "n", ""), rows, range(1, len(matrix.arms) + 2)
    )
    return Section(f"{matrix.metric} by arm", [table, *lines])


def _has_items(result: Result) -> bool:
    """A slice may lie outside a metric's `where`, or be of one arm's trials. That is no fault."""
    return all(counts.planned for counts in result.counts.values())


def _common_size(column: Column) -> str:
    sizes = set(map(_size, column.levels.values()))
    return sizes.pop() if len(sizes) == 1 else ""


def _matrix_cell(column: Column, arm: str) -> str:
    if arm not in column.levels:
        return numbers.UNMEASURED
    level = column.levels[arm]
    is_close = arm in column.within_noise
    is_tied = is_close and level.value == column.levels[column.leader or arm].value
    mark = "*" if arm == column.leader or is_tied else "~" if is_close else " "
    size = "" if _common_size(column) else f" (n {_size(level)})"
    return f"{numbers.value(level)}{size} {mark}"


def main_slices(outcome: Outcome) -> list[Result]:
    """The main result again for each value of a tag, unless the arms' table has them."""
    main = outcome.results[0]
    return [
        result
        for result in outcome.results
        if (result.metric, result.arm, result.baseline) == (main.metric, main.arm, main.baseline)
        and result.standing in ("exploratory", "post-hoc")
        and len(_tags(result)) == 1
        and _has_items(result)
        and not (result.between or outcome.matrix)
        and not (outcome.curves and outcome.curves[0].axis in _tags(result))
    ]


def slice_sections(outcome: Outcome, notes: Footnotes) -> Iterator[Section]:
    """The main metric's, and other bounded ones'. The rest are left to `--json`."""
    main = outcome.results[0].metric
    shown = [r for r in outcome.results if r.metric == main or r.range]
    for standing, label in (("exploratory", "exploratory"), ("post-hoc", "post hoc")):
        own = [result for result in shown if result.standing == standing]
        by_one = [result for result in own if len(_tags(result)) < 2]
        if outcome.matrix and standing == "exploratory":
            by_one = [result for result in by_one if result.between]
        yield Section(f"Slices ({label})", [*_by_one_tag(by_one, notes)], secondary=True)
        pairs = dict.fromkeys(tags for result in own if len(tags := _tags(result)) == 2)
        for tags in pairs:
            # A cell that a claim or a contract names belongs in the table too.
            cells = [r for r in shown if set(_tags(r)) == set(tags) and not r.between]
            heading = f"{' by '.join(tags)} ({label})"
            yield Section(heading, _cross_tab(cells, tags[0], tags[1], notes), secondary=True)


def _by_one_tag(results: Sequence[Result], notes: Footnotes) -> Iterator[Line | Table]:
    compared = {result.metric for result in results if result.baseline}
    wanted = (r for r in results if r.kind == "difference" or r.metric not in compared)
    for rows in _grouped(wanted, lambda r: (_unsliced(r), r.kind)).values():
        yield from results_table(rows, notes, in_full=True, by_slice=True)


def _cross_tab(
    cells: Sequence[Result], down: str, across: str, notes: Footnotes
) -> list[Line | Table]:
    def place(result: Result) -> tuple[str, ...]:
        assert result.slice
        return result.metric, result.arm, result.slice.get("item", ""), result.slice[down]

    def column(result: Result) -> str:
        return (result.slice or {})[across]

    controls = {r.baseline for r in cells if r.baseline and r.standing != "claim"}
    changes = {(place(r), column(r)): r for r in cells if r.baseline in controls}
    levels = [result for result in cells if result.kind == "level"]
    columns = list(dict.fromkeys(map(column, levels)))
    rows: list[tuple[str, ...]] = []
    for where, row in _grouped(levels, place).items():
        moved = {value: changes[where, value] for value in columns if (where, value) in changes}
        texts = {column(r): _cross_tab_cell(r, moved.get(column(r))) for r in row}
        label = slice_label({k: v for k, v in (row[0].slice or {}).items() if k != across})
        marks = notes.marks(*row, *moved.values())
        rows.append((_unsliced(row[0]), label, *(texts.get(v, "(n 0)  ") for v in columns), marks))
    header = ("", "", *(f"{across}={value}" for value in columns), "")
    table = Table(header, rows, tuple(range(2, 2 + len(columns))))
    return [table, Line(_LEGEND)] if changes else [table]


def _cross_tab_cell(level: Result, change: Result | None) -> str:
    mark = _MARKS.get((change or level).verdict, " ")
    return f"{numbers.value(level)} (n {_size(level)}) {mark}"


def _tags(result: Result) -> tuple[str, ...]:
    return tuple(tag for tag in result.slice or () if tag != "item")


def _slice_name(result: Result) -> str:
    if not result.between:
        return slice_label(result.slice or {})
    first, second = result.between
    return f"{slice_label(first)} minus {', '.join(second.values())}"


def _unsliced(result: Result) -> str:
    return numbers.subject(result.model_copy(update={"slice": None, "between": None}))


def _grouped(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups: dict[Key, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups
