"""`bench withdraw` and `bench amend`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from benchledger.cli.shared import json_option, names_of, print_fields, project, say

if TYPE_CHECKING:
    from benchledger.amending.amendments import Amended

reason_option = click.option("--reason", required=True, help="Why. It is published.")


@click.command()
@click.argument("rounds", metavar="[ROUND]...", nargs=-1, shell_complete=names_of("round"))
@click.option("--instrument", metavar="HASH", help="Every round measured with this instrument.")
@reason_option
@json_option
def withdraw(rounds: tuple[str, ...], instrument: str | None, reason: str, as_json: bool) -> None:
    """Withdraw rounds in public. Their records stay."""
    _print(project().withdraw(*rounds, instrument=instrument, reason=reason), as_json)


@click.group()
def amend() -> None:
    """Append a public note on recorded rounds."""


@amend.command()
@click.argument("name", metavar="EXPERIMENT|ROUND", shell_complete=names_of("experiment", "round"))
@reason_option
@json_option
def equivalent(name: str, reason: str, as_json: bool) -> None:
    """Say that an edited instrument measures the same as in a round, by default the latest.

    After a new pin, record that the round's items are unchanged, for clones without the data.
    """
    _print(project().amend_equivalent(name, reason=reason), as_json)


@amend.command()
@click.argument("rounds", metavar="[ROUND]...", nargs=-1, shell_complete=names_of("round"))
@click.option("--all", "everything", is_flag=True, help="Every round of the ledger.")
@reason_option
@json_option
def remove(rounds: tuple[str, ...], everything: bool, reason: str, as_json: bool) -> None:
    """Record that rounds are deleted. They still count as looks at a holdout."""
    _print(project().amend_remove(*rounds, everything=everything, reason=reason), as_json)


@amend.command()
@click.argument("name", metavar="ROUND", shell_complete=names_of("round"))
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--outcome", metavar="METRIC/ARM", help="Split the items by this outcome.")
@click.option("--item", metavar="COLUMN", help="The column of FILE that names the items.")
@click.option("--tag", "columns", metavar="COLUMN", multiple=True, help="Take only this column.")
@reason_option
@json_option
def tags(
    name: str,
    file: Path | None,
    outcome: str | None,
    item: str | None,
    columns: tuple[str, ...],
    reason: str,
    as_json: bool,
) -> None:
    """Tag a round's items after the fact, for slices that are labelled post hoc.

    FILE is a table with an item column; its other columns are tags. With FILE, --outcome says
    that those tags were derived from an outcome.
    """
    _print(
        project().amend_tags(name, file, outcome=outcome, item=item, tags=columns, reason=reason),
        as_json,
    )


def _print(amended: "Amended", as_json: bool) -> None:
    if as_json:
        print_fields(amended)
        return
    say(amended.summary)
    say(f"Reason, as published: {amended.amendment.reason}")
    for kind, statuses in (("finding", amended.findings), ("decision", amended.decisions)):
        for slug, status in statuses.items():
            say(f"It reaches the {kind} {slug} ({status}).")
    if amended.findings:
        say("`bench publish-gate` says what that means for them and their bound numbers.")
    else:
        say("It reaches no finding.")
    say(f"Wrote {amended.path}.")
    for note in amended.notes:
        say(note)
