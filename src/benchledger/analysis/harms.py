"""Finds an arm's unfavourable results, which must be disclosed with the arm's success."""

from collections.abc import Iterable, Sequence

from benchledger.analysis.ranking import is_headline
from benchledger.core.result import Result
from benchledger.plans.plan import Plan


def failed_guardrails(results: Sequence[Result], cited: Sequence[Result]) -> list[Result]:
    """List the failed guardrails of the arms whose success is cited. All of them must hold."""
    firsts = {r.arm for r in cited if is_headline(r) and r.rank and r.rank.worst == 1}
    others = _beside_successes(results, cited, firsts)
    return [result for result in others if result.expect == "no-worse" and not result.held]


def undeclared_harms(
    plan: Plan, results: Sequence[Result], cited: Sequence[Result]
) -> list[Result]:
    """List the successful arms' losses that no claim, margin, contract or guard allows."""
    experiment = plan.declaration
    limited = {line.metric for line in experiment.contract if not line.target}
    limited |= {name for name, metric in experiment.metrics.items() if metric.guard}
    return [
        result
        for result in _beside_successes(results, cited)
        if result.standing == "overall" and result.verdict == "regressed"
        if not (result.metric in limited or result.has_rival or _is_within_margin(result))
    ]


def is_drawback(result: Result, cited: Sequence[Result]) -> bool:
    """Tell whether `result` shows a loss or no change in an arm whose success is cited."""
    others = [other for other in cited if other.id != result.id]
    is_planned = result.standing == "overall" or result.expect == "no-worse"
    is_adverse = result.verdict in ("regressed", "inconclusive") and not result.held
    is_beside_success = bool(_beside_successes([result], others))
    return is_planned and is_adverse and not result.has_rival and is_beside_success


def _beside_successes(
    results: Sequence[Result], cited: Sequence[Result], ranked_first: Iterable[str] = ()
) -> list[Result]:
    kept = (r for r in cited if r.expect == "no-worse" and r.held)
    won = (r for r in cited if r.verdict in ("improved", "equivalent"))
    succeeded = {*ranked_first, *(result.arm for result in (*kept, *won))}
    ids = {result.id for result in cited}
    return [result for result in results if result.arm in succeeded and result.id not in ids]


def _is_within_margin(result: Result) -> bool:
    if result.margin is None or result.low is None or result.high is None:
        return False
    return max(-result.low, result.high) <= result.margin
