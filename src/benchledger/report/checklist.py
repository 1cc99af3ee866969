"""Lays out the gate's report for people and for CI, and also a verification and the rules."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from benchledger.core.text import counted, grouped, printable
from benchledger.gate.check import Check, GateReport
from benchledger.gate.rule import Rule
from benchledger.ledger.workspace import Workspace
from benchledger.report.layout import Line, Section

if TYPE_CHECKING:
    from benchledger.gate.verification import Verification

_OBJECTIONS = {"block": "block", "warn": "warning", "waived": "waived check"}


def gate_sections(report: GateReport, *, verbose: bool = False) -> list[Section]:
    """Give a line to each subject without objections, a section to each other, then the total."""
    quiet, sections = [], []
    for name, checks in grouped(report.checks, _subject).items():
        if verbose or any(c.enforced and c.outcome in _OBJECTIONS for c in checks):
            lines = [*_objections(checks), *(_passes(checks) if verbose else ())]
            sections.append(Section(f"{name}: {_state(checks)}", lines))
        elif any(check.outcome != "not-applicable" for check in checks):
            quiet.append(Line(_state(checks), f"{name}:"))
    if not sections:
        return [Section("", [*quiet, _conclusion(report)])]
    return [Section("", quiet), *sections, Section("", [_conclusion(report)])]


def _subject(check: Check) -> str:
    return check.subject if check.kind == "ledger" else f"{check.kind} {check.subject}"


def _message(check: Check) -> str:
    place = f"{check.file}, line {check.line}: " if check.file and check.line else ""
    return place + check.message


def _state(checks: Sequence[Check]) -> str:
    if checks[0].enforced:
        return "blocked" if any(check.blocks for check in checks) else "passes"
    failed = ", ".join(dict.fromkeys(check.rule for check in checks if check.outcome == "block"))
    return f"under a banner; its page says that it fails {failed}" if failed else "under a banner"


def _objections(checks: Sequence[Check]) -> Iterator[Line]:
    for outcome in _OBJECTIONS:
        alike = (check for check in checks if check.outcome == outcome)
        for (rule, remedy, waiver), group in groupby(alike, lambda c: (c.rule, c.remedy, c.waiver)):
            yield from (Line(_message(check), f"{outcome} {rule}:", outcome) for check in group)
            yield Line(waiver or remedy, "because:" if waiver else "remedy:", nested=True)


def _passes(checks: Sequence[Check]) -> Iterator[Line]:
    yield from (Line(c.message, f"pass {c.rule}:", "pass") for c in checks if c.outcome == "pass")
    if idle := [check.rule for check in checks if check.outcome == "not-applicable"]:
        yield Line(", ".join(idle), "not applicable:")


def _conclusion(report: GateReport) -> Line:
    if report.message:
        return Line(report.message, "The gate does not pass.", "block")
    enforced: list[str] = [check.outcome for check in report.checks if check.enforced]
    tally = ", ".join(counted(enforced.count(key), noun) for key, noun in _OBJECTIONS.items())
    if report.passed:
        return Line(f"{tally}.", "The gate passes:", "pass")
    return Line(f"{tally}. `bench explain RULE` says more.", "The gate blocks:", "block")


def junit_xml(report: GateReport) -> str:
    root = Element("testsuites", name="publish-gate")
    for name, checks in grouped(report.checks, lambda c: f"{c.kind} {c.subject}").items():
        SubElement(root, "testsuite", name=printable(name)).extend(map(_test_case, checks))
    if report.message:
        suite = SubElement(root, "testsuite", name="gate")
        case = SubElement(suite, "testcase", classname="gate", name="something-to-check")
        SubElement(case, "failure", message=report.message)
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _test_case(check: Check) -> Element:
    case = Element("testcase", classname=printable(check.subject), name=check.rule)
    message = printable(_message(check))
    if check.blocks:
        SubElement(case, "failure", message=message).text = printable(check.remedy)
    elif check.outcome in ("pass", "warn"):
        SubElement(case, "system-out").text = f"{check.outcome}: {message}"
    else:
        why = f"waived: {printable(check.waiver)}" if check.waiver else check.outcome
        why = why if check.enforced else "under a banner"
        SubElement(case, "skipped", message=why).text = message
    return case


def annotations(report: GateReport, root: Path) -> Iterator[str]:
    """Write blocks and warnings as annotations for GitHub Actions."""

    def escaped(text: object, characters: str) -> str:
        return printable(str(text)).translate({ord(c): f"%{ord(c):02X}" for c in characters})

    # GitHub's paths start at the top of the repository, which may be above the project.
    folder = Path(git.project_folder if (git := Workspace(root).git) else ".")
    for check in report.checks:
        if check.enforced and check.outcome in ("block", "warn"):
            file = check.file and (folder / check.file).as_posix()
            known = {"file": file, "line": check.line, "title": f"{check.rule}: {check.subject}"}
            listed = ",".join(f"{k}=" + escaped(v, "%\n:,") for k, v in known.items() if v)
            text = escaped(f"{check.message} {check.remedy}", "%\n")
            yield f"::{'error' if check.blocks else 'warning'} {listed}::{text}"


def rule_sections(rules: Sequence[Rule]) -> list[Section]:
    """Explain one rule in full, or list several by group."""
    if len(rules) > 1:
        groups = grouped(rules, lambda rule: rule.group).items()
        return [Section(name, [Line(r.summary, f"{r.id}:") for r in own]) for name, own in groups]
    (rule,) = rules
    lines = [Line(rule.summary), Line(rule.why, "Why:"), Line(rule.remedy, "Remedy:")]
    return [Section(f"{rule.id}: {rule.group}", [*lines, Line(rule.on_waiving)])]


def verification_lines(found: "Verification") -> Iterator[str]:
    yield from found.problems
    yield from (f"Note: {note}" for note in found.notes)
    if found.passed:
        rounds, results = counted(found.rounds, "round"), counted(found.results, "result")
        yield f"Verified {rounds}: hashes and schemas hold, and {results} were computed again."
    else:
        yield (
            f"Verification failed: {counted(len(found.problems), 'problem')}. Restore a record "
            "from git, or remove its round in public with `bench amend remove`."
        )
