"""`bench new`, `bench cite`, `bench sync`, `bench site` and `bench export`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from benchledger.cli.shared import (
    choose_one,
    json_option,
    names_of,
    print_fields,
    print_json,
    project,
    say,
    tell,
)

if TYPE_CHECKING:
    from benchledger.documents.sync import SyncReport


@click.group()
def new() -> None:
    """Start a finding or a decision."""


@new.command()
@click.argument("slug")
@click.option(
    "--from",
    "source",
    required=True,
    metavar="EXPERIMENT|ROUND",
    help="The round to cite, or the experiment whose latest round to cite.",
)
@json_option
def finding(slug: str, source: str, as_json: bool) -> None:
    """Start ledger/findings/SLUG.md, with its evidence filled in."""
    _print_path(project().new_finding(slug, source), as_json)
    tell(f"Put it in your own words, then check it with `bench publish-gate {slug}`.")


@new.command()
@click.argument("slug")
@click.option(
    "--from",
    "findings",
    multiple=True,
    metavar="FINDING",
    help="A finding that it rests on. Can be repeated.",
)
@json_option
def decision(slug: str, findings: tuple[str, ...], as_json: bool) -> None:
    """Start ledger/decisions/SLUG.md, as a proposal."""
    _print_path(project().new_decision(slug, findings), as_json)
    tell("Say what was chosen and why, then set its status to `accepted`.")


def _print_path(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": os.path.relpath(path)})
    else:
        say(os.path.relpath(path))


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a number is stale.")
@json_option
@click.pass_context
def sync(ctx: click.Context, check: bool, as_json: bool) -> None:
    """Rewrite the bound numbers in the README and other listed files.

    \b
    <!-- bench FINDING/NAME.FIELD --><!-- /bench -->   binds a number
    <!-- bench FINDING table --><!-- /bench -->        binds a finding's results

    The numbers of a withdrawn finding, or of one that the gate blocks, give way to a word.
    """
    report = project().sync(check=check)
    if as_json:
        print_json(report.to_dict())
    else:
        _print_sync(report)
    ctx.exit(0 if report.passed else 1)


def _print_sync(report: "SyncReport") -> None:
    from benchledger.core.numbers import counted

    for update in report.stale:
        change = (
            "the table"
            if "\n" in update.old + update.new
            else f"{update.old or '(empty)'} -> {update.new}"
        )
        say(f"{update.file}, line {update.line}: {update.target}: {change}")
    for warning in report.warnings:
        tell(f"Warning: {warning}")
    for problem in report.problems:
        tell(f"Error: {problem}")
    total = f"{counted(report.bound, 'bound number')} in {counted(len(report.files), 'file')}"
    if report.problems:
        taken_out = f"Took out {counted(len(report.withheld), 'number')}, and wrote nothing else."
        tell(taken_out if report.withheld else "Nothing was written.")
    elif report.written:
        say(f"Rewrote {len(report.stale)} of {total}.")
    elif report.stale:
        say(f"Stale: {len(report.stale)} of {total}. Run `bench sync`.")
    else:
        say(f"Up to date: {total}.")


@click.command()
@click.option("--serve", is_flag=True, help="Preview, with all that is not published.")
@click.option(
    "--port", type=click.IntRange(1, 65535), default=8000, show_default=True, help="For --serve."
)
@json_option
def site(serve: bool, port: int, as_json: bool) -> None:
    """Build the findings website in public/.

    It holds the findings that are not drafts, their decisions, the experiments that they cite,
    and those that say `publish: true`. It is built whatever the gate says: a blocked finding
    shows its checklist, and neither its prose nor its numbers.
    """
    from benchledger.core.errors import CheckError, Problem
    from benchledger.core.text import some_of

    choose_one(serve=serve, json=as_json)
    if serve:
        project().serve_site(port, tell)
        return
    built = project().site()
    if as_json:
        print_fields(built)
        click.get_current_context().exit(1 if built.refusals else 0)
    for warning in built.warnings:
        tell(f"Warning: {warning}")
    if built.blocked:
        tell(f"Shown as blocked: {some_of(built.blocked)}. `bench publish-gate` says why.")
    for line in built.summary:
        say(line)
    say(f"The site is at {built.index}")
    if built.refusals:
        raise CheckError(
            [Problem(refusal) for refusal in built.refusals],
            "MkDocs's strict mode refuses these. public/ is up to date all the same.",
            code="site-refused",
        )


@click.command()
@click.argument("name", metavar="FINDING|ROUND", shell_complete=names_of("finding"))
@click.option(
    "--to",
    required=True,
    type=click.Path(dir_okay=False),
    help="A figure (.svg, .png or .pdf), or a table (.tex, .md or .csv).",
)
@click.option(
    "--result", metavar="NAME", help="Only this result: its name in the finding, or its id."
)
@click.option("--macros", is_flag=True, help="Write a finding's numbers as LaTeX macros.")
def export(name: str, to: str, result: str | None, macros: bool) -> None:
    """Write a figure or a table for a paper or a slide.

    It carries its sample, qualifier, date and round, and says so if it has not passed the gate.
    Withdrawn and blocked numbers are refused. The name of an experiment means its latest round,
    unless a finding has that name.
    """
    project().export(name, to, result=result, macros=macros, warn=lambda s: tell(f"Warning: {s}"))
    say(f"Wrote {to}.")
    if macros:
        tell("Add it to `gate.files` in bench.yaml, and `bench sync` will keep it up to date.")


@click.command()
@click.argument("findings", metavar="[FINDING]...", nargs=-1, shell_complete=names_of("finding"))
@json_option
def cite(findings: tuple[str, ...], as_json: bool) -> None:
    """Move findings' citations to regraded or reanalysed rounds.

    Each goes to the newest round that was derived from its answers. By default every current
    finding and draft is moved. What a finding `says` is never rewritten.
    """
    moved = project().cite(*findings)
    if as_json:
        print_json({"moved": [vars(each) for each in moved]})
        return
    for finding, new in dict.fromkeys((each.finding, each.new) for each in moved):
        say(f"{finding} now cites {new}.")
    for each in moved:
        if each.says and each.says != each.verdict:
            found = f"{each.finding} says {each.says} of {each.name}, which is now {each.verdict}"
            say(f"{found}: correct `says`, and the prose.")
    say("`bench sync` updates the bound numbers." if moved else "No citation has a derived round.")
