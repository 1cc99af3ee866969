"""Confirms results by running again, since one lucky run can look like a win.

Under the default order, a result that holds has its arm run again. If it still holds and whole
runs differ, both of its arms run once more. It counts only if it held at every step.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from benchledger.analysis.caveats import public, with_caveats
from benchledger.core.result import Result, Severity
from benchledger.core.rule_ids import RuleId
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import CONFIRMED_CLAIMS, PlannedRun
from benchledger.spec.experiment import Experiment

if TYPE_CHECKING:  # `bench status` imports this, and need not load polars.
    from benchledger.ledger.round import Round


def replayed(
    round_: "Round", results: Sequence[Result], analyse: Callable[["Round"], Sequence[Result]]
) -> tuple[Result, ...]:
    """Drop each conclusion that failed at any confirming step, and mark the unconfirmed wins."""
    plan, experiment = round_.plan, round_.experiment
    steps = [_until(round_, step) for step in sorted({run.step for run in plan.schedule})]
    last = len(steps) - 1

    @cache
    def results_after(step: int) -> dict[str, Result]:
        return {r.id: r for r in (results if step == last else analyse(steps[step]))}

    def judged(result: Result) -> Result:
        if result.rank:
            return _with_ranks_of(result, [results_after(n).get(result.id) for n in range(last)])
        if not (result.is_leading and result.kind == "difference"):
            return result
        is_retested = any(run.step and run.arm == result.arm for run in plan.schedule)
        if not (_is_win(result) or (is_retested and _is_main_change(experiment, result))):
            return result
        history = [(so_far, results_after(n).get(result.id)) for n, so_far in enumerate(steps)]
        for so_far, then in history[:-1]:
            result = _held_to(result, then, len(so_far.runs))
        if not _is_win(result) or experiment.arms[result.arm].role == "reference":
            return result
        is_central = bool(result.expect) or result.metric == next(iter(experiment.metrics))
        twice = next((then for so_far, then in history if _runs(so_far, result.arm) > 1), None)
        runs = _runs(round_, result.arm)
        if runs >= (3 if is_central and twice and twice.run_variance else 2):
            return result
        text = (
            "This result is unconfirmed, so a lucky run could explain it. "
            f"`bench run {plan.experiment} --top-up` buys the missing runs."
        )
        make = public.warn if is_central and runs < 2 else public.note
        return with_caveats(result, make(RuleId.VERDICT, "unconfirmed", text))

    return tuple(map(judged, results))


def to_confirm(plan: Plan, results: Sequence[Result]) -> set[str]:
    """Give the ids of the results that a round confirms before it is sealed, if they hold."""
    experiment, top_up = plan.declaration, plan.top_up
    if top_up and top_up.confirms_all:
        return unconfirmed_wins(results, "warn") or unconfirmed_wins(results, "note")
    return announced(experiment, results, top_up.new_arms if top_up else experiment.arms)


def announced(experiment: Experiment, results: Sequence[Result], arms: Collection[str]) -> set[str]:
    """Give the ids of the claims on `arms`, or without claims, of the leader's main metric."""
    own = [r for r in results if r.arm in arms and r.kind == "difference" and r.is_leading]
    if experiment.claims:
        return {result.id for result in own if result.expect}
    main = next(iter(experiment.metrics))
    own = [r for r in own if r.metric == main and r.arm in experiment.candidates]
    gains = {r.id: (r.delta or 0) * (-1 if r.better == "lower" else 1) for r in own}
    leader = max(own, key=lambda result: gains[result.id], default=None)
    return {result.id for result in own if leader and result.arm == leader.arm}


def unconfirmed_wins(results: Sequence[Result], *severities: Severity) -> set[str]:
    """Give the ids of the results that are marked as unconfirmed, with one of `severities`."""
    return {
        result.id
        for result in results
        if any(c.code == "unconfirmed" and c.severity in severities for c in result.caveats)
    }


def confirming_runs(plan: Plan, results: Sequence[Result], *, is_last: bool) -> list[PlannedRun]:
    """Plan more runs for the results that hold. The last step is only for runs that vary."""
    held = (r for r in results if _is_win(r) or _is_main_change(plan.declaration, r))
    unsure = (result for result in held if result.run_variance or not is_last)
    arms = dict.fromkeys(arm for r in unsure for arm in _arms_to_run(plan, r, is_last=is_last))
    step, planned = max(run.step for run in plan.schedule) + 1, len(plan.schedule)
    for arm in sorted(arms, key=lambda arm: arm == plan.declaration.control):
        plan = plan.with_confirming_run(arm, step)
    return list(plan.schedule[planned:])


def _arms_to_run(plan: Plan, result: Result, *, is_last: bool) -> list[str]:
    """List the arms to run again. A new sitting also needs the baseline, which may drift."""
    here = {run.arm for run in plan.schedule if run.source == plan.sitting}
    if result.arm in here and not is_last:
        return [result.arm]
    control = plan.declaration.control
    is_across_sittings = plan.top_up and not plan.shared_sittings(*result.arms)
    arms = [result.arm, control if is_across_sittings else result.arms[0]]
    return arms if control in here else [*arms, control]


def _until(round_: "Round", step: int) -> "Round":
    """Give the round with only the runs up to a confirming step, for a plain analysis."""
    plan = round_.plan.replace(confirms=False)
    runs = (run for run in round_.runs if plan.schedule[run.record.position - 1].step <= step)
    return replace(round_, plan=plan, runs=tuple(runs))


def _runs(round_: "Round", arm: str) -> int:
    return sum(run.record.status == "ok" for run in round_.runs_of(arm))


def _is_win(result: Result) -> bool:
    if result.expect:
        return bool(result.held) and result.expect in CONFIRMED_CLAIMS
    return result.verdict == "improved"


def _is_main_change(experiment: Experiment, result: Result) -> bool:
    """Tell whether there are no claims and the main metric changed, for better or worse."""
    is_main = not experiment.claims and result.metric == next(iter(experiment.metrics))
    return is_main and result.verdict in ("improved", "regressed")


def _with_ranks_of(level: Result, earlier: Sequence[Result | None]) -> Result:
    """Widen an arm's range of ranks to cover its range at each earlier step."""
    rank = level.rank
    assert rank is not None
    for then in earlier:
        best, worst = (then.rank.best, then.rank.worst) if then and then.rank else (1, rank.of)
        rank = rank.replace(best=min(rank.best, best), worst=min(max(rank.worst, worst), rank.of))
    return level.replace(rank=rank)


def _held_to(result: Result, then: Result | None, runs: int) -> Result:
    """Withdraw each conclusion of `result` that the earlier result, `then`, did not have."""
    taken_back: dict[str, object] = {}
    conclusion: str | None = None
    is_loss = result.verdict == "regressed" and result.expect in (None, "regressed")
    if (is_loss or result.verdict == "improved") and not (then and then.verdict == result.verdict):
        taken_back |= {"verdict": "inconclusive", "uncorrected": False}
        conclusion = result.verdict
    if result.held and not (then and then.held):
        taken_back["held"], conclusion = False, result.expect
    if conclusion is None:
        return result
    text = (
        f"All runs together would give {conclusion}, but the first {runs} did not, and a result "
        "must hold at every step of its confirmation."
    )
    said = public.note(RuleId.VERDICT, "failed-confirmation", text, runs=runs)
    return with_caveats(result, said, **taken_back)
