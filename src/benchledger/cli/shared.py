"""Options and printing that several commands use."""

import io
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from benchledger.api.project import Project
    from benchledger.report.layout import Section
    from benchledger.report.outcome import Outcome

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
markdown_option = click.option(
    "--markdown",
    "as_markdown",
    is_flag=True,
    callback=lambda _context, _option, given: _escape_on_stdout(given),
    help="Print Markdown, for a pull request.",
)
all_option = click.option(
    "--all",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _option, given: context.meta.update(print_all=given),
    help="Print every level, slice, count and caveat.",
)
"""For a command that calls `print_outcome`."""
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Shards to run at the same time on this machine.",
)
look_reason_option = click.option(
    "--reason", metavar="TEXT", help="Why a holdout is looked at past its budget. It is recorded."
)


def project() -> "Project":
    from benchledger.api.project import Project

    return Project()


def _escape_on_stdout(as_markdown: bool) -> bool:
    """For a character that stdout's encoding lacks, as Windows-1252 lacks an arrow."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="xmlcharrefreplace" if as_markdown else "backslashreplace")
    return as_markdown


def print_json(value: object) -> None:
    import json

    click.echo(json.dumps(value, indent=2, allow_nan=False, default=str))


def print_fields(report: object, **more: object) -> None:
    """Print a dataclass as JSON, with the codes and fields of its notes if it has any."""
    from pydantic_core import to_jsonable_python

    from benchledger.core.notices import Note

    if (notes := getattr(report, "notes", None)) is not None:
        more["note_details"] = [Note.of(note).to_dict() for note in notes]
    print_json(to_jsonable_python(report) | to_jsonable_python(more))


def say(message: str) -> None:
    """A result, on stdout."""
    from benchledger.core.text import printable

    click.echo(printable(message))


def tell(message: str) -> None:
    """Progress or a warning, on stderr."""
    from benchledger.core.text import printable

    click.echo(printable(message), err=True)


def choose_one(**flags: object) -> None:
    """Refuses two output formats at once. Keys are the flags' names."""
    if len(given := [f"--{name}" for name, value in flags.items() if value]) > 1:
        raise click.UsageError(f"{' and '.join(given)} cannot be used together.")


def print_outcome(outcome: "Outcome", *, as_json: bool, as_markdown: bool = False) -> None:
    from benchledger.report.summary import outcome_sections, screen_sections

    if as_json:
        print_json(outcome.to_dict())
    elif as_markdown or click.get_current_context().meta.get("print_all"):
        print_sections(outcome_sections(outcome), as_markdown=as_markdown)
    else:
        print_sections(screen_sections(outcome))


def print_sections(sections: "list[Section]", *, as_markdown: bool = False) -> None:
    from benchledger.report.layout import sections_markdown, sections_text

    click.echo((sections_markdown if as_markdown else sections_text)(sections))


def names_of(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes an argument. Outside a sound project it offers nothing, and says nothing."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        from benchledger.core.errors import BenchError
        from benchledger.core.rule_ids import RuleId

        try:
            lists = [
                map(str, RuleId) if kind == "rule" else project().names(kind) for kind in kinds
            ]
        except BenchError:
            return []
        return [name for names in lists for name in names if name.startswith(start)]

    return complete
