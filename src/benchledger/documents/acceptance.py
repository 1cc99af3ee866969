"""The evidence on which a decision was taken, which its findings may since have replaced.

Git has it: the findings as they stood in the commit that took the decision. A decision is taken
anew when its `date` changes, or when it goes back to `draft` or `proposed`.
"""

import json
from contextlib import suppress

from benchledger.core.errors import BenchError
from benchledger.documents.library import Library
from benchledger.documents.records import Decision, Finding, parse_decision, parse_finding
from benchledger.ledger.workspace import Workspace


def findings_when_taken(library: Library, decision: Decision) -> dict[str, Finding]:
    """By slug. Today's stand in where git has no earlier word, as before the first commit."""
    workspace = library.workspace
    findings = {finding.slug: finding for finding in library.findings_under(decision)}
    if not decision.is_taken or not (workspace.git and workspace.git.head):
        return findings
    paths = {slug: finding.path for slug, finding in findings.items()}
    git = workspace.git
    key = [git.head, git.is_shallow, decision.path, str(decision.date), paths]
    texts = workspace.cache.recall(
        "acceptance", key, lambda: json.dumps(_texts(workspace, decision, paths)).encode()
    )
    for slug, text in json.loads(texts).items():
        with suppress(BenchError):
            then = parse_finding(text, slug, paths[slug], workspace.parse_yaml)
            if "draft" not in (then.status, findings[slug].status):
                findings[slug] = then
    return findings


def _texts(workspace: Workspace, decision: Decision, paths: dict[str, str]) -> dict[str, str]:
    """Each finding's file, from the oldest commit in which the taken decision lists it."""
    git, texts = workspace.git, {}
    assert git is not None
    for commit in git.commits_touching([decision.path]):
        try:
            text = (git.file_at(commit, decision.path) or b"").decode(errors="replace")
            then = parse_decision(text, decision.slug, decision.path, workspace.parse_yaml)
        except BenchError:
            continue
        if not then.is_taken or then.date != decision.date:
            break
        for slug in then.findings:
            if slug in paths and (file := git.file_at(commit, paths[slug])):
                texts[slug] = file.decode(errors="replace")
    return texts
