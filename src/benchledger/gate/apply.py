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
from benchledger.gate.rule import Case, CitedResult, Rule, Target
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
    case = Case(library)
    checks = [check for path in library.unreadable for check in _unreadable(library, path)]
    for finding in library.published:
        checks += _of_finding(library, finding)
    for each in (each for each in library.decisions.values() if each.status != "draft"):
        enforced = library.status_of(each) == "accepted"
        checks += _apply("decision", each.slug, case, each, file=each.path, enforced=enforced)
    has_documents = bool(checks)
    blocked = frozenset(c.subject for c in checks if c.blocks and c.kind == "finding")
    for name in listed_files(workspace):
        checks += _apply("file", name, replace(case, blocked=blocked), name, file=name)
    checks += _apply("ledger", "ledger", case)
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
        with suppress(InputError):
            rounds[library.workspace.ledger.find_round(citation.round)] = None
        try:
            cited = library.cited(citation)
        except BenchError as error:
            unresolved.append((name, citation, error))
            continue
        ranking = cited.ranking
        own = CitedResult(name, cited.stored, cited.result, citation.says, citation.line, ranking)
        implied = ranking.differences if ranking else ()
        evidence += [own, *(replace(own, result=result, says=None) for result in implied)]

    def is_disclosure(cited: CitedResult) -> bool:
        beside = [c.result for c in evidence if c.stored is cited.stored and not c.is_implied]
        return not cited.ranking and is_drawback(cited.result, beside)

    marked = tuple(replace(cited, is_disclosure=is_disclosure(cited)) for cited in evidence)
    whole = tuple(stored for stored in rounds if not stored.seal_problems)
    broken = tuple(stored for stored in rounds if stored.seal_problems)
    case = Case(library, finding, whole, marked, broken, tuple(unresolved))
    # A draft is judged only when it is asked for, and then as if it were current.
    enforced = library.status_of(finding) in ("current", "draft")
    advice = _newer_round_advice(library.workspace.ledger, finding, whole)
    for check in _apply("finding", finding.slug, case, file=finding.path, enforced=enforced):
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
        return _apply("round", stored.id, Case(library, broken_rounds=(stored,)))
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
    evidence = tuple(CitedResult(r.id, stored, r, r.expect or r.verdict) for r in judged)
    return _apply("round", stored.id, Case(library, None, (stored,), evidence))


def _unreadable(library: Library, path: str) -> Iterator[Check]:
    error, slug = library.unreadable[path], PurePosixPath(path).stem
    kind: SubjectKind = "decision" if path.startswith(DECISIONS) else "finding"
    check = partial(Check, subject=slug, kind=kind, rule=RuleId.SCHEMA, outcome="block", file=path)
    remedy = error.remedy or "Correct the file."
    for problem in error.problems:
        yield check(code=error.code, message=problem.cause, remedy=remedy, line=problem.line)


def _apply(
    kind: SubjectKind,
    name: str,
    case: Case,
    *more: object,
    file: str | None = None,
    enforced: bool = True,
) -> Iterator[Check]:
    """Apply every rule to one subject. `case` and `more` are passed to the rules' functions."""
    settings = case.workspace.config.gate
    target: Target = "evidence" if kind == "finding" or kind == "round" else kind
    waivers = case.finding.waive if case.finding else {}
    for rule in (rule for rule in rules_of(settings).values() if target in rule.checks):
        check = partial(Check, subject=name, kind=kind, rule=str(rule.id), enforced=enforced)
        remarks = list(_remarks(rule, target, case, *more))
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


def _remarks(rule: Rule, target: Target, case: Case, *more: object) -> Remarks:
    """Run one rule. It blocks if it cannot read its evidence.

    A block that is due only to a disclosed drawback becomes a warning, so that honesty costs
    nothing. `verdict` applies in full, since what is said of the drawback must be true.
    """
    check = rule.checks[target]
    claimed = tuple(cited for cited in case.evidence if not cited.is_disclosure)
    try:
        if rule.id != RuleId.VERDICT and len(claimed) < len(case.evidence):
            blocks = [r for r in check(replace(case, evidence=claimed)) if r.outcome == "block"]
            yield from blocks
            for remark in (remark for remark in check(case) if remark not in blocks):
                yield replace(remark, outcome="warn") if remark.outcome == "block" else remark
        else:
            yield from check(case, *more)
    except BenchError as error:
        message = " ".join(map(str, error.problems[:3]))
        yield block(error.code, message, error.remedy, waivable=False)
