"""Applies every rule to a subject, taking account of `gate.strict` and the finding's waivers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from benchledger.analysis.harms import is_drawback
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import BenchError, CheckError, InputError, suggest
from benchledger.core.result import Result
from benchledger.core.rule_ids import RuleId
from benchledger.documents.library import Library, cited_round, cites
from benchledger.documents.markers import listed_files
from benchledger.documents.records import DECISIONS, FINDINGS, Finding
from benchledger.gate.check import LEDGER, Check, CheckOutcome, GateReport, SubjectKind
from benchledger.gate.rule import Case, CitedResult, GatePass, Remark, Remarks, Rule
from benchledger.gate.rulebook import rules_of
from benchledger.ledger.safekeeping import require_readable_clone
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

_MOST_ASSURANCES = 4
_FIELDS_SET = set(Check.model_fields)
"""All checks share this set, because one set each would take more memory than their text."""


@dataclass(frozen=True)
class _Subject:
    kind: SubjectKind
    name: str
    file: str | None = None
    enforced: bool = True
    waivers: Mapping[str, str] = field(default_factory=dict)


def check_everything(workspace: Workspace, library: Library | None = None) -> GateReport:
    """Check everything that the site would publish, and the files that have bound numbers."""
    _require_readable(workspace)
    gate = GatePass(workspace, library or Library(workspace))
    library = gate.library
    checks = [check for path in library.unreadable for check in _unreadable(library, path)]
    for finding in library.published:
        checks += _of_finding(finding_case(gate, finding))
    for decision in (each for each in library.decisions.values() if each.status != "draft"):
        is_accepted = library.status_of(decision) == "accepted"
        subject = _Subject("decision", decision.slug, decision.path, is_accepted)
        checks += _apply(gate, subject, lambda rule: rule.on_decision, gate, decision)
    has_documents = bool(checks)
    blocked = (check.subject for check in checks if check.blocks and check.kind == "finding")
    gate = replace(gate, blocked=frozenset(blocked))
    for name in listed_files(workspace):
        checks += _apply(gate, _Subject("file", name, name), lambda rule: rule.on_file, gate, name)
    checks += _apply(gate, _Subject("ledger", LEDGER), lambda rule: rule.on_ledger, gate)
    if has_documents:
        return _report(checks)
    message = (
        "There is nothing to check: no finding is published. Start one with "
        "`bench new finding SLUG --from EXPERIMENT`, or check a round with "
        "`bench publish-gate EXPERIMENT`."
    )
    objections = tuple(check for check in checks if check.outcome in ("warn", "block"))
    return GateReport(passed=False, checks=objections, message=message)


def check_named(workspace: Workspace, name: str) -> GateReport:
    """Check one finding, by slug or path, or else an experiment's latest round, or a round."""
    _require_readable(workspace)
    gate = GatePass(workspace, Library(workspace))
    slug = name.removeprefix(f"{FINDINGS}/").removesuffix(".md")
    if slug in gate.library.findings:
        finding = gate.library.findings[slug]
        case = finding_case(gate, finding)
        return _report([*_of_finding(case), *_of_namesake(gate, finding, name)])
    if (path := f"{FINDINGS}/{slug}.md") in gate.library.unreadable:
        return _report(list(_unreadable(gate.library, path)))
    try:
        stored = workspace.round_named(name)
    except InputError as error:
        if name in workspace.config.experiments:
            message = f"There is nothing to check: {error.problems[0]} {error.remedy}"
            return GateReport(passed=False, checks=(), message=message)
        known = [*gate.library.findings, *workspace.config.experiments, *workspace.ledger.rounds]
        raise InputError(
            f"There is no finding, experiment or round {name!r}.",
            suggest(name, known),
            code="no-such-subject",
            name=name,
        ) from None
    return _report(list(_of_round(gate, stored)))


def blocking_rules(library: Library, slug: str) -> list[str]:
    _require_readable(library.workspace)
    checks = _of_finding(finding_case(GatePass(library.workspace, library), library.findings[slug]))
    return list(dict.fromkeys(check.rule for check in checks if check.blocks))


def _require_readable(workspace: Workspace) -> None:
    """Stop if the clone is unreadable. Otherwise every rule would blame the records for it."""
    workspace.once("readable clone", lambda: require_readable_clone(workspace))


def _report(checks: list[Check]) -> GateReport:
    return GateReport(passed=not any(check.blocks for check in checks), checks=tuple(checks))


def _of_finding(case: Case) -> Iterator[Check]:
    gate, finding = case.gate, case.finding
    assert finding is not None
    # A draft is judged only when it is asked for, and then as the current finding it would be.
    enforced = gate.library.status_of(finding) in ("current", "draft")
    subject = _Subject("finding", finding.slug, finding.path, enforced, finding.waive)
    return _apply(gate, subject, _on_evidence, case)


def _on_evidence(rule: Rule) -> Callable[[Case], Remarks] | None:
    """Return the rule's check, made so that disclosing a drawback never blocks a finding.

    What the finding says of the drawback must still be true, so `verdict` applies in full.
    """
    if (check := rule.on_evidence) is None or rule.id == RuleId.VERDICT:
        return check

    def lenient(case: Case) -> Remarks:
        claimed = tuple(cited for cited in case.evidence if not cited.is_disclosure)
        if len(claimed) == len(case.evidence):
            return check(case)
        anyway = list(check(replace(case, evidence=claimed)))
        added = (r for r in check(case) if r.outcome != "block" or r not in anyway)
        blocks = [remark for remark in anyway if remark.outcome == "block"]
        return [
            *blocks,
            *(replace(r, outcome="warn") if r.outcome == "block" else r for r in added),
        ]

    return lenient


def _of_namesake(gate: GatePass, finding: Finding, experiment: str) -> Iterator[Check]:
    """If a finding shares an experiment's name, also check a latest round that it does not cite."""
    latest = gate.workspace.ledger.latest(experiment)
    if latest and not cites(finding, [latest.id]):
        yield from _of_round(gate, latest)


def _of_round(gate: GatePass, stored: StoredRound) -> Iterator[Check]:
    case = round_case(gate, stored)
    subject = _Subject("round", stored.id)
    return _apply(gate, subject, lambda rule: rule.on_evidence, case)


def _unreadable(library: Library, path: str) -> Iterator[Check]:
    error = library.unreadable[path]
    for problem in error.problems:
        yield Check(
            subject=PurePosixPath(path).stem,
            kind="decision" if path.startswith(DECISIONS) else "finding",
            rule=RuleId.SCHEMA,
            outcome="block",
            message=problem.cause,
            remedy=error.remedy or "Correct the file.",
            file=path,
            line=problem.line,
        )


def _apply(
    gate: GatePass,
    subject: _Subject,
    hook: Callable[[Rule], Callable[..., Remarks] | None],
    *arguments: object,
) -> Iterator[Check]:
    settings = gate.workspace.config.gate
    for rule in rules_of(settings).values():
        if (check := hook(rule)) is None:
            continue
        said = partial(
            Check.model_construct,
            _FIELDS_SET,
            subject=subject.name,
            kind=subject.kind,
            rule=str(rule.id),
            enforced=subject.enforced,
        )
        remarks = _remarks(partial(check, *arguments))
        objections = {(r.message, r.file, r.outcome): r for r in remarks if r.outcome != "pass"}
        if not remarks:
            message = "Nothing here is subject to this rule."
            yield said(outcome="not-applicable", message=message)
        elif not objections:
            yield said(outcome="pass", message=_assurances(remarks))
        for remark in objections.values():
            outcome: CheckOutcome = "block" if settings.is_strict(rule.id) else remark.outcome
            remedy, waiver = remark.remedy or rule.remedy, subject.waivers.get(rule.id)
            if waiver and not (rule.waivable if remark.waivable is None else remark.waivable):
                remedy, waiver = f"This cannot be waived. {remedy}", None
            yield said(
                outcome="waived" if waiver else outcome,
                message=remark.message,
                remedy=remedy,
                waiver=waiver,
                file=remark.file or subject.file,
                line=remark.line,
                caveat=remark.caveat,
            )


def _remarks(check: Callable[[], Remarks]) -> list[Remark]:
    """Run one rule. If it cannot read its evidence, it blocks."""
    remarks: list[Remark] = []
    try:
        remarks.extend(check())
    except BenchError as error:
        message = " ".join(map(str, error.problems[:3]))
        remarks.append(Remark("block", message, error.remedy or None, waivable=False))
    return remarks


def _assurances(remarks: list[Remark]) -> str:
    messages = list(dict.fromkeys(remark.message for remark in remarks))
    rest = len(messages) - _MOST_ASSURANCES
    return " ".join(messages[:_MOST_ASSURANCES]) + (f" And {rest} more." if rest > 0 else "")


def finding_case(gate: GatePass, finding: Finding) -> Case:
    rounds: dict[str, StoredRound] = {}
    evidence, unresolved = [], []
    for name, citation in finding.evidence.items():
        with suppress(InputError):
            stored = cited_round(gate.workspace, citation)
            rounds[stored.id] = stored
        try:
            cited = gate.library.cited(citation)
        except BenchError as error:
            unresolved.append((name, citation, error))
        else:
            own = CitedResult(
                name, cited.stored, cited.result, citation.says, citation.line, cited.ranking
            )
            implied = cited.ranking.differences if cited.ranking else ()
            evidence += [own, *(replace(own, result=result, says=None) for result in implied)]
    whole = tuple(stored for stored in rounds.values() if not stored.seal_problems)
    broken = tuple(stored for stored in rounds.values() if stored.seal_problems)
    return Case(gate, finding, whole, _with_disclosures(evidence), broken, tuple(unresolved))


def _with_disclosures(evidence: list[CitedResult]) -> tuple[CitedResult, ...]:
    def is_disclosure(cited: CitedResult) -> bool:
        beside = [c.result for c in evidence if c.stored is cited.stored and not c.is_implied]
        return not cited.ranking and is_drawback(cited.result, beside)

    return tuple(replace(cited, is_disclosure=is_disclosure(cited)) for cited in evidence)


def round_case(gate: GatePass, stored: StoredRound) -> Case:
    if stored.seal_problems:
        return Case(gate, None, (), (), (stored,))
    try:
        results = analysis_of(gate.workspace, stored).results
    except CheckError:
        # `schema` says what is wrong with it.
        return Case(gate, None, (stored,), ())
    evidence = (CitedResult(r.id, stored, r, r.expect or r.verdict) for r in _at_stake(results))
    return Case(gate, None, (stored,), tuple(evidence))


def _at_stake(results: tuple[Result, ...]) -> list[Result]:
    """Return the claims and contract levels, or the main metric's results if there are none."""
    promised = [
        result
        for result in results
        if result.expect or any(line.applicable and not line.target for line in result.thresholds)
    ]
    first = results[0]
    main = (first.metric, first.kind, first.standing)
    return promised or [r for r in results if (r.metric, r.kind, r.standing) == main]
