"""`bench new`: starts a finding or a decision, with its evidence filled in."""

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
"""The placeholders in a new decision. The site leaves them out."""


def start_finding(workspace: Workspace, slug: str, source: str) -> Path:
    path, stored = _free_path(workspace.root, FINDINGS, slug), workspace.round_named(source)
    results = analysis_of(workspace, stored).results
    boards = [ranking.headline for ranking in main_rankings(results)]
    cited = _to_cite(results, [board.arm for board in boards])
    harms = (harm for harm in undeclared_harms(stored.plan, results, cited) if not harm.uncorrected)
    # If each workload has its own ranking, none of them is the answer, so claims go first.
    evidence = _named([*cited, *boards, *harms] if boards[1:] else [*boards, *cited, *harms])
    metrics, first = stored.plan.declaration.metrics, next(iter(evidence.values()))
    questions = filter(None, [workspace.declaration_of(stored).question, _question_about(first)])
    titles = (q for q in questions if "{{" not in q and not typed_figures(q, metrics))
    header = [
        "status: current",
        "# summary: One sentence for the home page. Look-ups work here too.",
        "# topic: The heading that the home page lists it under",
        "# featured: true",
        "evidence:",
    ]
    for name, result in evidence.items():
        header += [f"  {_scalar(name)}:", f"    round: {stored.id}"]
        header += [f"    result: {_scalar(result.id)}"]
        header += [f"    says: {result.publishable_verdict}"] if result.verdict else []
    return _write(path, next(titles, ""), header, [_paragraph(*each) for each in evidence.items()])


def start_decision(library: Library, slug: str, findings: Sequence[str]) -> Path:
    path = _free_path(library.workspace.root, DECISIONS, slug)
    grounds = [library.finding(name) for name in dict.fromkeys(findings)]
    header = [
        "status: proposed  # draft | proposed | accepted | rejected | superseded",
        f"findings: [{', '.join(_scalar(finding.slug) for finding in grounds)}]",
        "# chosen: The arm that was chosen, which the site marks in its figure",
        "locks: []  # [{file: config.yaml, key: retrieval.preset, value: fast}]",
        "rejected: []  # [{option: What else was tried, reason: Why it lost}]",
        "deferred: []  # [{option: What is left for later, reason: Why it can wait}]",
    ]
    targets = (f"{f.slug}/{name}" for f in grounds if f.status != "draft" for name in f.evidence)
    figures = "\n".join(f"- {{{{ {name}.subject }}}}: {{{{ {name} }}}}" for name in targets)
    return _write(path, "", header, ["## Decision", PROMPTS[0], "## Why", figures or PROMPTS[1]])


def _to_cite(results: Sequence[Result], leaders: Sequence[str]) -> list[Result]:
    """Choose what to cite: every claim or else the main metric's results, then contract levels.

    Beside one ranking, the only main result is its leader's gain over the baseline, if it has one.
    """
    first = results[0]
    main = [r for r in results if r.standing == "claim"] or [
        r
        for r in results
        if not leaders or ([r.arm] == leaders and r.verdict == "improved" and _is_undoubted(r))
        if (r.kind, r.metric, r.standing) == (first.kind, first.metric, first.standing)
        and not r.between
        # Of the other slices, cite only the workloads that were measured.
        and (r.slice == first.slice or (ITEM in (r.slice or {}) and r.value is not None))
    ]
    # A level without a noise floor would block the finding. The gate checks its contract anyway.
    owed = (r for r in results if r.thresholds and r.noise_floor is not None)
    return [*main, *(result for result in owed if result not in main)]


def _is_undoubted(result: Result) -> bool:
    return all(caveat.severity == "note" for caveat in result.caveats)


def _named(results: Sequence[Result]) -> dict[str, Result]:
    """Give each result a name that a look-up can use."""
    named: dict[str, Result] = {}
    for position, result in enumerate(results, start=1):
        if name_problem(name := result.id):
            subject = ["ranking"] if is_headline(result) else [result.metric, result.arm]
            words = "-".join([*subject, *(result.slice or {}).values()])
            name = re.sub(r"[^A-Za-z0-9_]+", "-", words).strip("-_")
        named[f"result-{position}" if name_problem(name) or name in named else name] = result
    return named


def _question_about(result: Result) -> str | None:
    """Write a title as a question, so that it stays true whatever the verdict."""
    if result.between:
        return None
    if is_headline(result):
        return f"How do the arms rank on {result.metric}?"
    verb = f"compare with {result.baseline}" if result.baseline else "do"
    return f"How does {result.arm} {verb} on {result.metric}?"


def _paragraph(name: str, result: Result) -> str:
    """Describe a result using only look-ups, so that the text follows a change of citation."""
    scope = (", where {{ NAME.slice }}" if result.slice else "") + ", over {{ NAME.sample }}"
    if is_headline(result):
        lines = ["On {{ NAME.metric }}" + scope + ", {{ NAME }}."]
    elif result.kind == "level":
        lines = ["{{ NAME.arm }} measured {{ NAME }} on {{ NAME.metric }}" + scope + "."]
    else:
        lines = ["**{{ NAME.subject }}.** From {{ NAME.baseline_value }} to {{ NAME.arm_value }},"]
        lines.append("a difference of {{ NAME }} over {{ NAME.sample }}.")
    if result.verdict:
        lines.append("The verdict is {{ NAME.verdict }}.")
    if result.expect and result.held is not None:
        lines.append("The claim ({{ NAME.expect }}) {{ NAME.held }}.")
    return "\n".join(lines).replace("NAME", name)


def _free_path(root: Path, folder: str, slug: str) -> Path:
    reserved = f"{slug!r} is reserved for notes on the folder" if slug.lower() == "readme" else None
    if flaw := name_problem(slug) or reserved:
        raise InputError(f"{flaw}.", "Choose another name.", code="invalid-name", name=slug)
    for file in document_files(root, folder):
        if file.stem.lower() == slug.lower():
            problem = Problem("already exists", file.relative_to(root).as_posix())
            raise InputError(problem, "Edit it, or choose another name.", code="file-exists")
    return root / folder / f"{slug}.md"


def _write(path: Path, title: str, header: list[str], paragraphs: list[str]) -> Path:
    """Write a document. Without a title, it gets one from its file's name."""
    words = re.sub(r"[-_]+", " ", path.stem)
    title = _scalar(one_line(title or words[0].upper() + words[1:]))
    front = ["---", f"title: {title}", f"date: {now():%Y-%m-%d}", *header, "---"]
    write_atomically(path, "\n\n".join(["\n".join(front), *paragraphs]) + "\n")
    return path


def _scalar(text: str) -> str:
    """Quote text if YAML would otherwise read it as something else."""
    is_plain = re.fullmatch(r"[A-Za-z][\w ./?'()-]*", text) and not text.endswith(" ")
    if is_plain and text.lower() not in ("null", "true", "false"):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
