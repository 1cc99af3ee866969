"""The commands that read results from the ledger."""

import sys
from typing import Any

import click

from benchledger.cli import shared
from benchledger.cli.shared import chosen, flag, option, print_report, project

task = shared.Task("Read results")

_metric_option = option("--metric", "NAME", "The metric, if not the main one.")


@task.command()
@shared.round_argument
@shared.all_option
@shared.markdown_option
def show(name: str) -> None:
    """Print the results of a round, or of an experiment's latest round."""
    shared.print_outcome(project().show(name))


@task.command()
@shared.name_argument("experiment", "experiment", required=False)
def log(experiment: str | None) -> None:
    """List the rounds, oldest first, and what changed between them.

    For one experiment with 30 commits or more, it also finds lasting steps in the main metric.
    """
    from benchledger.report.log import log_sections

    history = project().history(experiment)
    print_report(history._asdict(), log_sections(*history))


@task.command()
@shared.round_argument
@flag("--lost", "Show only the items that the arm lost.")
@flag("--gained", "Show only the items that the arm gained.")
@_metric_option
@option("--arm", "NAME", "Show only this arm.")
@shared.all_option
def flips(**options: Any) -> None:
    """Show the items that an arm gained and lost.

    Each item comes with its question, its expected answer and both arms' answers. That text is
    read from the dataset and the round's artifacts. It is never in the ledger or on the site.
    """
    from benchledger.report.flips import flip_sections

    report = project().flips(**options)
    print_report(report, flip_sections(report, everything=chosen("all")))


@task.command()
@shared.round_argument
@option("--effect", "SIZE", "In the metric's unit (0.05), or as a share of the baseline (5%).")
@_metric_option
def power(**options: Any) -> None:
    """Say how many items, repeats or runs would detect an effect.

    It estimates their cost and time from the round. By default the effect is a claim's margin,
    or else the change that was observed.
    """
    from benchledger.report.power import power_sections

    needs = project().power(**options)
    print_report({"needs": needs}, power_sections(needs))


@task.command()
@click.argument("sql")
@shared.output_flag("csv", "Print CSV.")
def query(sql: str) -> None:
    """Query the ledger with SQL.

    SQL is one read-only DuckDB statement over the views rounds, runs, trials, results, findings
    and outputs. `DESCRIBE trials` lists a view's columns. The views include withdrawn and
    interrupted rounds, which the columns `withdrawn` and `interrupted` mark.
    """
    from benchledger.report.query_output import csv_lines, json_lines, table_lines

    answer = project().query(sql)
    for warning in answer.warnings:
        shared.tell(warning)
    lines = csv_lines if chosen("csv") else json_lines if chosen("json") else table_lines
    # Writing bytes gives UTF-8 and LF on every system, with no flush after each row.
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines(answer))
    sys.stdout.buffer.flush()
