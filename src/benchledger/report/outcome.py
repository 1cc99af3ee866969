"""What `compare`, `show`, `run` and `import` hand to their renderers and to Python callers."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, SerializeAsAny, SkipValidation

from benchledger.analysis.analyse import analyse
from benchledger.analysis.curves import Curves, curves
from benchledger.analysis.factors import FactorEffect, factor_effects
from benchledger.analysis.flips import flipped_items
from benchledger.analysis.matrix import Matrix, preset_matrix
from benchledger.analysis.ranking import RankedArm, rankings
from benchledger.core.notices import WithNotes
from benchledger.core.reading import InputReading
from benchledger.core.record import Record
from benchledger.core.result import Result, find_result
from benchledger.history.since import Since
from benchledger.importer.requirement import unmet
from benchledger.ledger.records import Analysis, RunScore
from benchledger.ledger.round import Round

if TYPE_CHECKING:
    import polars as pl

_ROOM_IN_PYTEST = 200
"""pytest cuts the middle out of a longer repr."""


class FlippedItem(Record):
    item: str
    baseline: float
    arm: float
    gained: bool


class Outcome(WithNotes):
    results: tuple[Result, ...]
    """Differences first, the main metric's at the head, then levels, then slices."""
    fingerprint: str
    run_scores: tuple[RunScore, ...] = ()
    flipped: dict[str, tuple[FlippedItem, ...]] = {}
    """By result id: the items that moved most, up to 100 each way."""
    ranking: tuple[SerializeAsAny[RankedArm], ...] = ()
    """With three arms or more: each metric's arms, best first, and the ranks they could hold."""
    curves: tuple[Curves, ...] = ()
    """With an `axis`: each arm's levels along it, and where two arms cross."""
    factors: tuple[FactorEffect, ...] = ()
    """With a `matrix`: each value of each factor against the baseline's, across the rest."""
    round: str | None = None
    derived_from: tuple[str, ...] = ()
    """The rounds whose answers this one grades or analyses again."""
    question: str | None = None
    withdrawn: str | None = None
    """The reason, for a withdrawn round."""
    looks: str | None = None
    """For a round on a holdout: how often that was looked at, and its budget."""
    spent: dict[str, float] = {}
    """By metric: the sums of the round's costs, grading included."""
    spent_text: Annotated[str, Field(exclude=True, repr=False)] = ""
    reading: tuple[InputReading, ...] = ()
    """After `compare` or `import`: each input, and what became of each of its columns."""
    alerts: Annotated[tuple[str, ...], Field(exclude=True)] = ()
    """Those of the notes that cast doubt on the answer or its safety, and so come before it."""
    compared: tuple[str, ...] = ()
    """The rounds that were given to `compare`."""
    tried: str | None = None
    """After `bench try`: the experiment."""
    since: Since | None = None
    """After `run` or `import`: the change since the experiment's last comparable round."""
    matrix: Annotated[SkipValidation[Matrix | None], Field(exclude=True, repr=False)] = None
    """With three arms or more: the main metric's levels again, by arm and slice."""
    short_name: Annotated[str | None, Field(exclude=True, repr=False)] = None
    """The experiment's name, while commands take it to mean this round."""
    new_slug: Annotated[str | None, Field(exclude=True, repr=False)] = None
    """The experiment's name, while no finding has it."""
    is_source_cited: Annotated[bool, Field(exclude=True, repr=False)] = False
    """A finding still cites a round that this one was derived from."""

    required: str | None = None
    """What `require` asked of every difference."""
    unmet: tuple[str, ...] = ()
    """Why that requirement does not hold: a sentence for each result that fails it."""

    @property
    def passed(self) -> bool:
        """Whether the command would exit with 0. It is true when nothing was required."""
        return not self.unmet

    def __bool__(self) -> bool:
        return self.passed

    def held_to(self, required: str | None, errors: str | None) -> Self:
        reasons = unmet(self.results, required, errors) if required else ()
        return self.model_copy(update={"required": required, "unmet": tuple(reasons)})

    def __getitem__(self, result_id: str) -> Result:
        return find_result(self.results, result_id)

    def having_read(self, reading: Sequence[InputReading], alerts: Sequence[str]) -> Self:
        said = {"alerts": (*alerts, *self.alerts), "notes": (*alerts, *self.notes)}
        return self.model_copy(update={"reading": tuple(reading), **said})

    @property
    def main_results(self) -> list[Result]:
        """The leading differences, or else the levels. Those that failed a claim come first."""
        leading = [result for result in self.results if result.is_leading] or self.results
        main = [result for result in leading if result.kind == "difference"] or leading
        return sorted(main, key=lambda result: result.held is not False)

    def __repr__(self) -> str:
        state = ["withdrawn"] if self.withdrawn else []
        if self.required:
            state.append("passed" if self.passed else "not passed")
        first, *others = map(repr, self.main_results)
        text = " ".join(["Outcome", *state, first])
        while others and len(text) + len(others[0]) < _ROOM_IN_PYTEST:
            text += f" {others.pop(0)}"
        text += f" and {len(others):,} more" if others else ""
        # The numbers do not show why, if the requirement failed although every claim held.
        is_unexplained = self.unmet and self.main_results[0].held is not False
        return f"<{text} {self.unmet[0]}>" if is_unexplained else f"<{text}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from benchledger.report.notebook import as_html

        return as_html(self)

    def to_polars(self) -> "pl.DataFrame":
        """A row for each result, with unrounded numbers. Null is unmeasured."""
        import polars as pl

        from benchledger.report.exhibit import COLUMNS, result_row

        rows = pl.DataFrame([*map(result_row, self.results)], schema=COLUMNS)
        return rows.with_columns(withdrawn=pl.lit(self.withdrawn is not None))

    def to_pandas(self) -> Any:
        """The same as a pandas data frame. It needs pandas, but not pyarrow."""
        columns = self.to_polars().iter_columns()
        return import_module("pandas").DataFrame({each.name: each.to_numpy() for each in columns})

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.model_dump(mode="json") | {"passed": self.passed}


_MOST_FLIPS = 100


def outcome_of(
    round_: Round, notes: Sequence[str] = (), analysis: Analysis | None = None
) -> Outcome:
    analysis = analysis or analyse(round_)
    headline = [r for r in analysis.results if r.flips and r.is_leading]
    flipped = {
        result.id: tuple(
            FlippedItem(**row)
            for gained in (True, False)
            for row in flips.filter(gained=gained).head(_MOST_FLIPS).iter_rows(named=True)
        )
        for result, flips in zip(headline, flipped_items(round_, headline), strict=True)
    }
    return Outcome(
        results=analysis.results,
        fingerprint=analysis.fingerprint,
        run_scores=analysis.run_scores,
        flipped=flipped,
        question=round_.experiment.question,
        notes=(*analysis.notes, *notes),
        ranking=tuple(entry for board in rankings(analysis.results) for entry in board.entries()),
        curves=tuple(curves(round_.experiment, analysis.results)),
        factors=tuple(factor_effects(round_, analysis.results)),
        matrix=preset_matrix(round_.experiment, analysis.results),
    )
