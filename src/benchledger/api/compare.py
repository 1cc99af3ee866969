"""Compares result files or recorded rounds. It needs no project."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from benchledger.importer.draft import compared_round
from benchledger.importer.requirement import require_fitting_margin, require_sound_declaration
from benchledger.reading.inputs import named_inputs
from benchledger.reading.options import Options
from benchledger.report.outcome import Outcome, outcome_of

Names = str | Sequence[str]
Range = tuple[float, float]


def compare(
    *inputs: object,
    rows: str | None = None,
    query: str | None = None,
    item: Names = (),
    repeat: Names = (),
    pass_: Names | Mapping[str, Names] = (),
    metric: Names | Mapping[str, str] = (),
    positive: str | int | Mapping[str, str | int] | None = None,
    chance: float | Mapping[str, float] | None = None,
    cluster: str | None = None,
    slice: Names = (),
    average_over: str | None = None,
    axis: str | None = None,
    arm: str | None = None,
    baseline: str | None = None,
    lower_is_better: bool | Names = False,
    higher_is_better: bool | Names = False,
    range: Range | Mapping[str, Range | None] | None = None,
    margin: float | str | Mapping[str, float | str] | None = None,
    errors: Literal["fail", "exclude"] | None = None,
    empty: Literal["fail"] | None = None,
    scale: Mapping[str, float] | None = None,
    unit: Literal["item", "trial"] | None = None,
    require: Literal["improved", "no-worse"] | None = None,
    model: str | Mapping[str, str] | None = None,
    vary: Names = (),
) -> Outcome:
    """Compare the results of two or more arms. The options are those of `bench compare`.

    An input is a path, `"ARM=PATH"`, a polars or pandas data frame, a list of dicts, or a list or
    Series of scores. To name its arm, give a pair `(arm, input)` or a mapping of arms to inputs.
    Give the inputs in the order in which they ran. The first arm is the baseline. An input can
    also be a recorded round, such as `"qa@main"`. `pass_` is `--pass`, and `metric` may map names
    to formulas.

    With `require`, the outcome is false unless it `passed`, so you can write
    `assert compare(old, new, require="improved")`.
    """
    options = Options.of(**{name: value for name, value in locals().items() if name != "inputs"})
    named = list(named_inputs(inputs))
    may_be_rounds = any(isinstance(what, Path) and not what.is_file() for _, what in named)
    if (outcome := _of_rounds(named, options) if may_be_rounds else None) is None:
        round_, draft = compared_round(inputs, options)
        outcome = outcome_of(round_, draft.notes).having_read(draft.reading, draft.alerts)
    require_fitting_margin(outcome.results, options.margin)
    require_sound_declaration(outcome.results)
    return outcome.held_to(options.require, options.errors)


def _of_rounds(named: Sequence[tuple[str | None, object]], options: Options) -> Outcome | None:
    """Compare recorded rounds, or return None if no input is one."""
    from tempfile import TemporaryDirectory

    from benchledger.history.across_rounds import compare_rounds
    from benchledger.history.round_inputs import RoundInputs

    with TemporaryDirectory() as scratch:
        found = RoundInputs(Path(scratch))
        if not (sides := found.sides(named)):
            return None
        round_, notes, analysis = compare_rounds(found.ledger, sides, options)
        outcome = outcome_of(round_, [*found.notes, *notes], analysis)
        rounds = tuple(dict.fromkeys(side.stored.id for side in sides))
        return outcome.having_read((), found.alerts).replace(compared=rounds)
