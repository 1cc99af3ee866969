"""The commands that give an answer and record nothing, and the options for reading files."""

import os
from typing import Any

import click

from benchledger.cli import shared
from benchledger.cli.progress import with_progress
from benchledger.cli.shared import chosen, option, print_outcome, print_report, project, repeatable

task = shared.Task("Get an answer")

_DIRECTIONS = ("--lower-is-better", "--higher-is-better")


class FilesCommand(shared.Command):
    """Lets `--lower-is-better` stand alone before a file, as well as name a metric."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        def is_metric(word: str) -> bool:
            return word[:1] not in ("", "-") and "=" not in word and not os.path.lexists(word)

        spelled = [
            f"{word}=*" if word in _DIRECTIONS and not is_metric(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, spelled)


def _choice(name: str, choices: str, text: str) -> shared.Decorator:
    return click.option(name, type=click.Choice(choices.split()), help=text)


_FILES_OPTIONS = (
    click.argument("files", metavar="[ARM=]FILE...", nargs=-1, required=True),
    option("--rows", "PATH", "Where the rows are in a nested file, such as a.b or a[].b[]."),
    option("--query", "SQL", "A SELECT over the table `file` that returns the trials."),
    repeatable("--item", "COLUMN", "The column that names an item. Repeat it to join several."),
    repeatable(
        "--metric",
        "COLUMN|NAME=FORMULA",
        "A column to compare, or a formula like 'f1=f1(guess, label)'. The first is the main one.",
    ),
    repeatable("--positive", "[METRIC=]VALUE", "A formula's positive class, if not 1 or true."),
    repeatable("--chance", "[METRIC=]VALUE", "Test each arm against this score of pure guessing."),
    repeatable("--pass", "COLUMN=VALUE[,VALUE]", "Score these labels 1 and others 0.", "pass_"),
    repeatable("--repeat", "COLUMN", "The column that tells an item's repeats apart."),
    option("--arm", "COLUMN", "The column that names each row's arm."),
    option("--baseline", "NAME", "The arm to compare the others with, if not the first."),
    option("--cluster", "COLUMN", "The column that groups items which are not independent."),
    repeatable("--slice", "COLUMN", "Break the results down by this column. Repeatable."),
    option("--average-over", "COLUMN", "Give each of this column's groups equal weight."),
    option("--axis", "COLUMN", "Show each arm's curve along this numeric column."),
    repeatable(_DIRECTIONS[0], "[METRIC]", "A lower value is an improvement. Repeatable."),
    repeatable(_DIRECTIONS[1], "[METRIC]", "A higher value is an improvement. Repeatable."),
    repeatable("--range", "[METRIC=]LOW:HIGH", "The lowest and highest possible score, or none."),
    repeatable("--margin", "[METRIC=]SIZE", "The largest change that does not matter: 0.02, 5%."),
    _choice("--errors", "fail exclude", "Give errored trials the worst score, or leave them out."),
    _choice("--empty", "fail", "Count an empty score as a failed trial, not as unmeasured."),
    repeatable("--scale", "METRIC/ARM=FACTOR", "Multiply an arm's values. 1 says they are right."),
    _choice("--unit", "item trial", "Use `trial` if the rows repeat fixed workloads."),
    repeatable("--model", "[ARM=]NAME", "The model, or none, if the files do not say."),
    repeatable("--vary", "CONDITION", "A setting that is meant to differ. `*` is a wildcard."),
    _choice("--require", "improved no-worse", "Exit with 1 unless every difference meets this."),
    shared.all_option,
    shared.markdown_option,
)


def files_options(command: Any) -> Any:
    for add in reversed(_FILES_OPTIONS):
        command = add(command)
    return command


@task.command(cls=FilesCommand)
@files_options
def compare(files: tuple[str, ...], **options: Any) -> None:
    """Say whether result files really differ. Needs no project.

    Give the files in the order in which they ran. The first arm is the baseline. Name an arm
    twice to add a second run of it:

    \b
      bench compare old.csv new.csv
      bench compare old=run1.csv new=run2.csv old=run3.csv
      bench compare all.csv --arm system --baseline old

    You can also compare recorded rounds. Give a round's id, its folder, or EXPERIMENT@REVISION
    for the latest round at a git revision. Add `:ARM` to pick an arm:

    \b
      bench compare qa@main qa@HEAD
    """
    from benchledger.api.compare import compare

    print_outcome(compare(*files, **options))


@task.command()
@shared.name_argument("experiment", "experiment")
@option("--against", "REVISION", "The branch, tag or commit to compare with.", required=True)
@option("--arm", "NAME", "The arm to run, if not the first candidate.")
@repeatable("--margin", "[METRIC=]SIZE", "The largest loss that does not matter: 0.02, 5%.")
@option("--runs", "N", "How many times to run each side.", type=int)
@shared.jobs_option
@shared.all_option
@shared.markdown_option
def check(experiment: str, **options: Any) -> None:
    """Say whether the working tree is worse than a git revision.

    It runs the revision and the working tree in turn on this machine, and records nothing. It
    exits with 1 unless the working tree is shown to be no worse.
    """
    from benchledger.report.regressions import check_sections

    found = with_progress(project().check, experiment, **options)
    sections = check_sections(found, everything=chosen("all") or chosen("markdown"))
    print_report(found, sections, passed=found.passed)
