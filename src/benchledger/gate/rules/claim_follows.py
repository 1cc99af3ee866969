"""The rules that ask: does the claim follow?"""

from contextlib import suppress
from dataclasses import replace

from benchledger.analysis.conclusions import is_inside_floor
from benchledger.analysis.derivations import post_hoc_label, with_arms_renamed
from benchledger.analysis.harms import failed_guardrails, undeclared_harms
from benchledger.analysis.stored import analysis_of
from benchledger.core import numbers
from benchledger.core.errors import BenchError, InputError
from benchledger.core.numbers import counted
from benchledger.core.result import claim_name
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.documents.bindings import bindings_in, unqualified
from benchledger.documents.library import Cited, cites
from benchledger.documents.markers import marker_for, read_listed
from benchledger.gate.rule import (
    Case,
    CitedResult,
    GatePass,
    Group,
    Remark,
    Remarks,
    Rule,
    from_caveats,
    notes,
    objections,
)
from benchledger.history.looks import looks_at, looks_by_dataset, reasons_past
from benchledger.history.loosening import covering_decision, loosenings
from benchledger.history.siblings import Dissent, dissents, siblings_of
from benchledger.history.thresholds import requirements_of
from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import StoredRound
from benchledger.spec.roles import Role

_NO_VALUE = (RuleId.UNMEASURED, RuleId.TAIL_SAMPLES)
"""These rules already block a result that has no value, and give the remedy that helps."""


_SETTLE_IT = "To settle it, declare a claim on that metric and run again."


def _check_noise_floor(case: Case) -> Remarks:
    for cited in case.evidence:
        result = cited.result
        stated = f"{result.id} is {numbers.value(result)}"
        if cited.ranking and not cited.is_implied:
            continue  # Its differences from the baseline have the floors.
        if result.value is None and any(
            c.rule in _NO_VALUE and c.severity == "block" for c in result.caveats
        ):
            continue
        if result.noise_floor is None:
            yield _unmeasured(case, cited)
        elif cited.says in ("improved", "regressed") and is_inside_floor(result):
            message = f"{stated}, inside the noise floor of {numbers.floor(result)}."
            remedy = "Publish it as inconclusive. `bench power` says what would resolve it."
            if result.verdict == "invalid":
                remedy = "Remove what spoiled the round, and run it again."
            yield Remark("block", message, remedy, line=cited.line)
        else:
            yield Remark("pass", f"{stated}, with a noise floor of {numbers.floor(result)}.")


def _unmeasured(case: Case, cited: CitedResult) -> Remark:
    result = cited.result
    message = f"The noise floor of {result.id} is unmeasured."
    if result.kind == "difference":
        if cited.stored.plan.declaration.control in result.arms:
            return Remark("block", message, line=cited.line)
        remedy = (
            f"The baseline's runs say nothing of other arms. Name {' or '.join(result.arms)} "
            "twice in `order`, or use `order: interleaved`."
        )
        return Remark("block", message, remedy, line=cited.line)
    remedy = f"Run {result.arm} twice or with `repeats`, or waive this rule in the finding."
    # A contract compares the observed value, so by itself it can lean on the baseline's reruns.
    is_contract = case.finding is None and any(
        other.metric == result.metric and other.arm == result.arm and other.noise_floor is not None
        for other in analysis_of(case.workspace, cited.stored).results
    )
    return Remark(
        "warn" if is_contract else "block", message, remedy, line=cited.line, waivable=True
    )


NOISE_FLOOR = Rule(
    id=RuleId.NOISE_FLOOR,
    group=Group.FOLLOWS,
    summary="Blocks when the noise floor is unmeasured, or a claimed change lies inside it.",
    why="Two runs of one configuration differed by more than the gain that was announced.",
    remedy="Run the baseline twice, which is the default `order`; for an import, give its "
    "second run as `ARM=FILE`. Repeats work too, except for timings.",
    waivable=False,
    waivable_for="a level",
    on_evidence=_check_noise_floor,
)


def _check_verdict(case: Case) -> Remarks:
    for cited in (cited for cited in case.evidence if not cited.is_implied):
        remedy = _SETTLE_IT if cited.result.uncorrected else None
        yield from (replace(each, remedy=remedy) for each in objections(cited, RuleId.VERDICT))
        if cited.ranking and not cited.says:
            yield Remark("pass", f"In {cited.ranking.id}, {cited.ranking.sentence}.")
        elif cited.says or cited.result.verdict:
            yield _of_finding(cited) if case.finding else _of_prediction(cited)
    for stored in {cited.stored.id: cited.stored for cited in case.evidence}.values():
        yield from _left_unsaid(case, stored)


def _left_unsaid(case: Case, stored: StoredRound) -> Remarks:
    results = analysis_of(case.workspace, stored).results
    cited = [each.result for each in case.evidence_from(stored) if not each.is_implied]
    for result in failed_guardrails(results, cited):
        message = f"The guardrail {result.id} did not hold: {numbers.value_with_interval(result)}."
        remedy = "Cite it too, as what was found. `bench power` says what would settle it."
        yield Remark("block", message, remedy)
    for result in undeclared_harms(stored.plan, results, cited):
        how = "regressed, uncorrected" if result.uncorrected else "regressed"
        message = f"{result.id} {how}: {numbers.value_with_interval(result)}."
        remedy = (
            f"Cite it too, or give {result.metric} a `margin` or a `contract` line that allows it."
        )
        yield Remark("warn", message, _SETTLE_IT if result.uncorrected else remedy)


def _of_finding(cited: CitedResult) -> Remark:
    result, found = cited.result, _found(cited)
    verdict = result.publishable_verdict
    if cited.says == verdict:
        return Remark("pass", found)
    if result.uncorrected and cited.says == result.verdict:
        message = f"{cited.name} says regressed, which does not survive Holm's correction."
        return Remark("block", message, f"Write `says: {verdict}`. {_SETTLE_IT}", line=cited.line)
    no_verdict = f"Leave out `says` for a {'ranking' if cited.ranking else 'level'}"
    remedy = f"Write `says: {verdict}`" if verdict else no_verdict
    remedy += ", and make the title and the prose agree."
    if cited.says is None and result.verdict != "invalid":
        return Remark("warn", f"{cited.name} has no `says`. {found}", remedy, line=cited.line)
    speaker = "The finding" if cited.name == result.id else cited.name
    said = f"{speaker} says {cited.says}, but " if cited.says else ""
    return Remark("block", said + found, remedy, line=cited.line)


def _of_prediction(cited: CitedResult) -> Remark:
    result, found = cited.result, _found(cited)
    if result.verdict == "invalid":
        return Remark("block", found, "Remove what spoiled the round, and run it again.")
    if result.expect and result.value is None:
        return Remark("block", f"{result.id} has no value to test.", "Measure it, and run again.")
    if result.expect and not result.held:
        start = f"`bench new finding SLUG --from {cited.stored.experiment}`"
        remedy = f"A failed prediction can be published as what was found: {start}."
        return Remark("block", f"The prediction was {result.expect}, but {found}", remedy)
    return Remark("pass", found)


def _found(cited: CitedResult) -> str:
    result = cited.result
    stated = f"{result.id} is {result.verdict or 'a level'}: {numbers.value_with_interval(result)}."
    if cited.ranking:
        stated = f"{result.id} is a ranking: {cited.ranking.sentence}."
    return f"{stated} {notes(cited, RuleId.VERDICT)}".strip()


VERDICT = Rule(
    id=RuleId.VERDICT,
    group=Group.FOLLOWS,
    summary="Blocks when what a finding `says` is not the computed verdict, and warns when "
    "it cites a difference without saying. A round that is judged by itself says "
    "what its claims predicted. Beside an arm's success, a `no-worse` claim that failed blocks "
    "unless it is cited too, and a loss on a metric with no claim or limit warns. An uncorrected "
    "loss cannot be published as `regressed`.",
    why="A preset was declared the winner on a lead of two questions in two hundred.",
    remedy="Say what was found: an inconclusive result can be published.",
    waivable=False,
    on_evidence=_check_verdict,
)


def _assure_clusters(cited: CitedResult) -> str | None:
    cluster = cited.stored.plan.declaration.cluster
    if cluster is None or cited.result.value is None or cited.result.n_trials:
        return None
    return f"The items fall into five or more groups by {cluster}."


CLUSTERS = Rule(
    id=RuleId.CLUSTERS,
    group=Group.FOLLOWS,
    summary="Warns, and qualifies the claim, when the items come from fewer than 5 groups "
    "of the plan's `cluster`.",
    why="Hundreds of questions about two conversations say little about a third.",
    remedy="Draw the items from more groups, or keep the claim to these.",
    on_evidence=from_caveats(RuleId.CLUSTERS, _assure_clusters),
)


def _assure_confounded(cited: CitedResult) -> str | None:
    return notes(cited, RuleId.CONFOUNDED) or None


CONFOUNDED = Rule(
    id=RuleId.CONFOUNDED,
    group=Group.FOLLOWS,
    summary="Blocks when two slices are said to differ, and the gap does not hold among "
    "items that agree on each other tag. Warns when the items have no other tag. A "
    "slice chosen by an outcome is labelled not causal.",
    why="What looked like an effect of the kind of task was partly an effect of which "
    "tools those tasks used.",
    remedy="Add items that separate the two tags, or publish the gap as exploratory. "
    "Declare likely confounders under `tags`.",
    on_evidence=from_caveats(RuleId.CONFOUNDED, _assure_confounded),
)


def _check_contract(case: Case) -> Remarks:
    """Check the whole contract of each cited round, whichever of its results are cited."""
    for stored in {cited.stored.id: cited.stored for cited in case.evidence}.values():
        for result in analysis_of(case.workspace, stored).results:
            for caveat in (c for c in result.caveats if c.rule == RuleId.CONTRACT):
                yield Remark(
                    "pass" if caveat.severity == "note" else caveat.severity,
                    caveat.message,
                    caveat=caveat,
                )
            for line in (line for line in result.thresholds if line.held):
                wanted = numbers.threshold(result, line)
                yield Remark("pass", f"{result.id} is {numbers.value(result)}: {wanted}.")


CONTRACT = Rule(
    id=RuleId.CONTRACT,
    group=Group.FOLLOWS,
    summary="Blocks when a threshold of a cited round's `contract` is missed, or its metric"
    " is absent. A `target` never blocks, and a line whose `where` matches no item "
    "is not applicable.",
    why="A system was called ready without meeting the thresholds that had been agreed for it.",
    remedy="Improve the system and run again. Loosening the threshold needs a decision record.",
    on_evidence=_check_contract,
)


def _check_ratchet(case: Case) -> Remarks:
    for stored in case.rounds:
        found = loosenings(case.workspace, stored)
        for missed_by, description in found:
            if decision := covering_decision(case.workspace, case.gate.library, stored, missed_by):
                yield Remark("pass", f"The decision {decision.slug} records that {description}.")
            else:
                remedy = (
                    "Restore it and run again, or accept a decision (`bench new decision SLUG`) "
                    f"that names {missed_by} or rests on a finding from that round or a later one."
                )
                yield Remark("block", f"With no decision record, {description}.", remedy)
        experiment = stored.plan.declaration
        if not found and (experiment.contract or any(requirements_of(experiment).values())):
            yield Remark("pass", f"{stored.id} loosens no threshold or margin that was missed.")


RATCHET = Rule(
    id=RuleId.RATCHET,
    group=Group.FOLLOWS,
    summary="Blocks when a contract threshold or a margin was loosened, dropped or made a target "
    "after a round missed it, and no accepted decision covers the change. A decision covers it by "
    "naming the round that missed, by resting on a finding from that round or a later one, or by "
    "locking the new value.",
    why="Lowering the gate until it passes.",
    remedy="Restore the threshold, or record why it changed with `bench new decision`.",
    on_evidence=_check_ratchet,
)


def _check_preregistered(case: Case) -> Remarks:
    for cited in (cited for cited in case.evidence if not cited.is_implied):
        result, plan = cited.result, case.workspace.ledger.plan_with_hindsight(cited.stored)
        late = post_hoc_label(result)
        is_main = result.metric == next(iter(plan.declaration.metrics))
        is_level = result.kind == "level" and not cited.ranking
        if cited.ranking and plan.origin == "run" and is_main and not late:
            message = f"{cited.ranking.id} ranks all the plan's arms on its main metric."
            yield Remark("pass", message)
        elif is_level and not late:
            continue
        elif (
            result.standing == "claim" and claim_name(result) in plan.committed_claims and not late
        ):
            commit = (plan.commit or "")[:10]
            yield Remark("pass", f"{result.id} was in commit {commit} when the round began.")
            if "errata" in plan.post_hoc and (looks := looks_at(case.workspace, cited.stored)):
                message = f"{result.id}, on the holdout {looks.name}, has post hoc errata."
                remedy = "Say in the finding how the errata were found, and give both numbers."
                yield Remark("warn", message, remedy, line=cited.line)
        elif not (looks := looks_at(case.workspace, cited.stored)):
            yield Remark("pass", f"{result.id} {_instead(cited)}; no holdout is involved.")
        elif cited.is_disclosure:
            yield Remark("pass", f"{result.id} {_instead(cited)}, and is disclosed as a drawback.")
        else:
            is_labelled = is_level or result.standing in ("exploratory", "post-hoc")
            message = f"{result.id}, on the holdout {looks.name}, {_instead(cited)}."
            yield Remark("warn" if is_labelled else "block", message, line=cited.line)


def _instead(cited: CitedResult) -> str:
    if cited.stored.plan.origin == "import":
        return "is post hoc: its round was imported"
    if late := post_hoc_label(cited.result):
        keys = some_of(late.fields.get("keys", ()))
        return (
            f"is post hoc: {keys or 'it'} was {'' if keys else 'made or '}changed after the round"
        )
    if cited.result.standing == "claim":
        return "was in the plan, but in no commit, when the round began"
    return "was not predicted by any claim"


PREREGISTERED = Rule(
    id=RuleId.PREREGISTERED,
    group=Group.FOLLOWS,
    summary="On a holdout, blocks when a cited difference was not a committed claim when the round "
    "began, or when any part of its analysis has changed since. A level, or a slice that is "
    "labelled exploratory or post hoc, only warns. A loss or a null that is cited beside the arm's "
    "success passes. Imported claims are post hoc. Elsewhere it only says which it was.",
    why="A prediction made after seeing the evaluation items always comes true.",
    remedy="Commit the claim in bench.yaml before running on a holdout. For a round that has "
    "already run, publish the finding as exploratory, or waive this rule with a reason.",
    on_evidence=_check_preregistered,
)


def _check_holdout(case: Case) -> Remarks:
    for cited in case.evidence:
        yield from objections(cited, RuleId.HOLDOUT)
    touched = (each for stored in case.rounds for each in looks_by_dataset(case.workspace, stored))
    for looks in dict.fromkeys(touched):
        if looks.is_over_budget:
            reasons = some_of(f'"{reason}"' for reason in reasons_past(case.workspace, looks))
            given = f" Reasons given: {reasons}." if reasons else ""
            yield Remark("block", f"{looks}: {some_of(looks.rounds)}.{given}")
        else:
            yield Remark("pass", f"{looks}.")


HOLDOUT = Rule(
    id=RuleId.HOLDOUT,
    group=Group.FOLLOWS,
    summary="Blocks when a holdout was looked at more often than `looks` allows. Any round that "
    "touches its items is a look: interrupted, withdrawn and removed ones, other experiments, an "
    "overlapping split. The budget is the least that any plan froze. Warns when a change "
    "depends on holdout items whose inputs also stand outside the holdout.",
    why="Tuning until the evaluation items agree turns them into tuning items.",
    remedy="Confirm the result on fresh items, or waive this rule with a reason.",
    on_evidence=_check_holdout,
)


def _check_siblings(case: Case) -> Remarks:
    for stored in case.rounds:
        if case.workspace.ledger.withdrawal(stored):
            yield Remark("pass", f"{stored.id} is withdrawn, so it hides no other round.")
            continue
        siblings: dict[str, None] = {}
        for cited in (cited for cited in case.evidence_from(stored) if not cited.is_implied):
            found = siblings_of(case.workspace, stored, cited.result.arms)
            siblings |= dict.fromkeys(other.id for other in found)
            yield from _hidden_dissent(case, cited, found)
        if siblings:
            count = f"{stored.id} has {counted(len(siblings), 'sibling')}"
            yield Remark("pass", f"{count}, and hides none that disagrees: {some_of(siblings)}.")
        else:
            yield Remark("pass", f"No other round has the items, arms and code of {stored.id}.")


def _hidden_dissent(case: Case, cited: CitedResult, siblings: list[StoredRound]) -> Remarks:
    ours = cited.result
    found = dissents(case.workspace, cited.stored, ours, cited.ranking, siblings)
    if hidden := [dissent for dissent in found if not _is_disclosed(case, cited, dissent)]:
        others = some_of(f"{dissent.round} {dissent.text}" for dissent in hidden)
        message = (
            f"{ours.id} {'is ' + ours.verdict if ours.verdict else 'is cited'} in "
            f"{cited.stored.id}, but with the same items, instrument, arms and code {others}."
        )
        yield Remark("block", message, _against_dissent(case, cited, hidden), line=cited.line)


def _against_dissent(case: Case, cited: CitedResult, hidden: list[Dissent]) -> str:
    """Choose the remedy. Pooling cannot help if a round is invalid, or could stop early."""
    invalid = [cited.stored.id] if cited.result.verdict == "invalid" else []
    invalid += [dissent.round for dissent in hidden if dissent.verdict == "invalid"]
    if invalid:
        return f"Say what was wrong: `bench withdraw {invalid[0]} --reason TEXT`. Or cite both."
    ledger = case.workspace.ledger
    others = [ledger.rounds[dissent.round] for dissent in hidden]
    rest = f"or say what was wrong with it: `bench withdraw {others[0].id} --reason TEXT`."
    for other in others:
        if any(change.role is Role.GRADING for change in ledger.changes(other, cited.stored)):
            return f"It was graded differently, so first run `bench regrade {other.id}`, {rest}"
    if any(stored.plan.declaration.stop for stored in (cited.stored, *others)):
        return f"Cite that round too, {rest}"
    pool = f"`bench reanalyse {cited.stored.id} --pool`"
    return f"Pool them with {pool}, then `bench cite`. Or cite that round too, {rest}"


def _is_disclosed(case: Case, cited: CitedResult, dissent: Dissent) -> bool:
    """Return whether the sibling's answers are withdrawn, or its own result is cited too.

    For a round that is judged by itself, any published finding that cites it can disclose.
    """
    ledger, library = case.workspace.ledger, case.gate.library
    sibling = ledger.rounds[dissent.round]
    # Withdrawing only the instrument leaves the answers, which can be graded again.
    withdrawal = (
        ledger.withdrawal_of_answers if sibling.plan.declaration.grade else ledger.withdrawal
    )
    if withdrawal(sibling):
        return True
    forms = {each.id for each in (sibling, *ledger.derivations(sibling))}
    published = (f for f in library.published if cites(f, [cited.stored.id]))
    for finding in [case.finding] if case.finding else published:
        for citation in finding.evidence.values():
            with suppress(BenchError):  # Another rule reports a citation that cannot be resolved.
                other = library.cited(citation)
                if other.stored.id in forms and _is_counterpart(ledger, cited, other):
                    return True
    return False


def _is_counterpart(ledger: Ledger, cited: CitedResult, other: Cited) -> bool:
    if other.result.metric != cited.result.metric or other.ranking:
        return other.result.metric == cited.result.metric
    theirs = with_arms_renamed(other.result, ledger.matching_arms(cited.stored, other.stored))
    is_same_slice = (theirs.slice, theirs.between) == (cited.result.slice, cited.result.between)
    return is_same_slice and set(theirs.arms) >= set(cited.result.arms)


SIBLINGS = Rule(
    id=RuleId.SIBLINGS,
    group=Group.FOLLOWS,
    summary="Blocks when another round with the same items, instrument, arms and code has a "
    "different verdict or missed the same contract, and is neither cited for that result nor "
    "withdrawn. Both rounds are analysed as the cited one is. Regrading either of them does not "
    "part them.",
    why="Running again until the answer is right, and publishing only that run.",
    remedy="Pool the rounds with `bench reanalyse --pool`, cite both in the same finding, or "
    "withdraw one with a reason.",
    on_evidence=_check_siblings,
)


def _check_qualifier(gate: GatePass, name: str) -> Remarks:
    try:
        file = read_listed(gate.workspace.root, name)
        bindings = bindings_in(gate.library, file, gate.blocked.__contains__)
    except InputError:
        return  # `numbers` blocks on it.
    lacking = unqualified(file.text, bindings)
    for binding, target, qualifier in lacking:
        yield Remark(
            "block",
            f"It binds {binding.marker.target}, but does not show its qualifier, {qualifier!r}.",
            f"Add `{marker_for(target)}` near the number, and run `bench sync`.",
            name,
            binding.marker.line,
        )
    if not lacking and any(binding.qualifiers for binding in bindings):
        yield Remark("pass", "It shows the qualifier of every number that it binds.")


QUALIFIER = Rule(
    id=RuleId.QUALIFIER,
    group=Group.FOLLOWS,
    summary="Blocks when a file binds a number and shows its plan's `qualifier` nowhere. "
    "On the site, the qualifier follows the number by itself.",
    why="A score on a small sample of a retrieval task was read as a full benchmark score.",
    remedy="Bind `FINDING/NAME.qualifier` in the same file, or write the sentence there.",
    on_file=_check_qualifier,
)


RULES = (
    NOISE_FLOOR,
    VERDICT,
    CLUSTERS,
    CONFOUNDED,
    CONTRACT,
    RATCHET,
    PREREGISTERED,
    HOLDOUT,
    SIBLINGS,
    QUALIFIER,
)
