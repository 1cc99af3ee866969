"""Helps an estimator write the DuckDB query that recomputes a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchledger.core.result import Result
from benchledger.core.text import spreadsheet_text
from benchledger.trials.columns import ERROR, ITEM, STATUS

ARM = "arm"
_SOURCE = "source"
_ERRORED = f"{STATUS} = '{ERROR}'"
_Columns = Mapping[str, str]
"""The SQL expression for each column, by its name."""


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
    has_errors: bool
    errors_score: float | None
    """What an errored trial without a score counts as. None if none is filled in."""
    factors: Mapping[str, float]
    """The calibration factors that the result includes."""
    positive_class: str
    """As the download spells it."""

    @property
    def is_level(self) -> bool:
        return self.result.baseline is None

    @property
    def is_pool(self) -> bool:
        return any(self.sources)

    def trials(
        self, values: _Columns | None = None, *, on_one_scale: bool = False, table: str = "trials"
    ) -> str:
        """Begin a query with a table of the trials that have all `values`: by default a score `x`.

        `on_one_scale` first brings the sources of a pooled round to one scale, for a difference.
        """
        values = values or {"x": self._score}
        columns = ", ".join([self.run, ARM, ITEM, *(f"{v} AS {k}" for k, v in values.items())])
        if self.is_pool:
            columns += f", {list(self.sources)}[{self.run}::INT] AS {_SOURCE}"
        arms = ", ".join(map(text, self.result.arms))
        kept = " AND ".join([f"{ARM} IN ({arms})", *self.conditions])
        known = " AND ".join(f"{column} IS NOT NULL" for column in values)
        rows = f"  FROM (SELECT {columns}\n  FROM {self._file} t\n  WHERE {kept}) WHERE {known}"
        if self.is_level or not (on_one_scale and self.is_pool):
            return f"WITH {table} AS (\n{rows})"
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

    def paired(self, score: str, summary: str | None = None) -> str:
        """End a query with a summary of the item scores `new.x` and `old.x`, by default a mean."""
        items = self._items(score, f"{ARM}, {ITEM}")
        return f"{items}\nSELECT {summary or self._mean} {self._pairs}"

    def pooled(self, rows: str, quantile: float | None) -> str:
        """End a query with the mean or a quantile of each arm's trials."""
        result = self.result
        score = self.nonzero if result.baseline and result.scale == "relative" else "x"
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
        logs = f",\nlogs AS (SELECT {ARM}, {self.log} AS x FROM trials)\n"
        return f"{logs}SELECT exp(median(new.x - old.x)) - 1 FROM logs new, logs old\n{self._arms}"

    def weighted_mean(self) -> str:
        """Write the whole query for the sum of each group's mean times its weight."""
        weights = ", ".join(f"({text(group)}, {w!r})" for group, w in self.result.weights.items())
        return (
            self.trials({"x": self._score, "part": name(self.result.averaged_over or "")})
            + self._items("x", f"{ARM}, {ITEM}, part")
            + f",\nparts AS (SELECT new.part, {self._mean} AS x {self._pairs} GROUP BY 1)\n"
            f"SELECT sum(weight * x) FROM parts"
            f" JOIN (VALUES {weights}) w(part, weight) USING (part)"
        )

    def of_whole_set(self, inputs: _Columns, value: str, rows: str = "weighted") -> str:
        """Write the whole query for a formula. `value` sums up one arm's `rows`.

        The table `weighted` has the `inputs` of each trial, and its share `w` of its item.
        """
        item = f"{ARM}, {ITEM}"
        within = f"{item}, {_SOURCE}" if self.is_pool else item
        share = f"1 / repeats / count(DISTINCT {self.run}) OVER (PARTITION BY {within})"
        if self.is_pool:
            share += f" / count(DISTINCT {_SOURCE}) OVER (PARTITION BY {item})"
        change = "new.x / old.x - 1" if self.result.scale == "relative" else "new.x - old.x"
        end = "x FROM arms" if self.is_level else f"{change} FROM arms new, arms old\n{self._arms}"
        return (
            f"{self.trials(inputs)},\n"
            f"weighted AS (SELECT count(*) OVER (PARTITION BY {self.run}, {item}) AS repeats,\n"
            f"  {share} AS w, *\n  FROM {self.paired_trials}),\n"
            f"arms AS (SELECT {ARM}, {value} AS x FROM {rows} GROUP BY ALL)\n"
            f"SELECT {end}"
        )

    def if_errored(self, value: str, otherwise: str) -> str:
        """Fill in the value of an errored trial that has none, if the plan scores errors."""
        return value if self.errors_score is None else if_errored(value, otherwise)

    def filled(self, column: str) -> str:
        return self.if_errored(number(column), repr(self.errors_score))

    def is_positive(self, column: str) -> str:
        return f"({class_name(column)} = {text(self.positive_class)})::INT"

    def largest_of_item(self, value: str) -> str:
        """Write a value's maximum over all trials of this trial's item, in any arm."""
        kept = " AND ".join([f"{ITEM} = t.{ITEM}", *self.conditions])
        return f"(SELECT max({value}) FROM {self._file} WHERE {kept})"

    @property
    def _file(self) -> str:
        return f"read_csv({text(self.file_name)}, header = true, all_varchar = true)"

    @property
    def _mean(self) -> str:
        return "avg(new.x)" if self.is_level else "avg(new.x - old.x)"

    @property
    def nonzero(self) -> str:
        """The score, with 0 as half the smallest positive one."""
        least = "(SELECT coalesce(min(x), 2) / 2 FROM trials WHERE x > 0)"
        return f"greatest(x, {least})" if self.has_zeros else "x"

    @property
    def log(self) -> str:
        return f"ln({self.nonzero})"

    @property
    def paired_trials(self) -> str:
        """The trials of the items that every arm of the result scored."""
        both = f"SELECT {ITEM} FROM trials GROUP BY {ITEM} HAVING count(DISTINCT {ARM}) = 2"
        return "trials" if self.is_level else f"trials WHERE {ITEM} IN ({both})"

    @property
    def _score(self) -> str:
        score = self.filled(self.result.metric)
        if self.factors:
            cases = (f"WHEN {text(arm)} THEN {self.factors[arm]!r}" for arm in self.result.arms)
            score += f" * CASE {ARM} {' '.join(cases)} END"
        return score

    def _items(self, score: str, keys: str) -> str:
        """Average an item's repeats within a run, then its runs, then a pool's sources."""
        stages = ([self.run] if self.has_repeats else []) + ([_SOURCE] if self.is_pool else [])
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


def number(column: str) -> str:
    return f"{name(column)}::DOUBLE"


def class_name(column: str) -> str:
    """Spell a column's classes as `spec.formula.class_name` does."""
    whole = f"regexp_replace({name(column)}, '^(-?[0-9]+)[.]0+$', '\\1')"
    return f"CASE lower({name(column)}) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {whole} END"


def if_errored(value: str, otherwise: str, *also: str) -> str:
    """Fill in a value that an errored trial lacks, if the `also` conditions hold."""
    return f"coalesce({value}, if({' AND '.join([_ERRORED, *also])}, {otherwise}, NULL))"


def unless_failed(values: Sequence[str], worst: Sequence[str]) -> list[str]:
    """Replace all of a trial's values if it errored and lacks any of them."""
    failed = f"{_ERRORED} AND {' + '.join(values)} IS NULL"
    return [f"if({failed}, {other}, {value})" for value, other in zip(values, worst, strict=True)]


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
