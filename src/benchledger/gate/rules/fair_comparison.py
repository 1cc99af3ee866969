"""The rules that ask: was it a fair comparison?"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from benchledger.core import numbers
from benchledger.core.numbers import counted
from benchledger.core.rule_ids import RuleId
from benchledger.gate.rule import (
    Case,
    CitedResult,
    Group,
    Remark,
    Remarks,
    Rule,
    from_caveats,
    notes,
    objections,
)
from benchledger.ledger.records import RunRecord


def _assure_still(cited: CitedResult) -> str:
    experiment = cited.stored.plan.declaration
    if experiment.state == "none":
        return "The plan declares that the system has no state."
    return f"Every reading of the state agrees{' within its arm' if experiment.has_setup else ''}."


STILL = Rule(
    id=RuleId.STILL,
    group=Group.FAIR,
    summary="Blocks when readings of the state differ (within an arm, where arms have a "
    "`setup`), or a `zero` key is not 0. Warns when the state was not probed, "
    "unless the plan says `state: none`.",
    why="A background job kept filling a memory store during a benchmark. The arm that "
    "ran later saw more, and run order was published as a gain.",
    remedy="If it moved, let the system drain, stop what writes to it, and run again. If that is"
    " unknown, declare a `state` probe (for imports, `--state FILE`), or `state: none`.",
    waivable=False,
    on_evidence=from_caveats(RuleId.STILL, _assure_still),
)


def _assure_order_control(cited: CitedResult) -> str | None:
    if cited.result.baseline is None:
        return None
    plan = cited.stored.plan
    if any(run.batched for run in plan.schedule):
        return "The arms took turns over ten batches of items."
    if isinstance(plan.declaration.order, str):
        return f"The arms ran {plan.declaration.order}."
    return f"The runs went {', '.join(run.arm for run in plan.schedule)}."


ORDER_CONTROL = Rule(
    id=RuleId.ORDER_CONTROL,
    group=Group.FAIR,
    summary="Blocks when the baseline did not run both before and after the arm, and the "
    "arms neither alternated nor ran together. Imported rounds warn. Levels are "
    "exempt.",
    why="With one run of each arm, whatever changes over time looks like an effect of "
    "the arm that ran last.",
    remedy="Run the baseline again after the other arms, which is the default `order`, or "
    "use `order: interleaved`.",
    on_evidence=from_caveats(RuleId.ORDER_CONTROL, _assure_order_control),
)


_AFTER_LESSER_DRIFT = (
    "The round stands, and its noise floor includes this drift. If it recurs, look for what "
    "changes between runs, or use `order: interleaved`."
)


def _check_drift(case: Case) -> Remarks:
    for cited in case.evidence:
        metric = cited.result.metric
        for remark in objections(cited, RuleId.DRIFT):
            if remark.outcome == "warn":
                yield replace(remark, remedy=_AFTER_LESSER_DRIFT)
            elif metric != next(iter(cited.stored.plan.declaration.metrics)):
                remedy = f"This spoils only the results on {metric}. Leave them out, or run again."
                yield replace(remark, remedy=remedy)
            else:
                yield remark
        if (z := cited.result.drift_z) is not None:
            steady = f"The baseline's {cited.result.metric} held steady (z {z:+.1f})."
            yield Remark("pass", notes(cited, RuleId.DRIFT) or steady)


DRIFT = Rule(
    id=RuleId.DRIFT,
    group=Group.FAIR,
    summary="Blocks when the baseline's items moved one way between its first and last run "
    "(z beyond 3), by enough to explain the result. Lesser drift warns, unless chance "
    "explains it among the round's metrics. A timing never blocks. It warns from 10%, unless it "
    "is a side metric with no claim and no change. The rule needs no probe; where the baseline "
    "ran once, `order-control` speaks instead.",
    why="A system that nobody thought to probe kept indexing during a benchmark, so each run "
    "scored higher than the one before it, whatever its arm.",
    remedy="Find what changed between the runs, withdraw the round, and run again once the"
    " system is at rest.",
    waivable=False,
    on_evidence=_check_drift,
)


def _assure_one_variable(cited: CitedResult) -> str:
    return "No run reports a different judge, item content, condition or unplanned model."


ONE_VARIABLE = Rule(
    id=RuleId.ONE_VARIABLE,
    group=Group.FAIR,
    summary="Blocks when the compared runs differ in judge, in an item's content or in any "
    "condition that their files record, such as a scorer's options, a limit or the machine; or "
    "in a model or a setting that the plan does not vary. Warns when an arm changes several "
    "params at once.",
    why="The same answers earned very different scores from two judges, and a tightened"
    " verifier made old scores incomparable.",
    remedy="Run every arm under one judge, instrument and time limit, and change one thing"
    " per arm. To compare models, give each arm its own `model`; to compare a condition, "
    "name it in each arm's `params`.",
    on_evidence=from_caveats(RuleId.ONE_VARIABLE, _assure_one_variable),
)


def _check_same_round(case: Case) -> Remarks:
    for cited in case.evidence:
        if cited.result.baseline is not None:
            yield from objections(cited, RuleId.SAME_ROUND)
            # A pool's differences are taken within each source.
            for _, runs in groupby(cited.stored.plan.schedule, lambda run: run.source):
                yield _gap(
                    cited, map(cited.stored.run_record, runs), case.workspace.config.gate.max_gap
                )


def _gap(cited: CitedResult, records: Iterable[RunRecord], most_hours: float) -> Remark:
    runs = [run for run in records if run.arm in cited.result.arms]
    is_import = cited.stored.plan.origin != "run"
    if not is_import and not any(run.resumed for run in runs):
        return Remark("pass", "The arms ran at about the same time.")
    starts = [moment for run in runs if (moment := run.started or run.finished)]
    ends = [moment for run in runs if (moment := run.finished or run.started)]
    if len(starts) < len(runs):
        remedy = "Make sure that the baseline is not an old one, or record with `bench run`."
        return Remark("warn", "The files do not say when each run took place.", remedy)
    hours = max(0.0, max(t.timestamp() for t in starts) - min(t.timestamp() for t in ends)) / 3600
    gap = f"The runs lie {numbers.plain(round(hours, 1))} hours apart"
    if hours <= most_hours:
        return Remark("pass", f"{gap}.")
    message = f"{gap}, and `gate.max_gap` allows {numbers.plain(most_hours)}."
    return Remark("block" if is_import else "warn", message)


SAME_ROUND = Rule(
    id=RuleId.SAME_ROUND,
    group=Group.FAIR,
    summary="Blocks when imported runs lie further apart than `gate.max_gap` hours, or come"
    " from different versions of the harness. Warns when their times are unknown, "
    "and when a round was resumed after such a gap. `bench compare` of two rounds always "
    "carries it, and cannot be published.",
    why="A baseline kept from an earlier week had sunk by several tasks when it was run"
    " again, because the harness had changed.",
    remedy="Run the baseline again beside the arm, with one version of the harness.",
    on_evidence=_check_same_round,
)


def _assure_fresh(cited: CitedResult) -> str:
    return "No trial is marked cached, no file counts twice, and no failure got extra attempts."


FRESH = Rule(
    id=RuleId.FRESH,
    group=Group.FAIR,
    summary="Blocks when trials are marked cached, one imported file was given as two runs,"
    " or only failed items were attempted again. Warns when two imported files have the same "
    "bytes, or two arms are identical on every value.",
    why="Rerunning only the failures lifts any score, and a cache that replays one "
    "answer makes every repeat agree.",
    remedy="Turn the cache off, and give every item the same number of attempts. Where arms"
    " are identical, check that the command uses its `params`.",
    on_evidence=from_caveats(RuleId.FRESH, _assure_fresh),
)


def _check_comparators(case: Case) -> Remarks:
    required = case.workspace.config.gate.require_arms
    for stored in case.rounds if required else ():
        ran = dict.fromkeys(run.arm for run in stored.run_records() if run.status == "ok")
        if absent := [arm for arm in required if arm not in ran]:
            found = f"{stored.id} ran {', '.join(ran) or 'no arm'}"
            yield Remark("block", f"{found}; `gate.require_arms` also needs {', '.join(absent)}.")
        else:
            yield Remark("pass", f"The required arms ran: {', '.join(required)}.")
    for cited in case.evidence:
        yield from objections(cited, RuleId.COMPARATORS)
        if cited.result.baseline:
            yield Remark("pass", f"The control, {cited.result.baseline}, is not a reference arm.")


COMPARATORS = Rule(
    id=RuleId.COMPARATORS,
    group=Group.FAIR,
    summary="Blocks when an arm listed in `gate.require_arms` did not run, or a `reference`"
    " arm is used as the control.",
    why="A tool looked fast beside an untuned rival, and a ceiling that nobody could "
    "deploy was read as the baseline.",
    remedy="Add the missing arm and run again, and compare with an arm that is not a reference.",
    on_evidence=_check_comparators,
)


def _check_no_pooling(case: Case) -> Remarks:
    stated = case.finding and case.finding.asymmetry
    for cited in (cited for cited in case.evidence if not cited.is_implied):
        for objection in objections(cited, RuleId.NO_POOLING):
            message = f"{cited.result.id}: {objection.message}"
            if stated:
                yield Remark("pass", f"{message} The finding states the asymmetry: {stated}")
            else:
                yield Remark(objection.outcome, message)
        if not stated and (tags := cited.stored.plan.declaration.never_pool):
            yield Remark("pass", f"{cited.result.id} keeps to one {' and one '.join(tags)}.")


NO_POOLING = Rule(
    id=RuleId.NO_POOLING,
    group=Group.FAIR,
    summary="Blocks when a result averages or compares across a tag listed in `never_pool`,"
    " unless the finding states the asymmetry. Warns when no trial has the tag.",
    why="Runs over a network and runs on a local disk were folded into one figure that "
    "described neither.",
    remedy="Cite one slice, such as `METRIC/ARM/BASELINE[TAG=VALUE]`, or say how the "
    "conditions differ under `asymmetry` in the finding.",
    on_evidence=_check_no_pooling,
)


def _assure_calibrated(cited: CitedResult) -> str | None:
    return notes(cited, RuleId.CALIBRATED) or None


CALIBRATED = Rule(
    id=RuleId.CALIBRATED,
    group=Group.FAIR,
    summary="Blocks when a metric marked `estimated` has no calibration factor for an arm. "
    "The factors are shown with the result, and replace the estimate where they "
    "change a sign or the order of the arms. Warns when they change only the "
    "verdict.",
    why="Tokens guessed from character counts were off by a different factor for each arm.",
    remedy="Measure a sample of each arm exactly, put the factors in a file, and name it "
    "under the metric's `calibration`.",
    on_evidence=from_caveats(RuleId.CALIBRATED, _assure_calibrated),
)


def _check_judge(case: Case) -> Remarks:
    for cited in case.evidence:
        yield from objections(cited, RuleId.JUDGE)
        found, audit = notes(cited, RuleId.JUDGE), cited.result.audit
        if audit is None:
            yield from [Remark("pass", found)] if found else []
            continue
        labels = counted(sum(arm.labels for arm in audit.arms.values()), "label")
        found = found or "They do not show that the judge moves it."
        if audit.uncorrected:
            found += f" They give no correction: {audit.uncorrected}."
        yield Remark("pass", f"{cited.result.id} was audited with {labels}. {found}")


JUDGE = Rule(
    id=RuleId.JUDGE,
    group=Group.FAIR,
    summary="Blocks when labels show that the judge moves the difference, and the verdict does not "
    "hold without that favour. Any labels count, also those of another round with the same judge "
    "and arms. Warns when only one arm has labels, or the judge has changed since and has no "
    "audit. A wide corrected interval alone blocks nothing, and nor does the lack of an audit.",
    why="A judge passed more wrong answers of the wordier arm, and its taste was published as a "
    "gain.",
    remedy="Improve the judge and `bench regrade`: the labels carry over. If the difference "
    "may still hold, label a random sample of this round, or a larger one: `bench audit sample`.",
    on_evidence=_check_judge,
)


RULES = (
    STILL,
    ORDER_CONTROL,
    DRIFT,
    ONE_VARIABLE,
    SAME_ROUND,
    FRESH,
    COMPARATORS,
    NO_POOLING,
    CALIBRATED,
    JUDGE,
)
