"""Corrects for testing many things at once, without letting the correction hide a harm.

The primary claims are one family for Holm's method, and the differences that nobody claimed are
another. Without claims, the main metric's differences are a family of their own, so that tracking
cost does not weaken the test of accuracy. Levels that are tested against chance are grouped in the
same way, apart from the differences.

A guardrail, which is a claim of `no-worse`, is not corrected: all of them must hold.
"""

from collections import defaultdict
from collections.abc import Sequence

from benchledger.analysis.conclusions import CHANGES, Conclusion
from benchledger.analysis.drafts import DraftResult
from benchledger.core import numbers
from benchledger.core.notices import caveat
from benchledger.core.rule_ids import RuleId
from benchledger.plans.plan import TopUp
from benchledger.stats import ALPHA
from benchledger.stats.holm import holm

_GUARDED: tuple[Conclusion, ...] = ("no-worse", "regressed")


def correct(drafts: Sequence[DraftResult], top_up: TopUp | None = None) -> None:
    """In a top-up, former arms stay in their families, and each addition of items is a test."""
    top_up = top_up or TopUp(rounds=())
    looks = top_up.additions + 1
    primary: list[DraftResult] = []
    guardrails: list[DraftResult] = []
    for draft in (draft for draft in drafts if draft.question.claim):
        (guardrails if draft.numbers.expect == "no-worse" else primary).append(draft)
    unclaimed: dict[tuple[bool, bool, bool], list[DraftResult]] = defaultdict(list)
    for draft in drafts:
        question = draft.question
        if question.standing == "overall" and draft.numbers.p is not None:
            is_main = question.metric == next(iter(draft.rows.estimator.experiment.metrics))
            # A column of unknown meaning must not cost a declared metric its verdict.
            is_undirected = draft.criteria.higher_is_better is None
            is_alone = is_main and not (primary or guardrails)
            unclaimed[question.is_level, is_alone, is_undirected].append(draft)
    families = [(primary, "claims", top_up.former_claims)] + [
        (family, "comparisons", top_up.former_arms * len({d.question.metric for d in family}))
        for family in unclaimed.values()
    ]
    for family, noun, former in families:
        tested = [_p_as_claimed(draft) for draft in family]
        ps = [1.0 if p is None else p for p in tested] + [1.0] * former
        for index, (draft, adjusted) in enumerate(zip(family, holm(ps), strict=False)):
            draft.p_adjusted = None if tested[index] is None else min(1.0, adjusted * looks)
            for conclusion in sorted(draft.supported):
                _test(draft, conclusion, ps, index, noun, known=adjusted, looks=looks)
    # A guardrail did not predict a gain, so one that shows it is a comparison like the others.
    ps = [
        1.0 if d.numbers.p is None else d.numbers.p
        for d in (*guardrails, *unclaimed[False, False, False])
    ]
    for index, (draft, adjusted) in enumerate(zip(guardrails, holm(ps), strict=False)):
        draft.p_adjusted = (p := _p_as_claimed(draft)) and min(1.0, p * looks)
        for conclusion in sorted(draft.supported.difference(_GUARDED)):
            _test(draft, conclusion, ps, index, "comparisons", known=adjusted, looks=looks)
        if p and "no-worse" in draft.supported:
            _test(draft, "no-worse", [p], 0, "claims", known=p, looks=looks)


def _p_as_claimed(draft: DraftResult) -> float | None:
    return draft.criteria.p_of(draft.numbers.expect, draft.measure)


def _test(
    draft: DraftResult,
    conclusion: Conclusion,
    ps: list[float],
    index: int,
    noun: str,
    *,
    known: float,
    looks: int,
) -> None:
    """Correct one conclusion. Its p replaces `ps[index]`, whose corrected value is `known`."""
    if len(ps) * looks == 1:
        return
    own = draft.criteria.p_of(conclusion, draft.measure) or 0.0
    p = known if own == ps[index] else holm([*ps[:index], own, *ps[index + 1 :]])[index]
    if (p := min(1.0, p * looks)) < ALPHA:
        return
    if looks > 1:
        noun = "tests, since items were added"
    if conclusion == "regressed" != draft.numbers.expect:
        draft.is_uncorrected = True
        metric, arm = draft.question.metric, draft.question.arm
        draft.caveats.append(uncorrected_harm(metric, arm, own, p, len(ps) * looks, noun))
        return
    draft.supported.remove(conclusion)
    if conclusion in (*CHANGES, "equivalent", draft.numbers.expect):
        draft.caveats.append(lost_to_correction(conclusion, own, p, len(ps) * looks, noun))


@caveat(RuleId.VERDICT, "warn", public=True)
def uncorrected_harm(
    metric: str, arm: str, p: float, p_adjusted: float, tests: int, of: str
) -> str:
    return (
        f"{metric} regressed in {arm}, uncorrected (p {numbers.p_value(p)}). "
        f"It could be chance as {_one_of(tests, of, p_adjusted)}."
    )


@caveat(RuleId.VERDICT, public=True)
def lost_to_correction(conclusion: str, p: float, p_adjusted: float, tests: int, of: str) -> str:
    alone = f"Alone it would be {conclusion} (p {numbers.p_value(p)})"
    return f"{alone}, but not as {_one_of(tests, of, p_adjusted)}."


def _one_of(tests: int, noun: str, p_adjusted: float) -> str:
    return f"one of {tests} {noun}: Holm's correction gives p {numbers.p_value(p_adjusted)}"
