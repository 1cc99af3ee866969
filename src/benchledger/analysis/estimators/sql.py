"""The pieces from which an estimator writes the DuckDB query that recomputes a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchledger.core.result import Result
from benchledger.core.text import spreadsheet_text
from benchledger.trials.columns import ERROR, ITEM, STATUS

ARM = "arm"
_SOURCE = "source"


@dataclass(frozen=True)
class Query:
    """One result's rows in the download of its round's trials."""

    result: Result
    file_name: str
    conditions: Sequence[str]
    """SQL conditions that keep the trials of the result's slice."""
    run: str
    """The column that holds each run's position."""
    sources: Sequence[int]
    """For each run, its source in a pooled round, or else 0."""
    has_repeats: bool
    has_zeros: bool
    errors_score: float | None
    """What an errored trial without a score counts as. None if none is filled in."""
    factors: Mapping[str, float]
    """The calibration factors that the result includes."""

    @property
    def is_level(self) -> bool:
        return self.result.baseline is None

    def trials(self, more: str = "", *, on_one_scale: bool = False) -> str:
        """Begin a query with the table `trials`, which has a score `x` in each row.

        `on_one_scale` first brings the sources of a pooled round to one scale, for a difference.
        """
        columns = f"{self.run}, {ARM}, {ITEM}, {self._score} AS x{more}"
        if any(self.sources):
            columns += f", {list(self.sources)}[{self.run}::INT] AS {_SOURCE}"
        arms = ", ".join(map(text, self.result.arms))
        kept = " AND ".join([f"{ARM} IN ({arms})", *self.conditions])
        source = f"read_csv({text(self.file_name)}, header = true, all_varchar = true)"
        rows = f"  FROM (SELECT {columns}\n  FROM {source}\n  WHERE {kept}) WHERE x IS NOT NULL"
        if self.is_level or not (on_one_scale and any(self.sources)):
            return f"WITH trials AS (\n{rows})"
        cells = 2 * len(set(self.sources))
        return (
            f"WITH unscaled AS (\n{rows}),\n"
            f"medians AS (SELECT {_SOURCE}, {ARM}, median(x) AS m FROM unscaled GROUP BY ALL),\n"
            f"scales AS (SELECT {_SOURCE}, geomean(m) AS scale FROM medians\n"
            f"  WHERE (SELECT count(*) FILTER (m > 0) FROM medians) = {cells} GROUP BY ALL),\n"
            "trials AS (SELECT * REPLACE\n"
            "  (x * coalesce((SELECT geomean(scale) FROM scales) / scale, 1) AS x)\n"
            f"  FROM unscaled LEFT JOIN scales USING ({_SOURCE}))"
        )

    def paired(self, score: str, summary: str) -> str:
        """End a query with a summary of the items' scores, `new.x` and for a difference `old.x`."""
        return f"{self._items(score, f'{ARM}, {ITEM}')}\nSELECT {summary} {self._pairs}"

    def pooled(self, rows: str, quantile: float | None) -> str:
        """End a query with the mean or a quantile of each arm's trials."""
        result = self.result
        score = self.positive if result.baseline and result.scale == "relative" else "x"
        summary = f"quantile_cont({score}, {quantile})" if quantile else f"avg({score})"
        if self.is_level:
            return f"\nSELECT {summary} FROM {rows}"
        new, old = (f"{summary} FILTER ({ARM} = {text(arm)})" for arm in result.arms[::-1])
        change = f"{new}\n  / {old} - 1" if result.scale == "relative" else f"{new}\n  - {old}"
        return f"\nSELECT {change}\nFROM {rows}"

    def median_of_all_pairs(self) -> str:
        """End a query with the Hodges-Lehmann shift or ratio."""
        if self.result.scale == "absolute":
            return f"\nSELECT median(new.x - old.x) FROM trials new, trials old\n{self._arms}"
        logs = f",\nlogs AS (SELECT {ARM}, {self.log} AS x FROM trials)"
        return (
            f"{logs}\nSELECT exp(median(new.x - old.x)) - 1 FROM logs new, logs old\n{self._arms}"
        )

    def weighted_mean(self) -> str:
        """Write the whole query for the sum of each group's mean times its weight."""
        weights = ", ".join(f"({text(group)}, {w!r})" for group, w in self.result.weights.items())
        return (
            self.trials(f", {name(self.result.averaged_over or '')} AS part")
            + self._items("x", f"{ARM}, {ITEM}, part")
            + f",\nparts AS (SELECT new.part, {self.mean} AS x {self._pairs} GROUP BY 1)\n"
            f"SELECT sum(weight * x) FROM parts"
            f" JOIN (VALUES {weights}) w(part, weight) USING (part)"
        )

    @property
    def mean(self) -> str:
        return "avg(new.x)" if self.is_level else "avg(new.x - old.x)"

    @property
    def positive(self) -> str:
        """The score, with 0 as half the smallest positive one."""
        least = "(SELECT coalesce(min(x), 2) / 2 FROM trials WHERE x > 0)"
        return f"greatest(x, {least})" if self.has_zeros else "x"

    @property
    def log(self) -> str:
        return f"ln({self.positive})"

    @property
    def paired_trials(self) -> str:
        """The trials of the items that both arms scored."""
        both = f"SELECT {ITEM} FROM trials GROUP BY {ITEM} HAVING count(DISTINCT {ARM}) = 2"
        return f"trials WHERE {ITEM} IN ({both})"

    @property
    def _score(self) -> str:
        score = f"{name(self.result.metric)}::DOUBLE"
        if self.errors_score is not None:
            score = f"coalesce({score}, if({STATUS} = '{ERROR}', {self.errors_score!r}, NULL))"
        if self.factors:
            cases = (f"WHEN {text(arm)} THEN {self.factors[arm]!r}" for arm in self.result.arms)
            score += f" * CASE {ARM} {' '.join(cases)} END"
        return score

    def _items(self, score: str, keys: str) -> str:
        """Average an item's repeats within a run, then its runs, then a pool's sources."""
        stages = [self.run] * self.has_repeats + [_SOURCE] * any(self.sources)
        steps, source = "", "trials"
        for place in range(len(stages) + 1):
            kept = stages[place:]
            table = f"by_{kept[0]}" if kept else "items"
            columns = f"{', '.join([*kept, keys])}, avg({score if place == 0 else 'x'}) AS x"
            steps += f",\n{table} AS (SELECT {columns} FROM {source} GROUP BY ALL)"
            source = table
        return steps

    @property
    def _pairs(self) -> str:
        if self.is_level:
            return "FROM items new"
        return f"FROM items new JOIN items old USING ({ITEM})\n{self._arms}"

    @property
    def _arms(self) -> str:
        old, new = map(text, self.result.arms)
        return f"WHERE new.{ARM} = {new} AND old.{ARM} = {old}"


def text(value: str) -> str:
    """Quote text as the download has it, spelling out what a page would fold or drop."""
    written = spreadsheet_text(value).replace("'", "''")
    if written.isprintable() and "  " not in written:
        return f"'{written}'"
    pieces = (f"' || chr({ord(c)}) || '" if c == " " or not c.isprintable() else c for c in written)
    return f"('{''.join(pieces)}')"


def name(column: str) -> str:
    """Quote a column's name as the download has it."""
    return '"{}"'.format(spreadsheet_text(column).replace('"', '""'))
