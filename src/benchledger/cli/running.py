"""The commands that record rounds, and say which rounds are needed."""

import json
import sys
from copy import copy
from typing import TYPE_CHECKING, Any

import click

from benchledger.cli import shared
from benchledger.cli.comparing import FilesCommand, files_options
from benchledger.cli.progress import with_progress
from benchledger.cli.shared import flag, option, print_outcome, print_report, project, repeatable
from benchledger.core.errors import RunError
from benchledger.core.text import printable

if TYPE_CHECKING:
    from benchledger.report.outcome import Outcome
    from benchledger.runner.staleness import NotRun

task = shared.Task("Record rounds")

_scheduler_option = option("--scheduler", "ADDRESS", "Run the shards on this Dask cluster.")


@task.command()
@shared.name_argument("experiment", "experiment", required=False)
def status(experiment: str | None) -> None:
    """Say what each experiment needs, why, and at what cost.

    It also warns of anything in a plan that the gate will refuse. It runs nothing.
    """
    from benchledger.report.status import status_sections, total_cost

    found = project().status(experiment)
    print_report({"experiments": found, "cost": total_cost(found)}, status_sections(found))


@task.command("try")
@shared.name_argument("experiment", "experiment")
@repeatable("--arm", "ARM", "Try this arm instead of the changed ones.", "arms")
@repeatable("--set", "KEY=VALUE", "Set one of the arm's `params`, to JSON or text.", "settings")
@option("--items", "N", "Use only N of the items.", type=shared.POSITIVE)
@shared.jobs_option
@shared.all_option
def try_(experiment: str, settings: tuple[str, ...], **options: Any) -> None:
    """Try a change against the baseline's stored answers.

    It runs the changed arms once, and shows the verdict and the items that flipped. It records no
    round, so the result cannot be published. It refuses to run on a holdout.
    """
    params = dict(map(_setting, settings))
    print_outcome(with_progress(project().try_arms, experiment, params=params, **options))


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise click.UsageError(f"--set {text} is not of the form KEY=VALUE.")
    try:
        return key.strip(), json.loads(value, parse_constant=str)
    except ValueError:
        return key.strip(), value


@task.command()
@shared.name_argument("experiment", "experiment", required=False)
@flag("--if-stale", "Do only what `bench status` lists. Never start a manual or holdout run.")
@flag("--top-up", "Keep the last round's answers, and buy only the missing ones.")
@flag("--resume", "Continue the interrupted round, and fail if there is none.")
@flag("--fresh", "Start again, even if an interrupted round could be continued.")
@option("--smoke", "N", "Only try N items, and estimate the full cost.", type=shared.POSITIVE)
@shared.look_reason_option
@shared.jobs_option
@_scheduler_option
@shared.all_option
def run(experiment: str | None, smoke: int | None, **options: Any) -> None:
    """Run an experiment, and record the results as a sealed round.

    After a crash, the same command continues from the answers that were already paid for.
    With --if-stale and no EXPERIMENT, it does what every experiment needs, as `dvc repro` does.
    """
    given = {name: options[name] for name in ("resume", "top_up", "fresh", "reason", "if_stale")}
    shared.choose_one(**{name: options[name] for name in ("fresh", "top_up", "if_stale")})
    if experiment is None:
        if smoke or [name for name in given if given[name]] != ["if_stale"]:
            raise click.UsageError("Missing argument 'EXPERIMENT'.")
        _run_stale_experiments(options)
    elif smoke:
        for name, value in given.items():
            shared.choose_one(smoke=smoke, **{name: value})
        where = {name: options[name] for name in ("jobs", "scheduler")}
        tried = with_progress(project().smoke, experiment, items=smoke, **where)
        print_report(tried, tried.lines, passed=tried.works)
    else:
        _print_run(_run(experiment, options))


def _run_stale_experiments(options: dict[str, Any]) -> None:
    """Ask for the status of all experiments at once, which is much quicker than one by one."""
    done = {}
    for found in project().status():
        done[found.name] = _run(found.name, options) if found.automatic else None
        if shared.chosen("json"):
            continue
        if (outcome := done[found.name]) is not None:
            _print_run(outcome)
        elif found.needs == "nothing":
            click.echo(f"{found.name} is up to date.")
        else:
            click.echo(f"{found.name} is left for you to start: `{found.command}`.")
    print_report({"experiments": done}, ())


def _run(experiment: str, options: dict[str, Any]) -> "Outcome | NotRun":
    options = options | {"warn": shared.warn, "say": shared.tell, "confirm": _confirm}
    try:
        return with_progress(project().run, experiment, **options)
    except KeyboardInterrupt:
        remedy = f"If the round had begun, `bench run {experiment} --resume` continues it."
        raise RunError("Interrupted.", remedy, code="interrupted", experiment=experiment) from None


def _print_run(outcome: "Outcome | NotRun") -> None:
    from benchledger.runner.staleness import NotRun

    if isinstance(outcome, NotRun):
        print_report(outcome, [str(outcome)])
    else:
        print_outcome(outcome)


def _confirm(question: str) -> bool:
    """Ask a person at a terminal. For a script, the answer is yes."""
    return not _is_attended() or click.confirm(printable(question), err=True)


def _is_attended() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


@task.command()
@shared.round_argument
@shared.jobs_option
@shared.all_option
def regrade(name: str, jobs: int) -> None:
    """Grade a round's stored answers again with the current `grade`.

    It records a derived round, which replaces the original. No answer is paid for again.
    """
    print_outcome(with_progress(project().regrade, name, jobs=jobs))


@task.command()
@shared.round_argument
@flag("--pool", "Combine the round with all other rounds of the same plan.")
@shared.all_option
def reanalyse(name: str, pool: bool) -> None:
    """Analyse a round's stored trials again with the current bench.yaml.

    It records a derived round, which replaces the original. `bench reanalyze` does the same.
    """
    print_outcome(project().reanalyse(name, pool=pool))


_reanalyze = copy(reanalyse)
_reanalyze.name, _reanalyze.hidden = "reanalyze", True
task.add_command(_reanalyze)


@task.command("import", cls=FilesCommand)
@shared.name_argument("experiment", "experiment")
@files_options
@repeatable("--state", "FILE", "The system's state as JSON: one file, or several in run order.")
@shared.look_reason_option
def import_(experiment: str, files: tuple[str, ...], **options: Any) -> None:
    """Record result files as a round of EXPERIMENT.

    It takes the same files and options as `bench compare`. If bench.yaml lacks the experiment,
    it is added. No command from bench.yaml is run.
    """
    print_outcome(project().import_files(experiment, *files, **options))


@task.command()
@shared.round_argument
@shared.jobs_option
@_scheduler_option
def replicate(name: str, **options: Any) -> None:
    """Run a round again without recording it, to see if its numbers hold."""
    from benchledger.report.replication import replication_lines

    replication = with_progress(project().replicate, name, **options)
    print_report(replication, replication_lines(replication), passed=replication.holds)
