"""`bench compare` and `bench import`, which share their options, and `bench check`."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from benchledger.cli.shared import (
    all_option,
    choose_one,
    jobs_option,
    json_option,
    look_reason_option,
    markdown_option,
    names_of,
    print_json,
    print_outcome,
    print_sections,
    project,
    tell,
)

if TYPE_CHECKING:
    from benchledger.report.outcome import Outcome

_DIRECTIONS = ("--lower-is-better", "--higher-is-better")


class FilesCommand(click.Command):
    """Lets a direction stand alone or name a metric, without taking a file for that name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        def is_metric(word: str) -> bool:
            is_file = "=" in word or os.path.lexists(word)
            return bool(word) and not word.startswith("-") and not is_file

        spelled = [
            f"{word}=*" if word in _DIRECTIONS and not is_metric(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, spelled)


def _many(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar=metavar, multiple=True, help=text)


def _choice(flag: str, choices: list[str], text: str) -> Callable[[Any], Any]:
    return click.option(flag, type=click.Choice(choices), help=text)


_OPTIONS = (
    click.argument("files", metavar="[ARM=]FILE...", nargs=-1, required=True),
    click.option("--rows", metavar="PATH", help="Where the trials are: a.b, or nested: a[].b[]."),
    click.option("--query", metavar="SQL", help="A SELECT over `file` that gives the trials."),
    _many("--item", "COLUMN", "The column that names an item. Repeat it to join several."),
    _many(
        "--metric",
        "COLUMN|NAME=FORMULA",
        "What to compare: a column, or such as 'f1=f1(guess, label)'. The first is the main one.",
    ),
    _many("--positive", "[METRIC=]VALUE", "The positive class of a formula, if not 1 or true."),
    _many("--chance", "[METRIC=]VALUE", "What no skill would score: test each level against it."),
    click.option(
        "--pass",
        "pass_",
        metavar="COLUMN=VALUE[,VALUE]",
        multiple=True,
        help="Score these labels 1, and any other 0. Repeatable.",
    ),
    _many("--repeat", "COLUMN", "An item's rows that differ in this column are repeats."),
    click.option("--arm", metavar="COLUMN", help="The column that names each row's arm."),
    click.option("--baseline", metavar="NAME", help="The baseline, if not the first arm."),
    click.option("--cluster", metavar="COLUMN", help="Groups of items that are not independent."),
    _many("--slice", "COLUMN", "Break the results down by this column. Repeatable."),
    click.option(
        "--average-over", metavar="COLUMN", help="Score the mean of this column's groups."
    ),
    click.option(
        "--axis", metavar="COLUMN", help="A numeric column to give each arm's curve along."
    ),
    _many(_DIRECTIONS[0], "[METRIC]", "Less is an improvement. Repeatable."),
    _many(_DIRECTIONS[1], "[METRIC]", "More is an improvement. Repeatable."),
    _many("--range", "[METRIC=]LOW:HIGH", "The least and greatest possible score, or none."),
    _many("--margin", "[METRIC=]SIZE", "The largest difference that does not matter: 0.02, 5%."),
    _choice("--errors", ["fail", "exclude"], "Errored trials take the worst score, or leave."),
    _choice("--empty", ["fail"], "An empty or null score is a failed trial, not unmeasured."),
    _many("--scale", "METRIC/ARM=FACTOR", "Multiply an arm's values. 1 confirms a vast gap."),
    _choice("--unit", ["item", "trial"], "trial: rows are repeated samples of fixed workloads."),
    _many("--model", "[ARM=]NAME", "The model, or none, where the files do not say."),
    _many(
        "--vary", "CONDITION", "A recorded condition that is itself compared. `*` is a wildcard."
    ),
    _choice("--require", ["improved", "no-worse"], "Exit with 1 unless every difference is so."),
    all_option,
    json_option,
    markdown_option,
)


def files_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def exit_unless_passed(outcome: "Outcome") -> None:
    if not outcome.passed:
        tell("\n  ".join([f"--require {outcome.required} is not met:", *outcome.unmet]))
        click.get_current_context().exit(1)


@click.command("compare", cls=FilesCommand)
@files_options
def compare_command(
    files: tuple[str, ...], as_json: bool, as_markdown: bool, **options: Any
) -> None:
    """Say whether result files really differ. Needs no project.

    Give the files in the order in which they ran. The first arm is the baseline, and an arm
    that is named again is a replicate run:

    \b
      bench compare old.csv new.csv
      bench compare old=run1.csv new=run2.csv old=run3.csv
      bench compare all.csv --arm system --baseline old

    It also takes recorded rounds: an experiment's latest at a git revision, a round's id, or its
    folder. `:ARM` picks an arm:

    \b
      bench compare qa@main qa@HEAD
    """
    from benchledger.api.compare import compare

    choose_one(json=as_json, markdown=as_markdown)
    outcome = compare(*files, **options)
    print_outcome(outcome, as_json=as_json, as_markdown=as_markdown)
    exit_unless_passed(outcome)


@click.command("import", cls=FilesCommand)
@click.argument("experiment", shell_complete=names_of("experiment"))
@files_options
@click.option(
    "--state",
    metavar="FILE",
    multiple=True,
    help="A JSON reading of the system: one for all runs, or repeated in run order.",
)
@look_reason_option
def import_command(
    experiment: str, files: tuple[str, ...], as_json: bool, as_markdown: bool, **options: Any
) -> None:
    """Record result files as a round of EXPERIMENT.

    The files and options are those of `bench compare`. An experiment that bench.yaml does not
    declare is added to it. No command from bench.yaml is executed.
    """
    choose_one(json=as_json, markdown=as_markdown)
    outcome = project().import_files(experiment, *files, **options)
    print_outcome(outcome, as_json=as_json, as_markdown=as_markdown)
    exit_unless_passed(outcome)


@click.command()
@click.argument("experiment", shell_complete=names_of("experiment"))
@click.option("--against", metavar="REVISION", required=True, help="A branch, tag or commit.")
@click.option("--arm", metavar="NAME", help="The arm to run, if not the first on trial.")
@_many("--margin", "[METRIC=]SIZE", "The largest loss that does not matter: 0.02, 5%.")
@click.option("--runs", type=int, metavar="N", help="How often to run each side.")
@jobs_option
@click.option("--all", "everything", is_flag=True, help="Print every row and caveat.")
@json_option
@markdown_option
def check(
    experiment: str, everything: bool, as_json: bool, as_markdown: bool, **options: Any
) -> None:
    """Say whether the working tree is worse than a git revision.

    It runs that revision's `code` and the working tree's in turn, here and now, and records
    nothing. It exits with 1 unless the working tree is no worse.
    """
    from benchledger.cli.progress import progress_on_stderr
    from benchledger.report.regressions import check_sections

    choose_one(json=as_json, markdown=as_markdown)
    with progress_on_stderr(experiment) as progress:
        found = project().check(experiment, **options, progress=progress)
    if as_json:
        print_json(found.to_dict())
    else:
        sections = check_sections(found, everything=everything or as_markdown)
        print_sections(sections, as_markdown=as_markdown)
    click.get_current_context().exit(0 if found.passed else 1)
