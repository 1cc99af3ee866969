"""Corrects for testing many things at once, without letting the correction hide a harm.

The primary claims are one family for Holm's method, and the differences that nobody claimed are
another. Without claims, the main metric's differences are a family of their own, so that tracking
cost does not weaken the test of accuracy. Levels that are tested against chance are grouped in the
same way, apart from the differences.

A guardrail, which is a claim of `no-worse`, is not corrected: all of them must hold.
"""

from collections import defaultdict
from collections.abc import Sequence

from benchledger.analysis.caveats import public
from benchledger.analysis.conclusions import CHANGES, Conclusion
from benchledger.analysis.drafts import Draft
from benchledger.core import numbers
from benchledger.core.rule_ids import RuleId
from benchledger.plans.plan import TopUp
from benchledger.stats import ALPHA
from benchledger.stats.holm import holm

_Family = tuple[list[float], str, int]
"""A family's p-values, what its members are called, and how often it was looked at."""


def correct(drafts: Sequence[Draft], top_up: TopUp | None) -> None:
    """Correct each family. A top-up keeps former arms in, and counts each addition as a test."""
    top_up = top_up or TopUp(rounds=())
    looks = top_up.additions + 1
    primary = [draft for draft in drafts if draft.result.expect not in (None, "no-worse")]
    guardrails = [draft for draft in drafts if draft.result.expect == "no-worse"]
    unclaimed: dict[tuple[bool, bool, bool], list[Draft]] = defaultdict(list)
    for draft in drafts:
        if draft.question.standing == "overall" and draft.result.p is not None:
            is_alone = draft.is_main and not (primary or guardrails)
            # A column of unknown meaning must not cost a declared metric its verdict.
            unclaimed[draft.question.is_level, is_alone, not draft.metric.direction].append(draft)
    families = [(primary, "claims", top_up.former_claims)] + [
        (family, "comparisons", top_up.former_arms * len({d.question.metric for d in family}))
        for family in unclaimed.values()
    ]
    for family, noun, former in families:
        tested = [_p_as_claimed(draft) for draft in family]
        workloads = len({d.workload for d in family if not d.estimator.is_paired}) or 1
        ps = [1.0 if p is None else p for p in tested] + [1.0] * former * workloads
        for index, (draft, adjusted) in enumerate(zip(family, holm(ps), strict=False)):
            draft.record(p_adjusted=None if tested[index] is None else min(1.0, adjusted * looks))
            for conclusion in sorted(draft.supported):
                _test(draft, conclusion, (ps, noun, looks), index, adjusted)
    # A guardrail did not predict a gain, so one that shows it is a comparison like the others.
    others = (draft.result.p for draft in (*guardrails, *unclaimed[False, False, False]))
    ps = [1.0 if p is None else p for p in others]
    for index, (draft, adjusted) in enumerate(zip(guardrails, holm(ps), strict=False)):
        p = _p_as_claimed(draft)
        draft.record(p_adjusted=p and min(1.0, p * looks))
        for conclusion in sorted(draft.supported.difference(("no-worse", "regressed"))):
            _test(draft, conclusion, (ps, "comparisons", looks), index, adjusted)
        if p and "no-worse" in draft.supported:
            _test(draft, "no-worse", ([p], "claims", looks), 0, p)


def _p_as_claimed(draft: Draft) -> float | None:
    return draft.criteria.p_of(draft.result.expect, draft.measured)


def _test(draft: Draft, conclusion: Conclusion, family: _Family, index: int, known: float) -> None:
    """Test one conclusion as member `index` of a family. `known` is that member's adjusted p."""
    ps, noun, looks = family
    if (tests := len(ps) * looks) == 1:
        return
    own = draft.criteria.p_of(conclusion, draft.measured) or 0.0
    p = known if own == ps[index] else holm([*ps[:index], own, *ps[index + 1 :]])[index]
    if (p := min(1.0, p * looks)) < ALPHA:
        return
    noun = "tests, since items were added" if looks > 1 else noun
    alone, fields = f"(p {numbers.p_value(own)})", {"p": own, "p_adjusted": p, "tests": tests}
    among = f"one of {tests} {noun}: Holm's correction gives p {numbers.p_value(p)}"
    if conclusion == "regressed" != draft.result.expect:
        draft.record(uncorrected=True)
        metric, arm = draft.question.metric, draft.question.arm
        text = f"{metric} regressed in {arm}, uncorrected {alone}. It could be chance as {among}."
        draft.add(public.warn(RuleId.VERDICT, "uncorrected-harm", text, **fields))
        return
    draft.supported.remove(conclusion)
    if conclusion in (*CHANGES, "equivalent", draft.result.expect):
        text = f"Alone it would be {conclusion} {alone}, but not as {among}."
        draft.add(public.note(RuleId.VERDICT, "lost-to-correction", text, **fields))
