"""`bench cite`: moves findings' citations to the newest round derived from the same answers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from benchledger.analysis.derivations import with_arms_renamed
from benchledger.analysis.ranking import rankings
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import InputError, Problem
from benchledger.core.files import encode_like, read_text, write_atomically
from benchledger.core.result import Result, plain_id
from benchledger.documents.library import Cited, Library, cites
from benchledger.documents.records import Finding, parse_finding
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.editing import with_values
from benchledger.spec.yaml_file import Location

_HEADER = re.compile(r"\A(\ufeff?\s*---[ \t]*\r?\n)(.*?)(?=^(?:---|\.\.\.)[ \t]*\r?$)", re.M | re.S)


@dataclass(frozen=True)
class MovedCitation:
    finding: str
    name: str
    old: str
    new: str
    """Rounds' ids."""
    says: str | None
    verdict: str | None
    """In the new round. `says` is never rewritten, since the prose must change with it."""


def cite_derived(library: Library, slugs: Sequence[str]) -> list[MovedCitation]:
    """By default, of every current finding and draft. Nothing is written unless all can be."""
    findings = [library.finding(slug) for slug in slugs] or _in_use(library)
    moved, texts = [], {}
    for finding in findings:
        values: dict[Location, str] = {}
        for name, old, new in _moves(library, finding):
            values["evidence", name, "round"] = new.stored.id
            if new.result.id != old.result.id:
                values["evidence", name, "result"] = new.result.id
            says, rounds = finding.evidence[name].says, (old.stored.id, new.stored.id)
            moved.append(
                MovedCitation(finding.slug, name, *rounds, says, new.result.publishable_verdict)
            )
        if values:
            texts[finding.path] = _rewritten(library, finding, values)
    for path, text in texts.items():
        file = library.workspace.root / path
        write_atomically(file, encode_like(file.read_bytes(), text))
    return moved


def is_source_cited(workspace: Workspace, derived: StoredRound) -> bool:
    """Whether `bench cite` has a finding to move."""
    sources = workspace.ledger.lineage(derived)[1:]
    return bool(sources) and any(cites(f, sources) for f in _in_use(Library(workspace)))


def _in_use(library: Library) -> list[Finding]:
    return [f for f in library.findings.values() if library.status_of(f) in ("current", "draft")]


def _moves(library: Library, finding: Finding) -> Iterator[tuple[str, Cited, Cited]]:
    for name, citation in finding.evidence.items():
        old = library.cited(citation)
        if newest := _newest_derivation(library, old.stored):
            if (result := _counterpart(library, old, newest)) is None:
                cause = f"{name}: {newest.id} has no result like {old.result.id}"
                remedy = f"`bench show {newest.id} --all` lists its results: cite one by hand."
                raise InputError(
                    Problem(cause, finding.path, citation.line), remedy, code="cannot-move-citation"
                )
            yield name, old, Cited(newest, result)


def _newest_derivation(library: Library, stored: StoredRound) -> StoredRound | None:
    """Of all its answers, since a part of a pool does not stand for the pool; and never away from
    today's grading."""
    workspace, ledger = library.workspace, library.workspace.ledger
    answers = set(ledger.measured_rounds(stored))
    later = [
        other
        for other in ledger.derivations(stored)
        if other.derived_from and other.is_sealed and not ledger.withdrawal(other)
        if answers.issubset(ledger.measured_rounds(other))
        if other.plan.created > stored.plan.created or ledger.withdrawal(stored)
    ]
    later += filterfalse(ledger.withdrawal, ledger.top_ups_of(stored, stored.plan.declaration.arms))
    current = list(filter(workspace.has_todays_grading, later))
    if current or (
        later and workspace.has_todays_grading(stored) and not ledger.withdrawal(stored)
    ):
        later = current
    return later[-1] if later else None


def _counterpart(library: Library, old: Cited, derived: StoredRound) -> Result | None:
    results = analysis_of(library.workspace, derived).results
    if old.ranking:
        return next((r.headline for r in rankings(results) if r.id == old.ranking.id), None)
    ledger = library.workspace.ledger
    names = ledger.arms_as_in(old.stored, derived)
    if derived.grew_from:
        names |= ledger.kept_arms(old.stored, derived)
    wanted = plain_id(with_arms_renamed(old.result, names))
    alike = [r for r in results if plain_id(r) == wanted]
    return min(alike, key=lambda result: result.id != old.result.id, default=None)


def _rewritten(library: Library, finding: Finding, values: dict[Location, str]) -> str:
    """Read back, because through an anchor one edit can reach other citations."""
    text = read_text(library.workspace.root / finding.path, finding.path)
    if header := _HEADER.match(text):
        text = header[1] + with_values(header[2], values) + text[header.end() :]
    after = parse_finding(text, finding.slug, finding.path, library.workspace.parse_yaml).evidence
    for name, before in finding.evidence.items():
        for key in ("round", "result"):
            wanted = values.get(("evidence", name, key), getattr(before, key))
            if getattr(after[name], key) != wanted:
                cause = f"is laid out so that `evidence.{name}.{key}` cannot be edited safely"
                raise InputError(
                    Problem(cause, finding.path),
                    f"Set it to {wanted} yourself.",
                    code="cannot-edit-file",
                )
    return text
