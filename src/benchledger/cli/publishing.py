"""The commands that write findings, check them, and publish them."""

import os
from pathlib import Path
from typing import Any

import click

from benchledger.cli import shared
from benchledger.cli.shared import chosen, flag, name_argument, option, print_report, project, tell
from benchledger.core.errors import CheckError, InputError, Problem, no_such
from benchledger.core.text import counted, some_of

task = shared.Task("Write and publish")


@task.group()
def new() -> None:
    """Start a finding or a decision."""


@new.command()
@click.argument("slug")
@option("--from", "EXPERIMENT|ROUND", "The round to cite.", "source", required=True)
def finding(slug: str, source: str) -> None:
    """Start ledger/findings/SLUG.md, with its evidence filled in."""
    path = os.path.relpath(project().new_finding(slug, source))
    print_report({"path": path}, [path])
    tell(f"Put it in your own words, then check it with `bench publish-gate {slug}`.")


@new.command()
@click.argument("slug")
@shared.repeatable("--from", "FINDING", "A finding that it rests on. Repeatable.", "findings")
def decision(slug: str, findings: tuple[str, ...]) -> None:
    """Start ledger/decisions/SLUG.md, as a proposal."""
    path = os.path.relpath(project().new_decision(slug, findings))
    print_report({"path": path}, [path])
    tell("Say what was chosen and why, then set its status to `accepted`.")


@task.command()
@name_argument("findings", "finding", nargs=-1, metavar="[FINDING]...")
def cite(findings: tuple[str, ...]) -> None:
    """Move findings' citations to regraded or reanalysed rounds.

    Each citation moves to the newest round that was derived from the same answers. By default it
    updates every current finding and draft. It never changes a finding's `says`.
    """
    moved = project().cite(*findings)
    lines = [*dict.fromkeys(f"{each.finding} now cites {each.new}." for each in moved)]
    lines += (
        f"{each.finding} says {each.says} of {each.name}, which is now {each.verdict}. "
        "Correct `says` and the text."
        for each in moved
        if each.says and each.says != each.verdict
    )
    last = "`bench sync` updates the bound numbers." if moved else "No citation needs to move."
    print_report({"moved": moved}, [*lines, last])


@task.command()
@flag("--check", "Write nothing, and exit with 1 if a number is out of date.")
def sync(check: bool) -> None:
    """Update the bound numbers in the README and other listed files.

    \b
    <!-- bench FINDING/NAME.FIELD --><!-- /bench -->   binds a number
    <!-- bench FINDING table --><!-- /bench -->        binds a finding's results

    If a finding is withdrawn or blocked, a word that says so replaces its numbers.
    """
    report, lines = project().sync(check=check), []
    for each in report.stale:
        is_table = "\n" in each.old + each.new
        change = "the table" if is_table else f"{each.old or '(empty)'} -> {each.new}"
        lines.append(f"{each.file}, line {each.line}: {each.target}: {change}")
    for warning in report.warnings:
        shared.warn(warning)
    for problem in report.problems:
        tell(f"Error: {problem}")
    total = f"{counted(report.bound, 'bound number')} in {counted(len(report.files), 'file')}"
    if report.problems:
        taken_out = f"Took out {counted(len(report.withheld), 'number')}, and wrote nothing else."
        tell(taken_out if report.withheld else "Nothing was written.")
    elif report.written:
        lines.append(f"Rewrote {len(report.stale)} of {total}.")
    else:
        stale = f"Stale: {len(report.stale)} of {total}. Run `bench sync`."
        lines.append(stale if report.stale else f"Up to date: {total}.")
    print_report(report, lines, passed=report.passed)


@task.command("publish-gate")
@name_argument(
    "name", "experiment", "round", "finding", metavar="[EXPERIMENT|ROUND|FINDING]", required=False
)
@shared.output_flag("all", "Also say what each passing rule found.", "--verbose", "-v")
@shared.markdown_option
@option("--junit", "FILE", "Also write JUnit XML to FILE. With -, print only the XML.")
def publish_gate(name: str | None, junit: str | None) -> None:
    """Check that the evidence supports what would be published. Exits with 1 if not.

    With no argument, it checks every published finding and decision, the files with bound
    numbers, and the ledger. It judges an experiment or a round as if a current finding cited its
    claims and its contract. If a finding and an experiment share the name, it checks the finding,
    and also the latest round if the finding does not cite it.
    """
    from benchledger.core.files import write_atomically
    from benchledger.report.checklist import annotations, gate_sections, junit_xml

    formats = {"json": chosen("json"), "markdown": chosen("markdown"), "junit": junit == "-"}
    shared.choose_one(**formats)
    report = project().publish_gate(name)
    if junit == "-":
        click.echo(junit_xml(report), nl=False)
    else:
        print_report(report, gate_sections(report, verbose=chosen("all")))
        if junit:
            write_atomically(Path(junit), junit_xml(report), durable=False)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for line in annotations(report, project().root):
            click.echo(line, err=any(formats.values()))
    click.get_current_context().exit(0 if report.passed else 1)


@task.command()
@name_argument("rule", "rule", required=False)
def explain(rule: str | None) -> None:
    """Explain a rule of the gate, or list the rules."""
    from benchledger.gate.rulebook import RULES, rules_of
    from benchledger.report.checklist import rule_sections
    from benchledger.spec.loading import load_config

    try:
        known = rules_of(load_config(project().root).gate)
    except InputError:  # Outside a project there are only the built-in rules.
        known = RULES
    if rule and rule not in known:
        raise no_such("rule", rule, known)
    found = [known[rule]] if rule else [*known.values()]
    print_report({"rules": [each.described() for each in found]}, rule_sections(found))


@task.command()
@flag("--serve", "Preview the site, including everything that is not published.")
@option("--port", "N", "The preview's port: 8000.", type=click.IntRange(1, 65535), default=8000)
def site(serve: bool, port: int) -> None:
    """Build the findings website in public/.

    The site holds the findings that are not drafts, their decisions, the experiments that they
    cite, and experiments with `publish: true`. It is built even if the gate blocks. A blocked
    finding shows only its checklist, without its text or numbers.
    """
    shared.choose_one(serve=serve, json=chosen("json"))
    if serve:
        project().serve_site(port, tell)
        return
    built = project().site()
    for warning in built.warnings:
        shared.warn(warning)
    if built.blocked:
        tell(f"Shown as blocked: {some_of(built.blocked)}. `bench publish-gate` says why.")
    lines = [*built.summary, f"The site is at {built.index}"]
    print_report(built, lines, passed=not (built.refusals and chosen("json")))
    if built.refusals:
        remedy = "MkDocs's strict mode refuses these. public/ was updated anyway."
        raise CheckError([*map(Problem, built.refusals)], remedy, code="site-refused")


@task.command()
@name_argument("name", "finding", metavar="FINDING|ROUND")
@option("--to", "FILE", "A figure (.svg, .png, .pdf) or a table (.tex, .md, .csv).", required=True)
@option("--result", "NAME", "Export only this result. Give its name in the finding, or its id.")
@flag("--macros", "Write a finding's numbers as LaTeX macros.")
def export(to: str, **options: Any) -> None:
    """Write a figure or a table for a paper or a slide.

    The file states its sample, qualifier, date and round, and says so if it has not passed the
    gate. Withdrawn and blocked numbers are refused. An experiment's name means its latest round,
    unless a finding has that name.
    """
    warnings: list[str] = []
    project().export(to=to, warn=warnings.append, **options)
    for warning in warnings:
        shared.warn(warning)
    print_report({"path": to, "warnings": warnings}, [f"Wrote {to}."])
    if options["macros"]:
        tell("Add it to `gate.files` in bench.yaml, and `bench sync` will keep it up to date.")
