"""Writes qualifiers, and marks the results that were pooled or changed post hoc."""

from collections.abc import Iterator, Mapping

from benchledger.analysis.caveats import public, with_caveats
from benchledger.core import phrases
from benchledger.core.result import Caveat, Result, claim_name
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import joined, some_of
from benchledger.plans.plan import Plan
from benchledger.stats import ALPHA


def whole_qualifier(declared: str | None, result: Result, limits: str | None) -> str:
    """Join the declared qualifier, the weights of an average, and the limits that were found."""
    over = result.averaged_over
    return joined(" ", declared, over and phrases.average_qualifier(over, result.weights), limits)


def with_qualifier(result: Result) -> Result:
    """Write the qualifier of a stored round's result from its `wording` and its `weights`."""
    text = whole_qualifier(result.wording.qualifier, result, result.wording.limits)
    return result.replace(qualifier=text.strip() or None)


def with_hindsight(plan: Plan, result: Result) -> Result:
    caveats = list(_hindsight(plan, result))
    qualifier = joined(" ", result.qualifier, *(each.message for each in caveats))
    return with_caveats(result, *caveats, qualifier=qualifier or None)


def post_hoc_label(result: Result) -> Caveat | None:
    """Find the caveat which says that the result's claim or analysis came after the data."""
    codes = ("post-hoc-claim", "post-hoc-analysis")
    return next((found for found in result.caveats if found.code in codes), None)


def with_arms_renamed(result: Result, names: Mapping[str, str]) -> Result:
    """Rename a result's arms, to find its counterpart in another round. The `id` is kept."""
    arms = {"arm": result.arm, "baseline": result.baseline}
    return result.replace(**{key: names.get(arm or "", arm) for key, arm in arms.items()})


def _hindsight(plan: Plan, result: Result) -> Iterator[Caveat]:
    from benchledger.plans.hindsight import bearing_on  # It loads git, which `compare` need not.

    if not plan.top_up and (sources := max(run.source for run in plan.schedule)):
        text = f"Pooled from {sources + 1} rounds."
        yield public.note(RuleId.SIBLINGS, "pooled", text, sources=sources + 1)
    is_claim = result.standing == "claim"
    worst_p = (result.p_adjusted or 0) * len(plan.declaration.primary_claims)
    if keys := bearing_on(
        plan.post_hoc,
        result.metric,
        is_claim=is_claim,
        is_between=bool(result.between),
        has_contract=bool(result.thresholds),
        is_ranked=result.rank is not None,
        is_close_call=bool(is_claim and result.held and worst_p >= ALPHA),
    ):
        text = f"The analysis was changed post hoc ({some_of(keys)})."
        yield public.note(RuleId.PREREGISTERED, "post-hoc-analysis", text, keys=keys)
    elif is_claim and f"claims.{claim_name(result)}" in plan.post_hoc:
        text = "The claim was made or changed post hoc."
        yield public.note(RuleId.PREREGISTERED, "post-hoc-claim", text)
    if "errata" in plan.post_hoc:
        text = "With errata that were written post hoc."
        yield public.note(RuleId.PREREGISTERED, "post-hoc-errata", text)
