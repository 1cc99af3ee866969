"""Writes qualifiers, and marks hindsight: post hoc changes, pooling, and other analyses."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from benchledger.analysis.caveats import public, with_caveats
from benchledger.core import numbers
from benchledger.core.result import Caveat, Result, claim_name, plain_id
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import joined, some_of
from benchledger.plans.plan import Plan
from benchledger.stats import ALPHA


class OtherAnalysis(NamedTuple):
    """Another round that was made of the same answers."""

    round: str
    plan: Plan
    results: Sequence[Result]
    arms: Mapping[str, str]
    """For each of its arms, that arm's name in the round being analysed."""
    is_withdrawn: bool


def whole_qualifier(declared: str | None, result: Result, limits: str | None) -> str:
    """Join the declared qualifier, the weights of an average, and the limits that were found."""
    over = result.averaged_over
    return joined(" ", declared, over and numbers.average_qualifier(over, result.weights), limits)


def with_qualifier(result: Result) -> Result:
    """Write the qualifier of a stored round's result from its `wording` and its `weights`."""
    text = whole_qualifier(result.wording.qualifier, result, result.wording.limits)
    return result.replace(qualifier=text.strip() or None)


def with_hindsight(plan: Plan, result: Result) -> Result:
    caveats = list(_hindsight(plan, result))
    return _qualified(result, caveats, " ".join(each.message for each in caveats))


def post_hoc_label(result: Result) -> Caveat | None:
    """Find the caveat which says that the result's claim or analysis came after the data."""
    codes = ("post-hoc-claim", "post-hoc-analysis")
    return next((found for found in result.caveats if found.code in codes), None)


def with_other_analyses(
    results: Sequence[Result], others: Sequence[OtherAnalysis]
) -> Iterator[Result]:
    """List the other analyses on each result, so that nobody can quietly pick the best one."""
    indexed = [
        {plain_id(with_arms_renamed(r, other.arms)): r for r in reversed(other.results)}
        for other in others
    ]
    for result in results:
        theirs = [index.get(plain_id(result)) for index in indexed]
        told = [_told(result, *pair) for pair in zip(others, theirs, strict=True)]
        text = f"The same answers are also in {'; '.join(words for words, _ in told)}."
        fields = {"rounds": [other.round for other in others], "analyses": [f for _, f in told]}
        listed = public.note(RuleId.SIBLINGS, "other-analyses", text, **fields)
        verdicts = {other.verdict for other in theirs if other} - {result.verdict, None}
        named = " or ".join(sorted(map(str, verdicts)))
        dissent = f"Another analysis of these answers found it {named}." if verdicts else ""
        yield _qualified(result, [listed], dissent)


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


def _qualified(result: Result, caveats: Sequence[Caveat], qualifier: str) -> Result:
    whole = joined(" ", result.qualifier, qualifier)
    return with_caveats(result, *caveats, qualifier=whole or None)


def _told(ours: Result, other: OtherAnalysis, theirs: Result | None) -> tuple[str, object]:
    """Describe another analysis in words and as fields, with any verdict or value that differs."""
    verdict = value = written = None
    if theirs and theirs.verdict != ours.verdict:
        verdict = theirs.verdict or "sound"
    if theirs and numbers.value(theirs) != numbers.value(ours) and not other.is_withdrawn:
        value, written = theirs.value, numbers.value_with_interval(theirs)
    made, withdrawn = other.plan.made, other.is_withdrawn
    details = joined(", ", made, "withdrawn" if withdrawn else None, verdict, written)
    fields = {"made": made, "withdrawn": withdrawn, "verdict": verdict, "value": value}
    return f"{other.round} ({details})", fields | {"written": written}
