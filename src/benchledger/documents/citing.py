"""`bench cite`: moves findings' citations to the newest round derived from the same answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

from benchledger.analysis.derivations import with_arms_renamed
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import InputError, Problem
from benchledger.core.files import encode_like, read_text, write_atomically
from benchledger.core.result import Result
from benchledger.documents.library import Cited, Library, cites, counterpart
from benchledger.documents.records import FRONT_MATTER, Finding, parse_finding
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.editing import with_values
from benchledger.spec.yaml_file import Location


@dataclass(frozen=True)
class MovedCitation:
    """A citation that moved from the round `old` to the round `new`."""

    finding: str
    name: str
    old: str
    new: str
    says: str | None
    verdict: str | None
    """The verdict in the new round. `says` is not rewritten, since the prose must change too."""


def cite_derived(library: Library, slugs: Sequence[str]) -> list[MovedCitation]:
    """Move the citations of some findings, or of all that are in use. Write all files or none."""
    workspace, moved, texts = library.workspace, [], {}
    for finding in [library.finding(slug) for slug in slugs] or _in_use(library):
        values: dict[Location, str] = {}
        for name, citation in finding.evidence.items():
            old = library.cited(citation)
            if (new := _newest_derivation(workspace, old.stored)) is None:
                continue
            if (result := _counterpart(workspace, old, new)) is None:
                cause = f"{name}: {new.id} has no result like {old.result.id}"
                remedy = f"`bench show {new.id} --all` lists its results. Cite one by hand."
                problem = Problem(cause, finding.path, finding.line_of("evidence", name))
                raise InputError(problem, remedy, code="cannot-move-citation", round=new.id)
            values["evidence", name, "round"] = new.id
            if result.id != old.result.id:
                values["evidence", name, "result"] = result.id
            verdicts = citation.says, result.publishable_verdict
            moved.append(MovedCitation(finding.slug, name, old.stored.id, new.id, *verdicts))
        if values:
            texts[workspace.root / finding.path] = _edited(workspace, finding, values)
    for file, text in texts.items():
        write_atomically(file, encode_like(file.read_bytes(), text))
    return moved


def is_source_cited(workspace: Workspace, derived: StoredRound) -> bool:
    """Return whether `bench cite` could move a finding to this round."""
    sources = workspace.ledger.lineage(derived)[1:]
    return bool(sources) and any(cites(f, sources) for f in _in_use(Library(workspace)))


def _in_use(library: Library) -> list[Finding]:
    return [f for f in library.findings.values() if library.status_of(f) in ("current", "draft")]


def _newest_derivation(workspace: Workspace, stored: StoredRound) -> StoredRound | None:
    """Find the newest round that has all of a round's answers, preferring today's grader."""
    ledger = workspace.ledger
    answers, is_withdrawn = set(ledger.measured_rounds(stored)), ledger.withdrawal(stored)
    later = [
        other
        for other in ledger.derivations(stored)
        if other.derived_from and other.is_sealed and not ledger.withdrawal(other)
        if answers.issubset(ledger.measured_rounds(other))
        if other.plan.created > stored.plan.created or is_withdrawn
    ]
    later += filterfalse(ledger.withdrawal, ledger.top_ups_of(stored, stored.plan.declaration.arms))
    current = list(filter(workspace.has_todays_grading, later))
    if current or (later and workspace.has_todays_grading(stored) and not is_withdrawn):
        later = current
    return later[-1] if later else None


def _counterpart(workspace: Workspace, old: Cited, derived: StoredRound) -> Result | None:
    names = workspace.ledger.arms_as_in(old.stored, derived)
    if derived.grew_from:
        names |= workspace.ledger.kept_arms(old.stored, derived)
    results = analysis_of(workspace, derived).results
    return counterpart(with_arms_renamed(old.result, names), old.ranking, results)


def _edited(workspace: Workspace, finding: Finding, values: dict[Location, str]) -> str:
    """Set values in a finding's front matter, and check that no other citation changed with them.

    That can happen if citations share a YAML anchor.
    """
    text = read_text(workspace.root / finding.path, finding.path)
    if header := FRONT_MATTER.match(text):
        text = header[1] + with_values(header[2], values) + text[header.end(2) :]
    after = parse_finding(text, finding.slug, finding.path, workspace.parse_yaml).evidence
    for name, before in finding.evidence.items():
        for key in ("round", "result"):
            wanted = values.get(("evidence", name, key), getattr(before, key))
            if getattr(after[name], key) != wanted:
                cause = f"is laid out so that `evidence.{name}.{key}` cannot be edited safely"
                remedy = f"Set it to {wanted} yourself."
                raise InputError(Problem(cause, finding.path), remedy, code="cannot-edit-file")
    return text
