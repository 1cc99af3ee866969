"""Defines the rules that check that every planned trial is accounted for."""

from benchledger.core import numbers
from benchledger.core.rule_ids import RuleId
from benchledger.gate.check import Remark, Remarks, block, notes, objections, passed
from benchledger.gate.rule import Case, CitedResult, Group

COUNTED = Group("Is everything counted?")


@COUNTED.rule(
    summary="Blocks when planned trials are missing or have no value, when unplanned items appear, "
    "or when a harness's own total disagrees with its rows.",
    why="If the items that failed drop out of the count, the score on the rest looks too good.",
    remedy="Write a row for every planned item. Where there is no score, give `status: error` or "
    "`skipped` and a reason. If a metric applies to only some items, give it a `where`.",
)
def denominator(case: Case) -> Remarks:
    for cited in case.evidence:
        counts = "; ".join(f"{arm}: {numbers.counts(n)}" for arm, n in cited.result.counts.items())
        for each in objections(cited.result, RuleId.DENOMINATOR):
            yield Remark(each.outcome, each.code, f"{each.message} {counts}.")
        yield passed(f"{counts}.")


@COUNTED.rule(
    summary="Blocks when more than `gate.max_errors` of an arm's trials errored, or when one arm "
    "errors significantly more often than the other. Warns when the grader failed, when the "
    "verdict depends on how errors are scored, and when a change depends on answers that were cut "
    "off or on times that include retries.",
    why="If one arm's calls fail, the comparison measures the failures and not the change.",
    remedy="Fix the cause, which `bench show` names, and run the whole round again.",
)
def errors(case: Case) -> Remarks:
    most = case.workspace.config.gate.max_errors
    for cited in case.evidence:
        yield from objections(cited.result, RuleId.ERRORS)
        for arm, counts in cited.result.counts.items():
            attempted = counts.planned - counts.skipped
            found = f"{counts.errored:,} of {numbers.counted(attempted, 'trial')} of {arm} errored"
            if attempted and (share := counts.errored / attempted) > most:
                limit = f"`gate.max_errors` allows {numbers.percent(most)}%"
                yield block("too-many-errors", f"{found} ({numbers.percent(share)}%), and {limit}.")
            elif attempted:
                yield passed(f"{found}.")


@COUNTED.caveat_rule(
    summary="Blocks when a skipped run or trial has no reason, or when a cited arm was skipped "
    "entirely. Warns when only one of an arm's runs was skipped, when one run skipped items that "
    "another attempted, and when all arms skipped over a tenth of the items.",
    why="An arm that was skipped in silence looks like an arm that lost.",
    remedy="Give each skipped row a `reason`, or print one to stderr before exiting with 77. Cite "
    "only arms that ran.",
)
def skips(cited: CitedResult) -> str:
    return notes(cited.result, RuleId.SKIPS) or "Nothing was skipped."


@COUNTED.rule(
    summary="Blocks when a cited value has no measured trials, or when the ledger has no such "
    "round or result. Warns when a metric is the same in every trial of every arm, and when an arm "
    "gives the same answer to nearly every item.",
    why="An arm that never ran, or a metric that is hard-coded to zero, still yields a number.",
    remedy="Make the benchmark report the metric for every arm, and run again.",
    waivable=False,
)
def unmeasured(case: Case) -> Remarks:
    for name, line, error in case.unresolved:
        remedy = f"{error.remedy} Correct `evidence.{name}`.".strip()
        yield block(error.code, f"{name}: {error.problems[0]}", remedy, line=line)
    if_constant = "Check that the benchmark really computes it. If it does, nothing is wrong."
    for cited in case.evidence:
        yield from objections(cited.result, RuleId.UNMEASURED, if_constant)
        if cited.result.value is not None:
            yield passed(f"{cited.result.id} rests on {numbers.sample(cited.result)}.")


@COUNTED.caveat_rule(
    summary="Blocks when a cited p95 has fewer than 72 samples, or a p99 fewer than 368.",
    why="The p95 of five runs is just the slowest of the five.",
    remedy="Measure more items (for a fixed workload, more trials), or summarise by `p50`.",
    waivable=False,
)
def tail_samples(cited: CitedResult) -> str | None:
    is_tail = cited.result.summary in ("p95", "p99") and cited.result.value is not None
    return f"{cited.result.id} has {numbers.sample(cited.result)}." if is_tail else None


@COUNTED.caveat_rule(
    summary="Blocks when a metric that is declared as a `guard` is past its limit, or was not "
    "measured, in a cited arm.",
    why="If every retrieval comes back empty, the score measures guessing and not retrieval.",
    remedy="Fix what broke the guard metric, and run again.",
)
def guard(cited: CitedResult) -> str | None:
    guards = [name for name, m in cited.stored.plan.declaration.metrics.items() if m.guard]
    return f"These guards are within their limits: {', '.join(guards)}." if guards else None
