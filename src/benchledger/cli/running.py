"""The commands that pin data, make rounds, and say what needs making."""

import json
import sys
from copy import copy

import click

from benchledger.cli.shared import (
    all_option,
    choose_one,
    jobs_option,
    json_option,
    look_reason_option,
    names_of,
    print_json,
    print_outcome,
    print_sections,
    project,
    say,
    tell,
)

_scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the shards on this Dask cluster."
)


@click.command()
@click.argument("dataset", required=False, shell_complete=names_of("dataset"))
@click.option("--accept", metavar="SHA256", help="Change the dataset's pin to this hash.")
@click.option(
    "--if-needed", is_flag=True, help="Fetch an absent dataset only if a stale experiment needs it."
)
@json_option
def pin(dataset: str | None, accept: str | None, if_needed: bool, as_json: bool) -> None:
    """Fetch and verify datasets, and write a missing hash."""
    pins = project().pin(dataset, accept=accept, if_needed=if_needed)
    if as_json:
        print_json({"datasets": [vars(each) for each in pins]})
    else:
        say("\n".join(map(str, pins)) or "bench.yaml declares no dataset.")


@click.command()
@click.argument("experiment", required=False, shell_complete=names_of("experiment"))
@click.option(
    "--if-stale",
    is_flag=True,
    help="Do only what `bench status` says is needed. A manual or holdout one is only reanalysed.",
)
@click.option(
    "--top-up", is_flag=True, help="Keep the last round's answers, and buy only the missing ones."
)
@click.option("--resume", is_flag=True, help="Go on with the interrupted round, or else fail.")
@click.option(
    "--fresh", is_flag=True, help="Start again, even if an interrupted round could go on."
)
@click.option(
    "--smoke",
    type=click.IntRange(min=1),
    metavar="N",
    help="Only try each arm on N items, and project the cost. Nothing is recorded.",
)
@look_reason_option
@jobs_option
@_scheduler_option
@all_option
@json_option
def run(
    experiment: str | None,
    if_stale: bool,
    top_up: bool,
    resume: bool,
    fresh: bool,
    smoke: int | None,
    reason: str | None,
    jobs: int,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Conduct a round of an experiment, and seal it.

    With --if-stale and no EXPERIMENT, do what each experiment needs, as `dvc repro` does.
    After a crash, the same command goes on from the answers that were paid for.
    """
    from benchledger.cli.progress import progress_on_stderr
    from benchledger.runner.staleness import NotRun

    if experiment is None:
        if not if_stale or resume or top_up or fresh or smoke or reason or as_json:
            raise click.UsageError("Missing argument 'EXPERIMENT'.")
        _run_each_stale_experiment()
        return
    choose_one(smoke=smoke, fresh=fresh, **{"top-up": top_up, "if-stale": if_stale})
    choose_one(smoke=smoke, fresh=fresh, resume=resume)
    if smoke:
        choose_one(smoke=smoke, reason=reason)
        _smoke(experiment, smoke, jobs, scheduler, as_json=as_json)
        return
    try:
        with progress_on_stderr(experiment) as progress:
            outcome = project().run(
                experiment,
                if_stale=if_stale,
                resume=resume,
                top_up=top_up,
                fresh=fresh,
                reason=reason,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
                warn=lambda warning: tell(f"Warning: {warning}"),
                say=tell,
                confirm=_confirm,
            )
    except KeyboardInterrupt:
        tell(f"Interrupted. If the round had begun, `bench run {experiment} --resume` goes on.")
        raise click.exceptions.Exit(1) from None
    if not isinstance(outcome, NotRun):
        print_outcome(outcome, as_json=as_json)
    elif as_json:
        print_json(outcome.to_dict())
    else:
        say(str(outcome))


def _run_each_stale_experiment() -> None:
    """Decide for all experiments at once, which is much quicker than asking about each."""
    context = click.get_current_context()
    for found in project().status():
        if found.automatic:
            context.forward(run, experiment=found.name)
        elif found.needs == "nothing":
            say(f"{found.name} is up to date.")
        else:
            say(f"{found.name} is left for you to start: `{found.command}`.")


@click.command("try")
@click.argument("experiment", shell_complete=names_of("experiment"))
@click.option(
    "--arm", "arms", multiple=True, metavar="ARM", help="Try this arm, and not the changed ones."
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Set one of the arm's `params`. The value is read as JSON, or else as text.",
)
@click.option("--items", type=click.IntRange(min=1), metavar="N", help="Use only N of the items.")
@jobs_option
@all_option
@json_option
def try_(
    experiment: str,
    arms: tuple[str, ...],
    settings: tuple[str, ...],
    items: int | None,
    jobs: int,
    as_json: bool,
) -> None:
    """Try a change against the baseline's stored answers.

    It runs the changed arms once, and shows the verdict and the items that flipped. It records no
    round, cannot be published, and refuses a holdout.
    """
    from benchledger.cli.progress import progress_on_stderr

    params = dict(map(_setting, settings))
    with progress_on_stderr(experiment) as progress:
        outcome = project().try_arms(
            experiment, arms=arms, params=params, items=items, jobs=jobs, progress=progress
        )
    print_outcome(outcome, as_json=as_json)


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise click.UsageError(f"--set {text} is not of the form KEY=VALUE.")
    try:
        return key.strip(), json.loads(value, parse_constant=str)
    except ValueError:
        return key.strip(), value


def _confirm(question: str) -> bool:
    """Only a person at a terminal is asked. A script goes on."""
    from benchledger.core.text import printable

    return not _is_attended() or click.confirm(printable(question), err=True)


def _is_attended() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def _smoke(experiment: str, items: int, jobs: int, scheduler: str | None, *, as_json: bool) -> None:
    from benchledger.cli.progress import progress_on_stderr

    with progress_on_stderr(experiment) as progress:
        smoke = project().smoke(
            experiment, items, jobs=jobs, scheduler=scheduler, progress=progress
        )
    if as_json:
        print_json(smoke.to_dict())
    else:
        say("\n".join(smoke.lines))
    if not smoke.works:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("name", metavar="EXPERIMENT|ROUND", shell_complete=names_of("experiment", "round"))
@jobs_option
@_scheduler_option
@json_option
def replicate(name: str, jobs: int, scheduler: str | None, as_json: bool) -> None:
    """Run again without recording, to see if the numbers hold."""
    from benchledger.cli.progress import progress_on_stderr
    from benchledger.report.replication import replication_text

    with progress_on_stderr(name) as progress:
        replication = project().replicate(name, jobs=jobs, scheduler=scheduler, progress=progress)
    if as_json:
        print_json(replication.to_dict())
    else:
        say(replication_text(replication))
    if not replication.holds:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("experiment", required=False, shell_complete=names_of("experiment"))
@json_option
def status(experiment: str | None, as_json: bool) -> None:
    """Say what each experiment needs, why, and at what cost.

    It also says what the gate will refuse about a plan. It executes nothing.
    """
    from benchledger.report.status import status_sections, total_cost

    found = project().status(experiment)
    if as_json:
        print_json(
            {
                "experiments": [each.model_dump(mode="json") for each in found],
                "cost": total_cost(found),
            }
        )
    else:
        print_sections(status_sections(found))


@click.command()
@click.argument("name", metavar="EXPERIMENT|ROUND", shell_complete=names_of("experiment", "round"))
@jobs_option
@all_option
@json_option
def regrade(name: str, jobs: int, as_json: bool) -> None:
    """Grade a round's stored answers again, with today's `grade`.

    That makes a derived round, which takes the source's place. No answer is paid for again.
    """
    from benchledger.cli.progress import progress_on_stderr

    with progress_on_stderr(name) as progress:
        outcome = project().regrade(name, jobs=jobs, progress=progress)
    print_outcome(outcome, as_json=as_json)


@click.command()
@click.argument("name", metavar="EXPERIMENT|ROUND", shell_complete=names_of("experiment", "round"))
@click.option("--pool", is_flag=True, help="Take the round and all its siblings together.")
@all_option
@json_option
def reanalyse(name: str, pool: bool, as_json: bool) -> None:
    """Analyse a round's stored trials again, as declared today.

    That makes a derived round, which takes the source's place. It is also spelt `reanalyze`.
    """
    print_outcome(project().reanalyse(name, pool=pool), as_json=as_json)


reanalyze = copy(reanalyse)
reanalyze.name, reanalyze.hidden = "reanalyze", True
