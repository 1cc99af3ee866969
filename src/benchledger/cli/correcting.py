"""The commands that check the ledger and add corrections to it."""

from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any

import click

from benchledger.cli import shared
from benchledger.cli.shared import name_argument, option, print_report, project, repeatable
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted, some_of
from benchledger.report.layout import Section

if TYPE_CHECKING:
    from benchledger.amending.amendments import Amended

task = shared.Task("Check and correct the record")

_EXISTING = click.Path(exists=True, path_type=Path)
_rounds_argument = name_argument("rounds", "round", nargs=-1, metavar="[ROUND]...")
_reason_option = option("--reason", "TEXT", "Why you do this. It is published.", required=True)


@task.command()
def verify() -> None:
    """Check every hash and schema, and recompute every result.

    It works offline, uses no cache, and runs none of the project's code.
    """
    from benchledger.report.checklist import verification_lines

    found = project().verify()
    print_report(found, verification_lines(found), passed=found.passed)


@task.group()
def audit() -> None:
    """Check a round's judge against labels that you trust."""


@audit.command()
@shared.round_argument
@option("--items", "N", "How many items to draw.", default=100, show_default=True)
@option("--out", "FILE", "The sheet to write: .csv or .xlsx.", required=True)
@option("--column", "NAME", "The column of the output that holds the answer.")
@repeatable("--answers", "PATH", "An imported round's files or folder. Repeatable.", type=_EXISTING)
def sample(name: str, out: str, **options: Any) -> None:
    """Write a blind sheet of answers to label.

    The items are drawn at random, but a round always gives the same draw. The sheet has each
    arm's answer to each item, and shows neither the arm nor the score.
    """
    sheet = project().audit_sample(name, out, **options)
    size = f"{counted(sheet.answers, 'answer')} to {counted(len(sheet.items), 'item')}"
    then = f"Then: bench audit record {sheet.round} {quote(out)} --by WHO"
    print_report(sheet, [f"Wrote {out}: {size}.", *sheet.notes, then])


@audit.command()
@shared.round_argument
@click.argument("file", type=_EXISTING)
@option("--by", "TEXT", "Who or what made the labels. It is published.", required=True)
@option("--metric", "NAME", "The metric that was labelled, if not the first.")
def record(name: str, **options: Any) -> None:
    """Record labels as an amendment, and show what they say about the judge.

    FILE is a completed sheet from `bench audit sample`, or a table of `item`, `arm` and `label`.
    The ledger stores the labels and ids, but not the text of any answer.
    """
    from benchledger.report.audit import audit_sections

    amended = project().audit_record(name, **options)
    results = project().show(amended.rounds[0]).results
    block = (RuleId.JUDGE, "block")
    blocked = [r.id for r in results if any((c.rule, c.severity) == block for c in r.caveats)]
    text: list[Section | str] = [*_amended_lines(amended), *audit_sections(results)]
    if blocked:
        text.append(f"The rule `judge` now blocks a finding that rests on {some_of(blocked, 3)}.")
    print_report(shared.as_json(amended) | {"results": [r for r in results if r.audit]}, text)


@task.command()
@_rounds_argument
@option("--instrument", "HASH", "Withdraw every round that was measured with this instrument.")
@_reason_option
def withdraw(rounds: tuple[str, ...], **options: Any) -> None:
    """Withdraw rounds in public. Their records stay."""
    _print_amended(project().withdraw(*rounds, **options))


@task.group()
def amend() -> None:
    """Add a public note about recorded rounds."""


@amend.command()
@shared.round_argument
@_reason_option
def equivalent(name: str, reason: str) -> None:
    """Record that an edited instrument still measures what it did in a round.

    After a dataset is pinned again, it records that the round's items are unchanged. Clones that
    lack the data need that.
    """
    _print_amended(project().amend_equivalent(name, reason=reason))


@amend.command()
@_rounds_argument
@click.option("--all", "everything", is_flag=True, help="Remove every round of the ledger.")
@_reason_option
def remove(rounds: tuple[str, ...], **options: Any) -> None:
    """Record that rounds are deleted. They still count as looks at a holdout."""
    _print_amended(project().amend_remove(*rounds, **options))


@amend.command()
@name_argument("round", "round")
@click.argument("file", required=False, type=_EXISTING)
@option("--outcome", "METRIC/ARM", "Split the items by this outcome.")
@option("--item", "COLUMN", "The column of FILE that names the items.")
@repeatable("--tag", "COLUMN", "Take only this column of FILE. Repeatable.", "tags")
@_reason_option
def tags(**options: Any) -> None:
    """Add tags to a recorded round's items. Their slices are labelled post hoc.

    FILE is a table with a column of items, and its other columns are the tags. If those tags were
    derived from an outcome, say so with --outcome.
    """
    _print_amended(project().amend_tags(**options))


def _print_amended(amended: "Amended") -> None:
    print_report(amended, _amended_lines(amended))


def _amended_lines(amended: "Amended") -> Iterator[str]:
    yield amended.summary
    yield f"Reason, as published: {amended.amendment.reason}"
    for kind, statuses in (("finding", amended.findings), ("decision", amended.decisions)):
        for slug, status in statuses.items():
            yield f"It affects the {kind} {slug} ({status})."
    effect = "`bench publish-gate` says what that means for them and their bound numbers."
    yield effect if amended.findings else "It affects no finding."
    yield from (f"Wrote {amended.path}.", *amended.notes)
