"""Options and printing that the commands share.

So that `bench --help` is quick, the commands import the rest of the package only when they run.
"""

import io
import json
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from benchledger.core.errors import BenchError
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import printable
from benchledger.report.layout import Section, sections_markdown, sections_text

if TYPE_CHECKING:
    from benchledger.api.project import Project
    from benchledger.report.outcome import Outcome

Decorator = Callable[[Any], Any]


def flag(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, help=text)


def option(name: str, metavar: str, text: str, *aliases: str, **settings: Any) -> Decorator:
    return click.option(name, *aliases, metavar=metavar, help=text, **settings)


repeatable = partial(option, multiple=True)


def output_flag(name: str, text: str, *aliases: str) -> Decorator:
    """Declare a flag that only affects printing. `chosen` reads it."""

    def remember(context: click.Context, _option: click.Parameter, given: bool) -> None:
        context.meta[name] = given

    names = (f"--{name}", *aliases)
    return click.option(*names, is_flag=True, expose_value=False, callback=remember, help=text)


def chosen(name: str) -> bool:
    return bool(click.get_current_context().meta.get(name))


def name_argument(name: str, *kinds: str, **settings: Any) -> Decorator:
    """Declare an argument that a shell completes with the project's names of those kinds."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        try:
            names = [str(n) for k in kinds for n in (RuleId if k == "rule" else project().names(k))]
        except BenchError:
            return []
        return [name for name in names if name.startswith(start)]

    return click.argument(name, shell_complete=complete, **settings)


POSITIVE = click.IntRange(min=1)
round_argument = name_argument("name", "experiment", "round", metavar="EXPERIMENT|ROUND")
markdown_option = output_flag("markdown", "Print Markdown, for a pull request.")
all_option = output_flag("all", "Print everything, not just one screen.")
jobs_option = option("--jobs", "N", "How many shards to run at once.", type=POSITIVE, default=1)
look_reason_option = option("--reason", "TEXT", "Why you use a holdout beyond its budget of looks.")


class Command(click.Command):
    """A command that reports something. It always takes `--json`."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        output_flag("json", "Print JSON, also for an error.")(self)

    def invoke(self, ctx: click.Context) -> Any:
        choose_one(**{name: chosen(name) for name in ("csv", "json", "markdown")})
        if isinstance(sys.stdout, io.TextIOWrapper):
            # An encoding such as Windows-1252 lacks some of our characters.
            errors = "xmlcharrefreplace" if chosen("markdown") else "backslashreplace"
            sys.stdout.reconfigure(errors=errors)
        return super().invoke(ctx)


class Task(click.Group):
    """The commands under one heading of `bench --help`."""

    command_class = Command
    group_class = type


def project() -> "Project":
    from benchledger.api.project import Project

    return Project()


def choose_one(**options: object) -> None:
    """Raise a usage error if more than one of these options was given."""
    if len(given := [f"--{name.replace('_', '-')}" for name, v in options.items() if v]) > 1:
        raise click.UsageError(f"{' and '.join(given)} cannot be used together.")


def tell(message: str) -> None:
    """Print progress or advice on stderr."""
    click.echo(printable(message), err=True)


def warn(message: object) -> None:
    tell(f"Warning: {message}")


def print_report(data: object, text: Iterable[Section | str], *, passed: bool = True) -> None:
    """Print `data` under `--json`, and otherwise `text`. Exit with 1 unless `passed`."""
    if chosen("json"):
        print_json(data)
    elif written := (sections_markdown if chosen("markdown") else sections_text)(text):
        click.echo(written)
    if not passed:
        click.get_current_context().exit(1)


def print_outcome(outcome: "Outcome") -> None:
    """Print a comparison or a round. Exit with 1 if it does not meet `--require`."""
    from benchledger.report.summary import full_sections, screen_sections

    sections = full_sections if chosen("all") or chosen("markdown") else screen_sections
    print_report(outcome, () if chosen("json") else sections(outcome))
    if not outcome.passed:
        tell("\n  ".join([f"--require {outcome.required} is not met:", *outcome.unmet]))
        click.get_current_context().exit(1)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False, default=as_json))


def as_json(value: Any) -> Any:
    """Convert a report or an error to plain values. Notes also get their codes and fields."""
    from pydantic_core import to_jsonable_python

    from benchledger.core.notices import Note

    plain = value.to_dict() if hasattr(value, "to_dict") else to_jsonable_python(value)
    if hasattr(value, "notes"):
        plain["note_details"] = [Note.of(note).to_dict() for note in value.notes]
    return plain
