"""New findings and decisions, with their evidence filled in and no number typed."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from benchledger.analysis.harms import undeclared_harms
from benchledger.analysis.ranking import is_headline, main_rankings
from benchledger.analysis.stored import analysis_of
from benchledger.core.clock import now
from benchledger.core.errors import InputError, Problem
from benchledger.core.files import write_atomically
from benchledger.core.result import Result
from benchledger.documents.library import Library, document_files
from benchledger.documents.lookups import one_line
from benchledger.documents.records import DECISIONS, FINDINGS
from benchledger.documents.typed_figures import typed_figures
from benchledger.ledger.workspace import Workspace
from benchledger.spec.fields import name_problem
from benchledger.trials.columns import ITEM

PROMPTS = ("Say what was chosen.", "Say what it rests on.")
"""What a new decision asks its author to write. The site leaves these out."""

_OPTIONAL_KEYS = (
    "# summary: Its one sentence for the home page. Look-ups work here too.",
    "# topic: The heading that the home page lists it under",
    "# featured: true",
)


def start_finding(workspace: Workspace, slug: str, source: str) -> Path:
    path = _free_path(workspace.root, FINDINGS, slug)
    stored = workspace.round_named(source)
    results = analysis_of(workspace, stored).results
    experiment = stored.plan.declaration
    boards = [ranking.headline for ranking in main_rankings(results)]
    cited = _to_cite(results, is_ranked=bool(boards))
    harms = (harm for harm in undeclared_harms(stored.plan, results, cited) if not harm.uncorrected)
    # Of several workloads' rankings none is the answer, so a claim goes before them.
    evidence = _named([*cited, *boards, *harms] if boards[1:] else [*boards, *cited, *harms])
    question = workspace.declaration_of(stored).question
    if not question or "{{" in question or typed_figures(question, experiment.metrics):
        question = _title_for(next(iter(evidence.values())), slug)
    header = [f"title: {_scalar(one_line(question))}", "status: current", _today()]
    header += [*_OPTIONAL_KEYS, "evidence:"]
    for name, result in evidence.items():
        header += [f"  {_scalar(name)}:", f"    round: {stored.id}"]
        header += [f"    result: {_scalar(result.id)}"]
        header += [f"    says: {result.publishable_verdict}"] if result.verdict else []
    _write(path, header, [_paragraph(name, result) for name, result in evidence.items()])
    return path


def start_decision(library: Library, slug: str, findings: Sequence[str]) -> Path:
    path = _free_path(library.workspace.root, DECISIONS, slug)
    grounds = [library.finding(name) for name in dict.fromkeys(findings)]
    header = [
        f"title: {_scalar(_title_from(slug))}",
        "status: proposed  # draft | proposed | accepted | rejected | superseded",
        _today(),
        f"findings: [{', '.join(_scalar(finding.slug) for finding in grounds)}]",
        "# chosen: The arm that was chosen, which the site marks in its figure",
        "locks: []  # [{file: config.yaml, key: retrieval.preset, value: fast}]",
        "rejected: []  # [{option: What else was tried, reason: Why it lost}]",
        "deferred: []  # [{option: What is left for later, reason: Why it can wait}]",
    ]
    figures = "\n".join(
        f"- {{{{ {finding.slug}/{name}.subject }}}}: {{{{ {finding.slug}/{name} }}}}"
        for finding in grounds
        if finding.status != "draft"
        for name in finding.evidence
    )
    prose = ["## Decision", PROMPTS[0], "## Why", figures or PROMPTS[1]]
    _write(path, header, prose)
    return path


def _to_cite(results: Sequence[Result], *, is_ranked: bool) -> list[Result]:
    """Every claim, or else the main metric's differences or levels; then the contract's levels.

    A ranking says all that the main metric's own results would.
    """
    first = results[0]
    main = [r for r in results if r.standing == "claim"] or [
        r
        for r in (() if is_ranked else results)
        if (r.kind, r.metric, r.standing) == (first.kind, first.metric, first.standing)
        and not r.between
        # Beyond the first slice there are only workloads. An unmeasured one supports nothing.
        and (r.slice == first.slice or (ITEM in (r.slice or {}) and r.value is not None))
    ]
    # A level without a floor would block the finding, and the gate checks its contract anyway.
    owed = (r for r in results if r.thresholds and r.noise_floor is not None)
    return [*main, *(result for result in owed if result not in main)]


def _named(results: Sequence[Result]) -> dict[str, Result]:
    named: dict[str, Result] = {}
    for position, result in enumerate(results, start=1):
        name = result.id
        if name_problem(name):
            subject = ["ranking"] if is_headline(result) else [result.metric, result.arm]
            words = "-".join([*subject, *(result.slice or {}).values()])
            name = re.sub(r"[^A-Za-z0-9_]+", "-", words).strip("-_")
        named[f"result-{position}" if name_problem(name) or name in named else name] = result
    return named


def _paragraph(name: str, result: Result) -> str:
    """Every word that depends on the outcome is a look-up, since the citation may change."""
    where = ", where {{ NAME.slice }}" if result.slice else ""
    if is_headline(result):
        lines = ["On {{ NAME.metric }}" + where + ", over {{ NAME.sample }}, {{ NAME }}."]
    elif result.kind == "level":
        level = "{{ NAME.arm }} measured {{ NAME }} on {{ NAME.metric }}"
        lines = [level + where + ", over {{ NAME.sample }}."]
    else:
        lines = [
            "**{{ NAME.subject }}.** From {{ NAME.baseline_value }} to {{ NAME.arm_value }},",
            "a difference of {{ NAME }} over {{ NAME.sample }}.",
        ]
    if result.verdict:
        lines.append("The verdict is {{ NAME.verdict }}.")
    if result.expect and result.held is not None:
        lines.append("The claim ({{ NAME.expect }}) {{ NAME.held }}.")
    return "\n".join(lines).replace("NAME", name)


def _free_path(root: Path, folder: str, slug: str) -> Path:
    if flaw := name_problem(slug):
        raise InputError(f"{flaw}.", code="invalid-name")
    if slug.lower() == "readme":
        raise InputError(
            f"{slug!r} is kept for a folder's own notes.",
            "Choose another name.",
            code="invalid-name",
        )
    for file in document_files(root, folder):
        if file.stem.lower() == slug.lower():
            name = file.relative_to(root).as_posix()
            raise InputError(
                Problem("already exists", name),
                "Edit it, or choose another name.",
                code="file-exists",
            )
    return root / folder / f"{slug}.md"


def _write(path: Path, header: list[str], paragraphs: list[str]) -> None:
    write_atomically(path, "\n".join(["---", *header, "---", "", "\n\n".join(paragraphs), ""]))


def _today() -> str:
    return f"date: {now():%Y-%m-%d}"


def _title_for(result: Result, slug: str) -> str:
    """A question, so that it stays true whatever the verdict."""
    if result.between:
        return _title_from(slug)
    if is_headline(result):
        title = f"How do the arms rank on {result.metric}?"
    elif result.baseline:
        title = f"How does {result.arm} compare with {result.baseline} on {result.metric}?"
    else:
        title = f"How does {result.arm} do on {result.metric}?"
    return _title_from(slug) if "{{" in title or typed_figures(title, [result.metric]) else title


def _title_from(slug: str) -> str:
    words = re.sub(r"[-_]+", " ", slug)
    return words[0].upper() + words[1:]


def _scalar(text: str) -> str:
    """Quoted only where YAML would read something else."""
    is_plain = re.fullmatch(r"[A-Za-z][\w ./?'()-]*", text) and not text.endswith(" ")
    if is_plain and text.lower() not in ("null", "true", "false"):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
