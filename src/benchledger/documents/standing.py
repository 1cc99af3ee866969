"""Decides whether a finding is still current, and recovers the evidence of a past decision."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import BenchError, InputError
from benchledger.core.result import Result
from benchledger.core.text import some_of
from benchledger.documents.library import Cited, Library
from benchledger.documents.outdated import Outdating, outdatings
from benchledger.documents.records import Decision, Finding, parse_decision, parse_finding


class Lapse(NamedTuple):
    """Why a finding is not current."""

    reason: str
    withdrawn: bool = False
    """True if the numbers were wrong, and are not merely old."""


def lapse_of(library: Library, finding: Finding) -> Lapse | None:
    """Say why a finding is not current, whatever its status says. Return None if it is current."""
    status, slug, changes = library.status_of(finding), finding.slug, list[Outdating]()
    if status == "withdrawn":
        return Lapse(f"{slug} is withdrawn", withdrawn=True)
    for name, citation in {c.round: c for c in finding.evidence.values()}.items():
        try:
            stored = library.workspace.ledger.find_round(citation.round)
        except InputError:
            # Deleting a round must have the same effect as withdrawing it.
            changes.append(Outdating("withdrawn", f"{name} is not in the ledger", ""))
        else:
            cited = [c.result for c in finding.evidence.values() if c.round == name]
            changes += outdatings(library.workspace, stored, cited)
    if gone := next((change for change in changes if change.effect == "withdrawn"), None):
        return Lapse(f"{slug} has lost its evidence: {gone.message}", withdrawn=True)
    if newer := library.superseded_by(finding):
        return Lapse(f"{slug} is superseded by {some_of(f.slug for f in newer)}")
    if status != "current":
        return Lapse(f"{slug} has the status {status}")
    reasons = (f"{slug} is no longer current: {c.message}" for c in changes if c.blocks)
    return next(map(Lapse, reasons), None)


def is_historical(library: Library, decision: Decision) -> bool:
    """Return whether a decision is no longer in force, or rests on an outdated finding."""
    return library.status_of(decision) in ("superseded", "rejected") or any(
        library.status_of(finding) not in ("draft", "exploratory") and lapse_of(library, finding)
        for finding in library.findings_under(decision)
    )


def findings_when_taken(library: Library, decision: Decision) -> dict[str, Finding]:
    """Read a decision's findings, by slug, from the commit in which the decision was taken.

    A decision counts as taken again when its `date` changes, or after it goes back to `draft` or
    `proposed`. Where git has no earlier version of a finding, today's is used.
    """
    git, parse = library.workspace.git, library.workspace.parse_yaml
    today = {finding.slug: finding for finding in library.findings_under(decision)}
    if not (decision.is_taken and git and git.head):
        return today

    def text_at(commit: str, path: str) -> str:
        return (git.file_at(commit, path) or b"").decode(errors="replace")

    found = dict(today)
    for commit in git.commits_touching([decision.path]):
        try:
            then = parse_decision(text_at(commit, decision.path), "", decision.path, parse)
        except BenchError:
            continue
        if not then.is_taken or then.date != decision.date:
            break
        for slug in today.keys() & then.findings:
            with suppress(BenchError):
                path = today[slug].path
                earlier = parse_finding(text_at(commit, path), slug, path, parse)
                is_draft = "draft" in (earlier.status, today[slug].status)
                found[slug] = today[slug] if is_draft else earlier
    return found


class ThenAndNow(NamedTuple):
    """A result as it was when a decision was taken, and its counterpart today."""

    finding: Finding
    then: Cited
    now: Cited | None
    """What the finding cites instead today, or else the same result of a later round."""
    comparable: bool
    """True if both were measured with the same instrument and judge, on the same items."""


def then_and_now(library: Library, decision: Decision) -> Iterator[ThenAndNow]:
    """Yield each published result that the decision was taken on, with today's."""
    for finding in findings_when_taken(library, decision).values():
        for name, citation in finding.evidence.items() if finding.status != "draft" else ():
            try:
                then = library.cited(citation)
            except BenchError:
                continue
            now, today = _in_latest_round(library, then), library.findings[finding.slug].evidence
            new = today.get(name, citation)
            if (new.round, new.result) != (citation.round, citation.result):
                with suppress(BenchError):
                    now = library.cited(new)
            changes = library.workspace.ledger.changes(then.stored, now.stored) if now else []
            comparable = now is not None and not any(c.ends_comparability for c in changes)
            yield ThenAndNow(finding, then, now, comparable)


def _in_latest_round(library: Library, then: Cited) -> Cited | None:
    def quantity(r: Result) -> tuple[object, ...]:
        return r.kind, r.metric, r.summary, r.arms, r.slice, r.between

    latest = library.workspace.ledger.latest(then.stored.experiment)
    if latest is None or latest.seal_problems or latest.plan.created <= then.stored.plan.created:
        return None
    # A claim may since have been renamed, so match on what it measures and not on its id.
    results = analysis_of(library.workspace, latest).results
    alike = [result for result in results if quantity(result) == quantity(then.result)]
    return Cited(latest, min(alike, key=lambda r: r.id != then.result.id)) if alike else None
