"""Decides for `bench check` whether the working tree is worse than a revision."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from benchledger.analysis.estimators import estimator_for
from benchledger.analysis.estimators.sizing import Option
from benchledger.analysis.power import needs, parse_margin
from benchledger.core.errors import InputError, no_such
from benchledger.core.notices import WithNotes
from benchledger.core.record import Record
from benchledger.core.result import Result, plain_id, result_id
from benchledger.ledger.round import Round
from benchledger.spec.experiment import Experiment
from benchledger.spec.metric import Claim, require_losable
from benchledger.stats import ALPHA
from benchledger.stats.holm import holm

BEFORE, AFTER = "revision", "working-tree"
"""The arms of a check's results."""

Margins = float | str | Mapping[str, float | str] | Sequence[float | str]
"""One for every metric, or some by metric: as a mapping, or written `METRIC=MARGIN`."""

Answer = Literal["worse", "unclear", "no-worse", "no-margin"]
"""`no-margin`: no loss was shown, and without a margin none can be ruled out. It passes."""


class Checked(Record):
    answer: Answer
    result: Result
    would_settle: Option | None = None
    """For an unclear answer: the items or runs that would settle it, if any number would."""


class RevisionCheck(WithNotes):
    """The working tree against a revision."""

    experiment: str
    arm: str
    against: str
    commit: str
    runs: int
    """The number of runs of each side."""
    checks: tuple[Checked, ...]
    """Worst first."""

    @property
    def answer(self) -> Literal["worse", "unclear", "no-worse"]:
        answers = {checked.answer for checked in self.checks}
        if "worse" in answers:
            return "worse"
        return "no-worse" if "no-worse" in answers and "unclear" not in answers else "unclear"

    @property
    def passed(self) -> bool:
        return self.answer == "no-worse"

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints."""
        fields = self.model_dump(mode="json")
        results = [checked.pop("result") for checked in fields["checks"]]
        for checked, result in zip(fields["checks"], results, strict=True):
            checked["result"] = result["id"]
        return {"passed": self.passed, "answer": self.answer, **fields, "results": results}


def no_worse_claims(experiment: Experiment, arm: str, given: Margins | None) -> dict[str, Claim]:
    """Make a check's claims. A given margin comes first, then the claims', then the metric's."""
    metrics = [name for name, metric in experiment.metrics.items() if metric.direction]
    declared = [claim for claim in experiment.claims.values() if not claim.between]
    guarded = [(c.metric, c.where) for c in declared if c.expect in ("no-worse", "equivalent")]
    sources: list[tuple[str, dict[str, str], float | str | None]] = [
        (name, where, experiment.metrics[name].margin)
        for name, where in (*((name, {}) for name in metrics), *guarded)
    ]
    for claim in sorted(declared, key=lambda claim: claim.arm == arm):
        sources.append((claim.metric, claim.where, claim.margin))
    for name, margin in margins_by_metric(given, metrics).items():
        require_losable(name, experiment.metrics[name], margin)
        sources += [(name, where, margin) for of, where, _ in sources if of == name]
    claims = {
        result_id(metric, AFTER, BEFORE, where): Claim(
            metric=metric, arm=AFTER, expect="no-worse", margin=margin, where=where
        )
        for metric, where, margin in sources
        if margin
    }
    if not metrics:
        remedy = "Give one `better` in bench.yaml."
        raise InputError("No metric says which way is worse.", remedy, code="no-direction")
    if claims:
        return claims
    # Scores that repeat exactly need no margin. Run to find that out only if running is free.
    scores = [name for name in metrics if not estimator_for(experiment, name).scores_are_logs]
    if not (scores and is_free(experiment, arm)):
        raise InputError(
            "A check needs a margin: the largest loss that does not matter. Nothing was run.",
            f"Give `--margin 5%` of the revision's value, or `--margin {metrics[0]}=SIZE` in that "
            "metric's unit. The `margin` of a claim or a metric will do too.",
            code="no-margin",
        )
    return {
        result_id(name, AFTER, BEFORE): Claim(metric=name, arm=AFTER, expect="no-worse")
        for name in scores
    }


def is_free(experiment: Experiment, arm: str) -> bool:
    return experiment.model_of(arm) == "none" and not (experiment.budget or experiment.judge)


def is_free_timing(experiment: Experiment, arm: str) -> bool:
    """Tell whether the experiment measures speed or a workload, and more runs cost only time."""
    estimators = [estimator_for(experiment, name) for name in experiment.metrics]
    is_timed = any(each.scores_are_logs or not each.is_paired for each in estimators)
    is_priced = any(name in experiment.metrics for name in experiment.spending_metrics)
    return is_timed and is_free(experiment, arm) and not is_priced


def may_settle(checks: Sequence[Checked]) -> bool:
    """Tell whether more runs could decide the check, because only noisy ratios leave it open."""
    failing = [checked for checked in checks if checked.answer in ("worse", "unclear")]
    return bool(failing) and all(
        checked.answer == "unclear"
        and checked.result.scale == "relative"
        and checked.result.margin is not None
        and _may_have_interval(checked.result)
        and _is_sound(checked.result)
        for checked in failing
    )


def _may_have_interval(result: Result) -> bool:
    """Tell whether there is an interval, or may be one at a later stage, which is less strict."""
    return result.low is not None or any(c.code == "too-few-for-checks" for c in result.caveats)


def margins_by_metric(given: Margins | None, metrics: Sequence[str]) -> dict[str, float | str]:
    if isinstance(given, Mapping):
        given = [f"{name}={margin}" for name, margin in given.items()]
    written = [given] if isinstance(given, int | float | str) else given or []
    margins: dict[str, float | str] = {}
    parsed = (str(each).rpartition("=") for each in written)
    for name, _, text in sorted(parsed, key=lambda parts: parts[0]):
        if name and name not in metrics:
            raise no_such("metric", name, metrics)
        margins |= dict.fromkeys([name] if name else metrics, parse_margin(text, "margin"))
    return margins


def checks_of(round_: Round, results: Sequence[Result]) -> tuple[Checked, ...]:
    compared = [r for r in results if r.baseline and r.is_leading]
    # Without Holm's correction, unchanged code with many workloads would often have one that is
    # "worse". A result in which no item moved had no chance of that, so it does not count.
    moved = (r for r in compared if r.flips is None or r.flips.gained or r.flips.lost)
    tested = {result.id: result.p for result in moved if result.p is not None}
    corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
    answers = [_answer(result, corrected.get(result.id, 1.0)) for result in compared]
    # More data cannot rule out a real loss, so plan the data that would show it instead.
    unclear = [
        result.replace(margin=None) if _seems_worse(result) else result
        for result, answer in zip(compared, answers, strict=True)
        if answer == "unclear"
    ]
    options = {
        plain_id(need.result): _cheapest(need.options)
        for metric in dict.fromkeys(result.metric for result in unclear)
        for need in needs(round_, [r for r in unclear if r.metric == metric], metric, None)
    }
    checks = [
        Checked(answer=answer, result=result, would_settle=options.get(plain_id(result)))
        for result, answer in zip(compared, answers, strict=True)
    ]
    worst_first = ("worse", "unclear", "no-worse", "no-margin")
    return tuple(sorted(checks, key=lambda checked: worst_first.index(checked.answer)))


def _answer(result: Result, p: float) -> Answer:
    is_claimed, is_sound = result.expect is not None, _is_sound(result)
    is_shown = result.held or result.verdict == "improved" or _lost_nothing(result)
    if is_sound and is_claimed and is_shown:
        return "no-worse"
    if result.verdict == "regressed" and p < ALPHA and _seems_worse(result):
        return "worse"
    return "unclear" if is_claimed or not is_sound else "no-margin"


def _is_sound(result: Result) -> bool:
    return not any(caveat.severity == "block" for caveat in result.caveats)


def _seems_worse(result: Result) -> bool:
    """Tell whether the observed loss exceeds the margin, whatever the interval."""
    loss = (result.delta or 0) * (-1 if result.better == "higher" else 1)
    return loss > (result.margin or 0)


def _lost_nothing(result: Result) -> bool:
    """Tell whether the scores repeat exactly and fell on no item, which proves them no worse."""
    is_whole = all(counts.scored == counts.planned for counts in result.counts.values())
    is_exact = result.noise_floor_basis == "deterministic"
    return is_whole and is_exact and result.flips is not None and result.flips.lost == 0


def _cheapest(options: Sequence[Option]) -> Option | None:
    """Choose among the options that suffice. More runs are easier to get than more items."""
    enough = [option for option in options if option.count and option.count > option.now]
    return min(enough, key=lambda option: option.what == "items", default=None)
