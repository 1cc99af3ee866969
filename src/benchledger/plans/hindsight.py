"""Works out which parts of an analysis were decided after the data were seen ("post hoc").

Every key whose role is analysis counts, so a new key needs no entry here. The only exceptions are
changes that are known to leave a result alone, such as adding a slice or a second metric.
"""

from collections.abc import Iterable, Sequence

from benchledger.plans.identity import identity
from benchledger.plans.plan import Plan
from benchledger.spec.experiment import Experiment
from benchledger.spec.roles import Role

MAIN_METRIC = "order of metrics"
OTHER_CLAIMS = "other claims"


def hindsight(plan: Plan, measured: Sequence[Plan]) -> dict[str, tuple[str, ...]]:
    """Return `post_hoc` and `committed_claims` for a derived plan.

    `measured` are the plans under which its answers were given, with the arms named as in `plan`.
    """
    late = set[str]()
    for original in measured:
        late |= set(original.post_hoc)  # A top-up keeps answers that were seen before its plan.
        late |= changed_analysis(original.declaration, plan.declaration)
        factors = plan.calibration.items()
        late |= {f"metrics.{m}" for m, own in factors if original.calibration.get(m) != own}
        then, now = identity(original), identity(plan)
        if any(then[role].get("errata") != now[role].get("errata") for role in Role):
            late.add("errata")
    kept = unaffected_claims(plan.declaration, late)
    late |= {f"claims.{name}" for name in plan.declaration.claims if name not in kept}
    committed = (name for name in kept if all(name in each.committed_claims for each in measured))
    return {"post_hoc": tuple(sorted(late)), "committed_claims": tuple(committed)}


def changed_analysis(then: Experiment, now: Experiment) -> set[str]:
    """Return the analysis keys that differ. A list that only gained members does not count.

    One claim is `claims.NAME` and one metric is `metrics.NAME`. The bare `claims` and `metrics`
    stand for changes that affect the other claims or metrics too.
    """
    old, new = then.keys_of(Role.ANALYSIS), now.keys_of(Role.ANALYSIS)
    old["baseline"], new["baseline"] = then.control, now.control
    changed = {
        key
        for key in (old | new).keys() - {"claims", "metrics"}
        if old.get(key) != new.get(key) and not _has_only_grown(old.get(key), new.get(key))
    }
    for part in ("claims", "metrics"):
        before, after = old.get(part, {}), new.get(part, {})
        changed |= {f"{part}.{name}" for name in after if before.get(name) != after[name]}
    # Holm's correction tests the primary claims together, so each affects the others.
    family = [then.claims[name] for name in then.primary_claims]
    if len(family) > 1 and any(claim not in now.claims.values() for claim in family):
        changed.add("claims" if len(now.primary_claims) < len(family) else OTHER_CLAIMS)
    # Dropping a metric, or changing a guard, takes away what it held against the other metrics.
    for name, metric in then.metrics.items():
        if name not in now.metrics or metric.guard not in (None, now.metrics[name].guard):
            changed.add("metrics")
    if next(iter(then.metrics)) != next(iter(now.metrics)):
        changed.add(MAIN_METRIC)
    return changed


def unaffected_claims(experiment: Experiment, changed: set[str]) -> tuple[str, ...]:
    return tuple(
        name
        for name, claim in experiment.claims.items()
        if f"claims.{name}" not in changed
        and not bearing_on(changed, claim.metric, is_claim=True, is_between=bool(claim.between))
    )


def bearing_on(
    changed: Iterable[str],
    metric: str,
    *,
    is_claim: bool,
    is_between: bool,
    has_contract: bool = False,
    is_ranked: bool = False,
    is_close_call: bool = False,
) -> list[str]:
    """Return those changed keys that can alter one result, apart from errata and its own claim.

    `is_close_call` is for a claim that might not have held had the other claims come out worse.
    """
    narrow = {"claims": is_claim, "contract": has_contract, MAIN_METRIC: is_ranked, "errata": False}
    narrow[OTHER_CLAIMS] = is_close_call
    # Between two slices, the other tags are what confounding is checked against.
    narrow |= dict.fromkeys(("slices", "tags", "axis"), is_between)
    return sorted(
        key for key in changed if key == f"metrics.{metric}" or narrow.get(key, "." not in key)
    )


def _has_only_grown(old: object, new: object) -> bool:
    members = old or []
    return isinstance(new, list) and isinstance(members, list) and all(m in new for m in members)
