"""Applies every rule to a subject, taking account of `gate.strict` and the finding's waivers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from benchledger.analysis.harms import is_drawback
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import BenchError, CheckError, InputError, suggest
from benchledger.core.rule_ids import RuleId
from benchledger.documents.library import Library, cites
from benchledger.documents.markers import listed_files
from benchledger.documents.records import DECISIONS, FINDINGS, Finding
from benchledger.gate.check import Check, GateReport, Remarks, SubjectKind, block
from benchledger.gate.rule import Case, CitedResult, Rule
from benchledger.gate.rulebook import rules_of
from benchledger.ledger.safekeeping import require_readable_clone
from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

_MOST_ASSURANCES = 4
_NOTHING_PUBLISHED = (
    "There is nothing to check: no finding is published. Start one with `bench new finding SLUG "
    "--from EXPERIMENT`, or check a round with `bench publish-gate EXPERIMENT`."
)


def check_everything(workspace: Workspace, library: Library | None = None) -> GateReport:
    """Check everything that the site would publish, and the files that have bound numbers."""
    require_readable_clone(workspace)
    library = library or Library(workspace)
    checks = [check for path in library.unreadable for check in _unreadable(library, path)]
    for finding in library.published:
        checks += _of_finding(library, finding)
    for slug, decision in library.decisions.items():
        if decision.status != "draft":
            checks += _apply(Case(library, "decision", slug, decision=decision), decision.path)
    has_documents = bool(checks)
    blocked = frozenset(c.subject for c in checks if c.blocks and c.kind == "finding")
    for name in listed_files(workspace):
        checks += _apply(Case(library, "file", name, blocked=blocked), name)
    checks += _apply(Case(library, "ledger", "ledger"))
    if has_documents:
        return _report(checks)
    objections = tuple(check for check in checks if check.outcome in ("warn", "block"))
    return GateReport(passed=False, checks=objections, message=_NOTHING_PUBLISHED)


def check_named(workspace: Workspace, name: str) -> GateReport:
    """Check one finding, by slug or path, or else an experiment's latest round, or a round."""
    require_readable_clone(workspace)
    library = Library(workspace)
    slug = name.removeprefix(f"{FINDINGS}/").removesuffix(".md")
    if finding := library.findings.get(slug):
        checks = list(_of_finding(library, finding))
        # The name may be an experiment's too, whose newer round must not pass unchecked.
        if (latest := workspace.ledger.latest(name)) and not cites(finding, [latest.id]):
            checks += _of_round(library, latest)
        return _report(checks)
    if (path := f"{FINDINGS}/{slug}.md") in library.unreadable:
        return _report(_unreadable(library, path))
    try:
        stored = workspace.round_named(name)
    except InputError as error:
        if name in workspace.config.experiments:
            message = f"There is nothing to check: {error.problems[0]} {error.remedy}"
            return GateReport(passed=False, checks=(), message=message)
        known = [*library.findings, *workspace.config.experiments, *workspace.ledger.rounds]
        message = f"There is no finding, experiment or round {name!r}."
        raise InputError(message, suggest(name, known), code="no-such-subject", name=name) from None
    return _report(_of_round(library, stored))


def blocking_rules(library: Library, slug: str) -> list[str]:
    require_readable_clone(library.workspace)
    checks = _of_finding(library, library.findings[slug])
    return list(dict.fromkeys(check.rule for check in checks if check.blocks))


def _report(checks: Iterable[Check]) -> GateReport:
    checks = tuple(checks)
    return GateReport(passed=not any(check.blocks for check in checks), checks=checks)


def _of_finding(library: Library, finding: Finding) -> Iterator[Check]:
    rounds: dict[StoredRound, None] = {}
    evidence, unresolved = [], []
    for name, citation in finding.evidence.items():
        line = finding.line_of("evidence", name)
        try:
            rounds[library.workspace.ledger.find_round(citation.round)] = None
            cited = library.cited(citation)
        except InputError as error:
            unresolved.append((name, line, error))
        except BenchError:
            pass  # The rules `sealed` and `schema` report a damaged round.
        else:
            own = CitedResult(**vars(cited), name=name, says=citation.says, line=line)
            implied = cited.ranking.differences if cited.ranking else ()
            evidence += [own, *(replace(own, result=result, says=None) for result in implied)]

    def is_disclosure(cited: CitedResult) -> bool:
        beside = [c.result for c in evidence if c.stored is cited.stored and not c.is_implied]
        return not cited.ranking and is_drawback(cited.result, beside)

    marked = tuple(replace(cited, is_disclosure=is_disclosure(cited)) for cited in evidence)
    whole = tuple(stored for stored in rounds if not stored.seal_problems)
    broken = tuple(stored for stored in rounds if stored.seal_problems)
    case = Case(library, "finding", finding.slug, finding, whole, marked, broken, tuple(unresolved))
    advice = _newer_round_advice(library.workspace.ledger, finding, whole)
    for check in _apply(case, finding.path):
        yield check.replace(remedy=check.remedy + advice) if check.blocks else check


def _newer_round_advice(ledger: Ledger, finding: Finding, cited: Iterable[StoredRound]) -> str:
    """Point out an uncited newer round. The id is left out, because the site shows remedies."""
    with suppress(CheckError):  # The rule `sealed` reports records that cannot be read.
        for stored in cited:
            last = ledger.latest(stored.experiment)
            if last and last.plan.created > stored.plan.created and not cites(finding, [last.id]):
                log = f"`bench log {last.experiment}`"
                return f" {log} shows a newer round. To cite it, change `round` in {finding.path}."
    return ""


def _of_round(library: Library, stored: StoredRound) -> Iterator[Check]:
    """Judge a round on its claims and contract, or on its main metric if it has neither."""
    if stored.seal_problems:
        return _apply(Case(library, "round", stored.id, broken_rounds=(stored,)))
    try:
        results = analysis_of(library.workspace, stored).results
    except CheckError:
        results = ()  # The rule `schema` says what is wrong.
    promised = [
        result
        for result in results
        if result.expect or any(line.applicable and not line.target for line in result.thresholds)
    ]
    main = [(first.metric, first.kind, first.standing) for first in results[:1]]
    judged = promised or [r for r in results if (r.metric, r.kind, r.standing) in main]
    evidence = tuple(CitedResult(stored, r, name=r.id, says=r.expect or r.verdict) for r in judged)
    return _apply(Case(library, "round", stored.id, rounds=(stored,), evidence=evidence))


def _unreadable(library: Library, path: str) -> Iterator[Check]:
    error, slug = library.unreadable[path], PurePosixPath(path).stem
    kind: SubjectKind = "decision" if path.startswith(DECISIONS) else "finding"
    check = partial(Check, subject=slug, kind=kind, rule=RuleId.SCHEMA, outcome="block", file=path)
    remedy = error.remedy or "Correct the file."
    for problem in error.problems:
        yield check(code=error.code, message=problem.cause, remedy=remedy, line=problem.line)


def _apply(case: Case, file: str | None = None) -> Iterator[Check]:
    """Apply every rule to one subject. An objection that names no file of its own gets `file`."""
    settings, document = case.workspace.config.gate, case.finding or case.decision
    # A draft is judged only when it is asked for, and then as if it were current.
    enforced = not document or case.library.status_of(document) in ("current", "draft", "accepted")
    waivers = case.finding.waive if case.finding else {}
    for rule in (rule for rule in rules_of(settings).values() if case.kind in rule.checks):
        check = partial(Check, subject=case.name, kind=case.kind, rule=rule.id, enforced=enforced)
        remarks = list(_remarks(rule, case))
        objections = {(r.message, r.file, r.outcome): r for r in remarks if r.outcome != "pass"}
        if not remarks:
            yield check(outcome="not-applicable", message="Nothing here is subject to this rule.")
        elif not objections:
            messages = list(dict.fromkeys(remark.message for remark in remarks))
            if (rest := len(messages) - _MOST_ASSURANCES) > 0:
                messages[_MOST_ASSURANCES:] = [f"And {rest} more."]
            yield check(outcome="pass", message=" ".join(messages))
        is_strict = settings.is_strict(rule.id)
        for remark in objections.values():
            remedy, waiver = remark.remedy or rule.remedy, waivers.get(rule.id)
            if waiver and not (rule.waivable if remark.waivable is None else remark.waivable):
                remedy, waiver = f"This cannot be waived. {remedy}", None
            yield check(
                outcome="waived" if waiver else "block" if is_strict else remark.outcome,
                code=remark.code,
                message=remark.message,
                remedy=remedy,
                waiver=waiver,
                file=remark.file or file,
                line=remark.line,
                caveat=remark.caveat,
            )


def _remarks(rule: Rule, case: Case) -> Remarks:
    """Run one rule. It blocks if it cannot read its evidence.

    A block that is due only to a disclosed drawback becomes a warning, so that honesty costs
    nothing. `verdict` and `current` apply in full, since what is said of it must be true.
    """
    check = rule.checks[case.kind]
    claimed = tuple(cited for cited in case.evidence if not cited.is_disclosure)
    try:
        if rule.id not in (RuleId.VERDICT, RuleId.CURRENT) and len(claimed) < len(case.evidence):
            blocks = [r for r in check(replace(case, evidence=claimed)) if r.outcome == "block"]
            yield from blocks
            for remark in (remark for remark in check(case) if remark not in blocks):
                yield replace(remark, outcome="warn") if remark.outcome == "block" else remark
        else:
            yield from check(case)
    except BenchError as error:
        message = " ".join(map(str, error.problems[:3]))
        yield block(error.code, message, error.remedy, waivable=False)
