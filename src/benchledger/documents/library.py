"""Every finding and decision of a project, the links between them, and the results they cite."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, overload

from benchledger.analysis.ranking import Ranking, find_cited
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import BenchError, InputError, Problem, suggest
from benchledger.core.files import read_text
from benchledger.core.result import Result
from benchledger.core.rule_ids import RuleId
from benchledger.documents.records import (
    DECISIONS,
    FINDINGS,
    Citation,
    Decision,
    DecisionStatus,
    Finding,
    FindingStatus,
    parse_decision,
    parse_finding,
)
from benchledger.ledger.store import rounds_matching
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.fields import name_problem
from benchledger.spec.yaml_file import ParseYaml


@dataclass(frozen=True)
class Cited:
    stored: StoredRound
    result: Result
    ranking: Ranking | None = None
    """Where a ranking is cited. `result` is then its headline."""


def cited_round(workspace: Workspace, citation: Citation) -> StoredRound:
    """Never an experiment's latest round: a finding's numbers must not move under it."""
    return workspace.ledger.find_round(citation.round)


def resolve(workspace: Workspace, citation: Citation) -> Cited:
    """InputError for an unknown round or result; CheckError for an unsealed or edited round."""
    stored = cited_round(workspace, citation)
    results = tuple(map(stored.on_its_split, analysis_of(workspace, stored).results))
    return Cited(stored, *find_cited(results, citation.result))


Document = TypeVar("Document", Finding, Decision)


class Library:
    """A snapshot. A document that cannot be used is in `unreadable`, and stops no other.

    A link may therefore name a slug that `findings` or `decisions` lacks.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.unreadable: dict[str, BenchError] = {}
        """By path from the project's root."""
        finding_files = document_files(workspace.root, FINDINGS)
        decision_files = document_files(workspace.root, DECISIONS)
        findings = self._read(finding_files, parse_finding)
        decisions = self._read(decision_files, parse_decision)
        finding_slugs = [path.stem for path in finding_files]
        decision_slugs = [path.stem for path in decision_files]
        for finding in findings.values():
            self._refuse(
                finding,
                unknown_names(finding, "supersedes", "finding", finding_slugs),
                unknown_names(finding, "corrects", "finding", finding_slugs),
                unknown_names(finding, "waive", "rule", self._rules()) if finding.waive else (),
                cycles(finding, findings),
            )
        for decision in decisions.values():
            self._refuse(
                decision,
                unknown_names(decision, "findings", "finding", finding_slugs),
                unknown_names(decision, "supersedes", "decision", decision_slugs),
                cycles(decision, decisions),
            )
        self.findings = {s: f for s, f in findings.items() if f.path not in self.unreadable}
        self.decisions = {s: d for s, d in decisions.items() if d.path not in self.unreadable}
        # A slip in a newer document's links must not bring what it replaced back to life.
        self._replaced_findings = {
            slug for f in findings.values() if _is_published(f) for slug in f.supersedes
        }
        self._replaced_decisions = {
            slug for d in decisions.values() if _took_effect(d) for slug in d.supersedes
        }

    def finding(self, slug: str) -> Finding:
        if slug in self.findings:
            return self.findings[slug]
        for path, error in self.unreadable.items():
            if path.startswith(f"{FINDINGS}/") and Path(path).stem == slug:
                raise InputError(
                    f"The finding {slug!r} cannot be read: {error.problems[0]}",
                    code="invalid-document",
                )
        raise InputError(
            f"There is no finding {slug!r}.",
            suggest(slug, self.findings),
            code="no-such-finding",
            name=slug,
        )

    def cited(self, citation: Citation) -> Cited:
        return resolve(self.workspace, citation)

    @overload
    def status_of(self, document: Finding) -> FindingStatus: ...
    @overload
    def status_of(self, document: Decision) -> DecisionStatus: ...
    def status_of(self, document: Finding | Decision) -> FindingStatus | DecisionStatus:
        """The status that counts: what another document supersedes is superseded."""
        if document.status in ("draft", "withdrawn", "rejected"):
            return document.status
        is_finding = isinstance(document, Finding)
        replaced = self._replaced_findings if is_finding else self._replaced_decisions
        return "superseded" if document.slug in replaced else document.status

    @property
    def published(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if _is_published(finding)]

    @overload
    def superseded_by(self, document: Finding) -> list[Finding]: ...
    @overload
    def superseded_by(self, document: Decision) -> list[Decision]: ...
    def superseded_by(self, document: Finding | Decision) -> list[Finding] | list[Decision]:
        if isinstance(document, Finding):
            return [newer for newer in self.published if document.slug in newer.supersedes]
        effective = filter(_took_effect, self.decisions.values())
        return [newer for newer in effective if document.slug in newer.supersedes]

    def corrected_by(self, finding: Finding) -> list[Finding]:
        return [newer for newer in self.published if finding.slug in newer.corrects]

    def decisions_on(self, finding: Finding) -> list[Decision]:
        return [d for d in self.decisions.values() if finding.slug in d.findings]

    def findings_under(self, decision: Decision) -> list[Finding]:
        return [self.findings[slug] for slug in decision.findings if slug in self.findings]

    def _read(
        self, files: list[Path], parse: Callable[[str, str, str, ParseYaml], Document]
    ) -> dict[str, Document]:
        documents = {}
        taken: dict[str, str] = {}
        for file in files:
            slug, path = file.stem, file.relative_to(self.workspace.root).as_posix()
            try:
                if flaw := name_problem(slug):
                    raise InputError(Problem(flaw, path), "Rename the file.", code="invalid-name")
                if (other := taken.setdefault(slug.lower(), path)) != path:
                    raise InputError(
                        Problem(f"has the same name as {other}", path),
                        "Rename one.",
                        code="duplicate-name",
                    )
                documents[slug] = parse(
                    read_text(file, path), slug, path, self.workspace.parse_yaml
                )
            except InputError as error:
                self.unreadable[path] = error
        return documents

    def _refuse(self, document: Finding | Decision, *flaws: Iterable[Problem]) -> None:
        if problems := [problem for group in flaws for problem in group]:
            self.unreadable[document.path] = InputError(problems, code="invalid-document")

    def _rules(self) -> list[str]:
        return [*(rule.value for rule in RuleId), *self.workspace.config.gate.custom]


def document_files(root: Path, folder: str) -> list[Path]:
    """The Markdown files under `folder`, apart from a README and editors' hidden files."""
    return sorted(
        path
        for path in (root / folder).rglob("*")
        if path.suffix.lower() in (".md", ".markdown")
        and path.stem != "README"
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )


def _is_published(finding: Finding) -> bool:
    return finding.status != "draft"


def _took_effect(decision: Decision) -> bool:
    return decision.status in ("accepted", "superseded")


def unknown_names(
    document: Finding | Decision, key: str, noun: str, known: Collection[str]
) -> Iterator[Problem]:
    for position, name in enumerate(getattr(document, key)):
        if name not in known:
            places = ((key, position), (key, name), (key,))
            line = next((document.lines[p] for p in places if p in document.lines), None)
            cause = f"{key}: there is no {noun} {name!r}. {suggest(name, known)}"
            yield Problem(cause, document.path, line)


def cycles(
    document: Finding | Decision, peers: Mapping[str, Finding | Decision]
) -> Iterator[Problem]:
    """A document cannot replace or correct itself, however many others lie between."""
    trails, seen = [[document.slug]], set()
    for trail in trails:
        for slug in _earlier(peers[trail[-1]]):
            if slug == document.slug:
                line = document.lines.get(("supersedes",)) or document.lines.get(("corrects",))
                circle = " -> ".join([*trail, slug])
                yield Problem(f"its links go round in a circle: {circle}", document.path, line)
                return
            if slug in peers and slug not in seen:
                seen.add(slug)
                trails.append([*trail, slug])


def _earlier(document: Finding | Decision) -> tuple[str, ...]:
    return document.supersedes + (document.corrects if isinstance(document, Finding) else ())


def cites(finding: Finding, rounds: Collection[str]) -> bool:
    """Whether it cites any of these ids, which need not be in the ledger any more."""
    return any(rounds_matching(citation.round, rounds) for citation in finding.evidence.values())
