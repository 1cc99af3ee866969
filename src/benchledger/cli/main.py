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

    def invoke(self, ctx: click.Context) -> Any:
        from benchledger.core.errors import BenchError

        try:
            return super().invoke(ctx)
        except BenchError as error:
            _fail(ctx, str(error), error.exit_status)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            place = f"{error.filename}: " if error.filename else ""
            _fail(ctx, f"{place}{error.strerror or error}", 1)


def _fail(ctx: click.Context, message: str, status: int) -> None:
    from benchledger.core.text import printable

    click.echo(f"{click.style('Error:', fg='red', bold=True)} {printable(message)}", err=True)
    ctx.exit(status)


@click.group(cls=_Bench, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="benchledger")
def main() -> None:
    """Keep benchmark results in git, and publish only what they support.

    Start with `bench compare old.csv new.csv`, which needs no project.
    """


for _command in chain(*_COMMANDS_BY_TASK.values()):
    main.add_command(_command)
