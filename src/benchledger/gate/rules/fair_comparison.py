"""Defines the rules that check that the arms were measured under the same conditions."""

from itertools import groupby

from benchledger.core import numbers
from benchledger.core.rule_ids import RuleId
from benchledger.gate.check import Remark, Remarks, block, notes, objections, passed, warning
from benchledger.gate.rule import Case, CitedResult, Group
from benchledger.ledger.records import RunRecord

FAIR = Group("Was it a fair comparison?")


@FAIR.caveat_rule(
    summary="Blocks when readings of the system's state differ, or a `zero` key is not 0. Where "
    "arms have a `setup`, readings are compared within each arm. Warns when the state was not "
    "probed, unless the plan says `state: none`.",
    why="If a background job keeps filling a store, the arm that runs later finds more in it, and "
    "the order of the runs looks like a gain.",
    remedy="If the state changed, stop what writes to the system, let it settle, and run again. "
    "If the state is unknown, declare a `state` probe (for an import, `--state FILE`), or "
    "`state: none`.",
    waivable=False,
)
def still(cited: CitedResult) -> str:
    is_stateless = cited.stored.plan.declaration.state == "none"
    return "The plan declares no state." if is_stateless else "The state did not move."


@FAIR.caveat_rule(
    summary="Blocks when the baseline did not run both before and after the other arm, and the "
    "arms neither alternated nor ran together. An imported round only warns. The rule does not "
    "apply to one arm's own score.",
    why="With one run of each arm, whatever changes over time looks like an effect of the arm that "
    "ran last.",
    remedy="Run the baseline again after the other arms, which is the default `order`, or use "
    "`order: interleaved`.",
)
def order_control(cited: CitedResult) -> str | None:
    how = "The arms alternated or ran together, or the baseline ran before and after the other arm."
    return how if cited.result.baseline else None


@FAIR.rule(
    summary="Blocks when the baseline's scores moved one way between its first and last run (z "
    "beyond 3), by enough to explain the result. Smaller drift warns, unless chance would explain "
    "it given the number of metrics. A timing never blocks: it warns from 10%, unless it is a side "
    "metric with no claim and no change. The rule needs no probe, but does need two baseline runs.",
    why="If a system keeps indexing during a benchmark, each run scores higher than the last, "
    "whatever its arm.",
    remedy="Find what changed between the runs, withdraw the round, and run again once the system "
    "is at rest. If only a side metric drifted, you can instead leave its results out.",
    waivable=False,
)
def drift(case: Case) -> Remarks:
    if_small = "The noise floor includes this drift. If it recurs, use `order: interleaved`."
    for result in (cited.result for cited in case.evidence):
        yield from objections(result, RuleId.DRIFT, if_small)
        if result.drift_z is not None:
            steady = f"The baseline's {result.metric} held steady (z {result.drift_z:+.1f})."
            yield passed(notes(result, RuleId.DRIFT) or steady)


@FAIR.caveat_rule(
    summary="Blocks when the compared runs differ in their judge, in an item's content, in a "
    "condition that their files record (such as a limit or the machine), or in a model or setting "
    "that the plan does not vary. Warns when an arm changes several params at once.",
    why="Two judges can give the same answers very different scores, so a second difference "
    "between the arms may be the real cause of a result.",
    remedy="Run every arm under one judge, instrument and time limit, and change one thing in each "
    "arm. To compare models, give each arm its own `model`. To compare a condition, name it in "
    "each arm's `params`.",
)
def one_variable(cited: CitedResult) -> str:
    return "No run reports a different judge, item content, condition or unplanned model."


@FAIR.rule(
    summary="Blocks when imported runs are more than `gate.max_gap` hours apart, or come from "
    "different versions of the harness. Warns when their times are unknown, and when a round was "
    "resumed after such a gap. For this reason, a `bench compare` of two rounds cannot be "
    "published.",
    why="A baseline from an earlier week may score differently today, if the harness has changed.",
    remedy="Run the baseline again beside the other arm, with one version of the harness.",
)
def same_round(case: Case) -> Remarks:
    for cited in (cited for cited in case.evidence if cited.result.baseline is not None):
        yield from objections(cited.result, RuleId.SAME_ROUND)
        stored, most_hours = cited.stored, case.workspace.config.gate.max_gap
        # A pool's differences are taken within each of its sources.
        for _, planned in groupby(stored.plan.schedule, lambda run: run.source):
            runs = [stored.run_record(run) for run in planned if run.arm in cited.result.arms]
            yield _gap(runs, most_hours, is_import=stored.plan.origin != "run")


def _gap(runs: list[RunRecord], most_hours: float, *, is_import: bool) -> Remark:
    if not is_import and not any(run.resumed for run in runs):
        return passed("The arms ran at about the same time.")
    starts = [moment.timestamp() for run in runs if (moment := run.started or run.finished)]
    ends = [moment.timestamp() for run in runs if (moment := run.finished or run.started)]
    if len(starts) < len(runs):
        remedy = "Make sure that the baseline is not an old one, or record with `bench run`."
        return warning("times-unknown", "The files do not say when each run took place.", remedy)
    hours = max(0.0, max(starts) - min(ends)) / 3600
    apart, most = numbers.plain(round(hours, 1)), numbers.plain(most_hours)
    message = f"The runs are {apart} hours apart, and `gate.max_gap` allows {most}."
    objection = block if is_import else warning
    return passed(message) if hours <= most_hours else objection("runs-far-apart", message)


@FAIR.caveat_rule(
    summary="Blocks when trials are marked as cached, when one imported file was given as two "
    "runs, or when only failed items were attempted again. Warns when two imported files have the "
    "same bytes, and when two arms are identical in every value.",
    why="Rerunning only the failures lifts any score, and a cache that replays one answer makes "
    "every repeat agree.",
    remedy="Turn the cache off, and give every item the same number of attempts. If arms are "
    "identical, check that the command uses its `params`.",
)
def fresh(cited: CitedResult) -> str:
    return "No trial is marked cached, no file counts twice, and no failure got extra attempts."


@FAIR.rule(
    summary="Blocks when an arm that `gate.require_arms` lists did not run, or when a `reference` "
    "arm is used as the baseline of a comparison.",
    why="A tool looks fast if its strongest rival is left out, and a reference that nobody could "
    "deploy is no baseline.",
    remedy="Add the missing arm and run again, and compare with an arm that is not a reference.",
)
def comparators(case: Case) -> Remarks:
    required = case.workspace.config.gate.require_arms
    for stored in case.rounds if required else ():
        ran = {run.arm for run in stored.run_records() if run.status == "ok"}
        if name := case.workspace.declared_name(stored):
            renames = case.workspace.config.experiments[name].renames_since(stored.plan.declaration)
            ran |= {today for former, today in renames.items() if former in ran}
        if absent := ", ".join(arm for arm in required if arm not in ran):
            yield block("required-arm-absent", f"{stored.id} did not run the required {absent}.")
        yield passed(f"The required arms ran: {', '.join(required)}.")
    for cited in case.evidence:
        yield from objections(cited.result, RuleId.COMPARATORS)
        if cited.result.baseline:
            yield passed(f"The baseline, {cited.result.baseline}, is not a reference arm.")


@FAIR.rule(
    summary="Blocks when a result averages or compares across a tag that `never_pool` lists, "
    "unless the finding explains that under `asymmetry`. Warns when no trial has the tag.",
    why="An average of runs over a network and runs on a local disk describes neither.",
    remedy="Cite one slice, such as `METRIC/ARM/BASELINE[TAG=VALUE]`, or say how the conditions "
    "differ under `asymmetry` in the finding.",
)
def no_pooling(case: Case) -> Remarks:
    asymmetry = case.finding and case.finding.asymmetry
    for cited in case.stated():
        for each in objections(cited.result, RuleId.NO_POOLING):
            objection = Remark(each.outcome, each.code, f"{cited.result.id}: {each.message}")
            yield passed(f"The asymmetry is stated: {asymmetry}") if asymmetry else objection
        if not asymmetry and (tags := cited.stored.plan.declaration.never_pool):
            yield passed(f"{cited.result.id} keeps to one {' and one '.join(tags)}.")


@FAIR.caveat_rule(
    summary="Blocks when a metric that is marked `estimated` has no calibration factor for an arm. "
    "The factors are shown with the result. If they change a sign or the order of the arms, the "
    "calibrated value replaces the estimate. Warns when they change only the verdict.",
    why="Token counts that are guessed from characters are off by a different factor in each arm.",
    remedy="Measure a sample of each arm exactly, put the factors in a file, and name that file "
    "under the metric's `calibration`.",
)
def calibrated(cited: CitedResult) -> str:
    return notes(cited.result, RuleId.CALIBRATED)


@FAIR.caveat_rule(
    summary="Blocks when trusted labels show that the judge favours one arm, and the verdict does "
    "not hold without that bias. Labels of another round with the same judge and arms count too. "
    "Warns when only one arm has labels, and when the judge has changed and the new one has no "
    "audit. Neither a wide corrected interval nor the lack of an audit blocks.",
    why="A judge that passes more of the wordier arm's wrong answers makes that arm look better.",
    remedy="Improve the judge and run `bench regrade`. The labels carry over. If the difference "
    "may still hold, label a larger random sample of this round: `bench audit sample`.",
)
def judge(cited: CitedResult) -> str:
    audit = cited.result.audit
    labels = audit and numbers.counted(sum(arm.labels for arm in audit.arms.values()), "label")
    quiet = f"An audit with {labels} does not show that the judge moves {cited.result.id}."
    return notes(cited.result, RuleId.JUDGE) or (quiet if audit else "")
