"""The `bench` command."""

import errno
from itertools import chain
from typing import Any

import click

from benchledger.cli import (
    amending,
    auditing,
    checking,
    comparing,
    reading,
    running,
    setup,
    writing,
)
from benchledger.cli.shared import print_json
from benchledger.core.errors import BenchError, InputError, Problem
from benchledger.core.text import printable
from benchledger.core.version import VERSION

_COMMANDS_BY_TASK: dict[str, list[click.Command]] = {
    "Get an answer": [
        comparing.compare_command,
        comparing.check,
    ],
    "Set up a project": [
        setup.init,
        setup.stage,
        running.pin,
        setup.completion,
        setup.schema,
    ],
    "Record rounds": [
        running.status,
        running.try_,
        running.run,
        running.regrade,
        running.reanalyse,
        running.reanalyze,
        comparing.import_command,
        running.replicate,
    ],
    "Read results": [
        reading.show,
        reading.log,
        reading.flips,
        reading.power,
        reading.query,
    ],
    "Write and publish": [
        writing.new,
        writing.cite,
        writing.sync,
        checking.publish_gate,
        checking.explain,
        writing.site,
        writing.export,
    ],
    "Check and correct the record": [
        checking.verify,
        auditing.audit,
        amending.withdraw,
        amending.amend,
    ],
}
_WHOLE_SENTENCE = 1000


class _Bench(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for task, commands in _COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl(
                    (f"{command.name:{width}}", command.get_short_help_str(_WHOLE_SENTENCE))
                    for command in commands
                    if not command.hidden
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Looked for here, so that a command's usage errors are JSON too.
        ctx.meta["json"] = "--json" in args
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            _print_json_error(ctx, InputError(error.format_message(), code="usage"))
            raise
        except BenchError as error:
            _fail(ctx, error)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            problem = Problem(str(error.strerror or error), error.filename and str(error.filename))
            _fail(ctx, BenchError(problem, code="system-error"))


def _fail(ctx: click.Context, error: BenchError) -> None:
    _print_json_error(ctx, error)
    click.echo(f"{click.style('Error:', fg='red', bold=True)} {printable(str(error))}", err=True)
    ctx.exit(error.exit_status)


def _print_json_error(ctx: click.Context, error: BenchError) -> None:
    if ctx.meta["json"]:
        print_json({"error": error.to_dict()})


@click.group(cls=_Bench, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="benchledger")
def main() -> None:
    """Keep benchmark results in git, and publish only what they support.

    Start with `bench compare old.csv new.csv`, which needs no project.
    """


for _command in chain(*_COMMANDS_BY_TASK.values()):
    main.add_command(_command)
