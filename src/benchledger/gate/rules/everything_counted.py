"""The rules that ask: is everything counted?"""

from dataclasses import replace

from benchledger.core import numbers
from benchledger.core.errors import InputError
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


def _check_denominator(case: Case) -> Remarks:
    for cited in case.evidence:
        tallies = (f"{arm}: {numbers.counts(n)}" for arm, n in cited.result.counts.items())
        counts = f"{'; '.join(tallies)}."
        found = list(objections(cited, RuleId.DENOMINATOR))
        for outcome in dict.fromkeys(remark.outcome for remark in found):
            causes = " ".join(remark.message for remark in found if remark.outcome == outcome)
            yield Remark(outcome, f"{causes} {counts}")
        yield Remark("pass", counts)


DENOMINATOR = Rule(
    id=RuleId.DENOMINATOR,
    group=Group.COUNTED,
    summary="Blocks when planned trials are missing or have no value, unplanned items "
    "appear, or a harness's own total disagrees with its rows.",
    why="Recall was perfect over the questions that did not abort, and a pass rate rose"
    " when the errors dropped out of it.",
    remedy="Write a row for every planned item, with `status: error` or `skipped` and a "
    "reason where there is no score. Give a metric that applies to some items only "
    "a `where`.",
    on_evidence=_check_denominator,
)


def _check_errors(case: Case) -> Remarks:
    most = case.workspace.config.gate.max_errors
    for cited in case.evidence:
        yield from objections(cited, RuleId.ERRORS)
        for arm, counts in cited.result.counts.items():
            attempted = counts.planned - counts.skipped
            errored = (
                f"{counts.errored:,} of {numbers.counted(attempted, 'trial')} of {arm} errored"
            )
            if attempted and (share := counts.errored / attempted) > most:
                limit = f"`gate.max_errors` allows {numbers.percent(most)}%"
                message = f"{errored} ({numbers.percent(share)}%), and {limit}."
                yield Remark("block", message)
            elif attempted:
                yield Remark("pass", f"{errored}.")


ERRORS = Rule(
    id=RuleId.ERRORS,
    group=Group.COUNTED,
    summary="Blocks when more than `gate.max_errors` of an arm's trials errored, or one arm"
    " errors significantly more than the other. Warns when the verdict would not "
    "survive the errors being scored least favourably, when the grader failed, and when a "
    "change depends on answers that were cut off or on times that include retries.",
    why="Only the treatment arm hit server errors; elsewhere every call was refused for"
    " lack of credit, and the arms were still given scores.",
    remedy="Fix the cause, which `bench show` names, and run the whole round again.",
    on_evidence=_check_errors,
)


def _assure_skips(cited: CitedResult) -> str:
    return notes(cited, RuleId.SKIPS) or "Nothing was skipped."


SKIPS = Rule(
    id=RuleId.SKIPS,
    group=Group.COUNTED,
    summary="Blocks when a skipped run or trial has no reason, or a cited arm was skipped "
    "altogether. Warns when only one of an arm's runs was skipped, one run "
    "skipped items that another attempted, or all arms skipped over a tenth of the items.",
    why="A comparator that was silently skipped reads as one that lost.",
    remedy="Give each skipped row a `reason`, print one to stderr before exit 77, and cite"
    " only arms that ran.",
    on_evidence=from_caveats(RuleId.SKIPS, _assure_skips),
)


_IF_CONSTANT = (
    "See that the benchmark really computes it. If it counts something that never happened, "
    "nothing is wrong; an arm that is known to move it would show that."
)


def _check_unmeasured(case: Case) -> Remarks:
    for name, citation, error in case.unresolved:
        if isinstance(error, InputError):
            remedy = f"{error.remedy} Correct `evidence.{name}`.".strip()
            yield Remark("block", f"{name}: {error.problems[0]}", remedy, line=citation.line)
    for cited in case.evidence:
        for remark in objections(cited, RuleId.UNMEASURED):
            yield replace(remark, remedy=_IF_CONSTANT) if remark.outcome == "warn" else remark
        if cited.result.value is not None:
            yield Remark("pass", f"{cited.result.id} rests on {numbers.sample(cited.result)}.")


UNMEASURED = Rule(
    id=RuleId.UNMEASURED,
    group=Group.COUNTED,
    summary="Blocks when a cited value has no measured trials, or the ledger has no such "
    "round or result. Warns when a metric is the same in every trial of every arm, or an arm "
    "gives the same answer to nearly every item.",
    why="A large gain was reported over an arm that had never run, and a metric turned "
    "out to be hard-coded to zero.",
    remedy="Make the benchmark report the metric for every arm, and run again.",
    waivable=False,
    on_evidence=_check_unmeasured,
)


def _assure_tail_samples(cited: CitedResult) -> str | None:
    result = cited.result
    if result.summary not in ("p95", "p99") or result.value is None:
        return None
    return f"The {result.summary} of {result.metric} has {numbers.sample(result)}."


TAIL_SAMPLES = Rule(
    id=RuleId.TAIL_SAMPLES,
    group=Group.COUNTED,
    summary="Blocks when a cited p95 has fewer than 72 samples, or a p99 fewer than 368.",
    why="The p95 of five runs is only their slowest.",
    remedy="Measure more items (for a fixed workload, more trials), or summarise by `p50`.",
    waivable=False,
    on_evidence=from_caveats(RuleId.TAIL_SAMPLES, _assure_tail_samples),
)


def _assure_guard(cited: CitedResult) -> str | None:
    metrics = cited.stored.plan.declaration.metrics
    guards = [name for name, metric in metrics.items() if metric.guard]
    return f"Within limits: {', '.join(guards)}." if guards else None


GUARD = Rule(
    id=RuleId.GUARD,
    group=Group.COUNTED,
    summary="Blocks when a metric declared as a `guard` is past its limit, or unmeasured, "
    "in a cited arm.",
    why="Every retrieval came back empty, and the model's guesses were read as the "
    "quality of its memory.",
    remedy="Fix what broke the guard metric, and run again.",
    on_evidence=from_caveats(RuleId.GUARD, _assure_guard),
)


RULES = (DENOMINATOR, ERRORS, SKIPS, UNMEASURED, TAIL_SAMPLES, GUARD)
