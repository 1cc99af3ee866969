"""Assembles the `bench` command, and turns errors into messages and exit statuses."""

import errno
from typing import Any

import click

from benchledger.cli import comparing, correcting, publishing, reading, running, setup
from benchledger.cli.shared import chosen, print_json, tell
from benchledger.core.errors import BenchError, InputError, Problem
from benchledger.core.version import VERSION

_TASKS = [module.task for module in (comparing, setup, running, reading, publishing, correcting)]


class _Bench(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for task in _TASKS:
            with formatter.section(task.name or ""):
                formatter.write_dl(
                    (name.ljust(width), command.get_short_help_str(limit=1000))
                    for name, command in task.commands.items()
                    if not command.hidden
                )

    def invoke(self, ctx: click.Context) -> Any:
        # The arguments are not parsed yet, but an error in parsing them must be JSON too.
        ctx.meta["json"] = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as usage:
            if chosen("json"):
                print_json({"error": InputError(usage.format_message(), code="usage")})
            raise
        except BenchError as raised:
            error = raised
        except OSError as raised:
            if raised.errno == errno.EPIPE:
                raise
            file = raised.filename and str(raised.filename)
            error = BenchError(Problem(str(raised.strerror or raised), file), code="system-error")
        except (KeyboardInterrupt, click.Abort):
            error = BenchError("The command was interrupted.", code="interrupted")
        if chosen("json"):
            print_json({"error": error})
        click.secho("Error: ", fg="red", bold=True, nl=False, err=True)
        tell(str(error))
        raise click.exceptions.Exit(error.exit_status)


@click.group(
    cls=_Bench,
    commands={name: command for task in _TASKS for name, command in task.commands.items()},
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(VERSION, prog_name="benchledger")
def main() -> None:
    """Keep benchmark results in git, and publish only what they support.

    Start with `bench compare old.csv new.csv`, which needs no project.
    """
