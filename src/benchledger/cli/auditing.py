"""`bench audit`: check a judge against trusted labels."""

from pathlib import Path

import click

from benchledger.cli.shared import json_option, names_of, print_fields, print_sections, project, say

_round_argument = click.argument(
    "name", metavar="EXPERIMENT|ROUND", shell_complete=names_of("experiment", "round")
)
_EXISTING = click.Path(exists=True, path_type=Path)


@click.group()
def audit() -> None:
    """Check a round's judge against labels that you trust."""


@audit.command()
@_round_argument
@click.option("--items", metavar="N", default=100, show_default=True, help="How many to draw.")
@click.option("--out", metavar="FILE", required=True, type=Path, help="The sheet: .csv or .xlsx.")
@click.option("--column", metavar="NAME", help="The column of the output that holds the answer.")
@click.option(
    "--answers",
    metavar="PATH",
    multiple=True,
    type=_EXISTING,
    help="For an imported round: its files, or their folder. Repeatable.",
)
@json_option
def sample(
    name: str, items: int, out: Path, column: str | None, answers: tuple[Path, ...], as_json: bool
) -> None:
    """Write a blind sheet of answers to label.

    The items are drawn at random, and always the same for one round. Each arm's answer to each is
    on the sheet, with neither arm nor score.
    """
    from shlex import quote

    from benchledger.core.numbers import counted

    sheet = project().audit_sample(name, out, items=items, column=column, answers=answers)
    if as_json:
        print_fields(sheet)
        return
    say(f"Wrote {out}: {counted(sheet.answers, 'answer')} to {counted(len(sheet.items), 'item')}.")
    for note in sheet.notes:
        say(note)
    say(f"Then: bench audit record {sheet.round} {quote(str(out))} --by WHO")


@audit.command()
@_round_argument
@click.argument("file", type=_EXISTING)
@click.option("--by", metavar="TEXT", required=True, help="Who or what labelled. It is published.")
@click.option("--metric", metavar="NAME", help="The score that was labelled, if not the first.")
@json_option
def record(name: str, file: Path, by: str, metric: str | None, as_json: bool) -> None:
    """Record labels as an amendment, and show what they say of the judge.

    FILE is a sheet of `bench audit sample`, filled in, or a table of `item`, `arm` and `label`.
    The ledger gets the labels and ids, and no answer's text.
    """
    from benchledger.core.text import some_of
    from benchledger.report.audit import audit_sections

    amended = project().audit_record(name, file, by=by, metric=metric)
    results = project().show(amended.rounds[0]).results
    if as_json:
        print_fields(amended, results=[result for result in results if result.audit])
        return
    for line in (amended.summary, f"Wrote {amended.path}.", *amended.notes, ""):
        say(line)
    print_sections(audit_sections(results))
    blocked = [
        result.id
        for result in results
        if any((c.rule, c.severity) == ("judge", "block") for c in result.caveats)
    ]
    if blocked:
        say(f"\nThe rule `judge` now blocks a finding that rests on {some_of(blocked, 3)}.")
    for slug, status in amended.findings.items():
        say(f"It reaches the finding {slug} ({status}).")
