"""The exceptions that benchledger raises. The command line prints one and exits with its status."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import Any

_MOST_PROBLEMS_SHOWN = 50


@dataclass(frozen=True)
class Problem:
    """One fault, with the file, line and column where it was found."""

    cause: str
    file: str | None = None
    line: int | None = None
    column: str | None = None
    code: str | None = None
    """Set where one error can list problems of several kinds."""

    def __str__(self) -> str:
        line = None if self.line is None else f"line {self.line}"
        column = None if self.column is None else f"column {self.column!r}"
        place = ", ".join(part for part in (self.file, line, column) if part)
        return f"{place}: {self.cause}" if place else self.cause


class BenchError(Exception):
    """An error that tells the user what is wrong (`problems`) and what to do about it (`remedy`).

    Programs should read `code` and `fields`, because the wording may change in any release.
    """

    exit_status = 1
    code = "failed"

    def __init__(
        self,
        problems: str | Problem | Sequence[Problem],
        remedy: str = "",
        *,
        code: str | None = None,
        **fields: object,
    ) -> None:
        if isinstance(problems, str):
            problems = Problem(problems)
        self.problems = (problems,) if isinstance(problems, Problem) else tuple(problems)
        self.remedy = remedy
        self.code = code or self.code
        self.fields = fields
        super().__init__(self.problems, remedy)

    def to_dict(self) -> dict[str, Any]:
        """Return the error as a command prints it under `--json`."""
        # A field may hold a path or a NaN, which JSON cannot.
        fields = json.loads(json.dumps(self.fields, default=str), parse_constant=lambda _: None)
        return {
            "code": self.code,
            "fields": fields,
            "message": str(self),
            "problems": [asdict(problem) for problem in self.problems],
            "remedy": self.remedy,
        }

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:_MOST_PROBLEMS_SHOWN]]
        if len(self.problems) > _MOST_PROBLEMS_SHOWN:
            lines.append(f"... and {len(self.problems) - _MOST_PROBLEMS_SHOWN} more")
        return "\n".join([*lines, self.remedy]).strip()


class InputError(BenchError):
    """A file, an option or a declaration cannot be used as it is."""

    exit_status = 2
    code = "invalid-input"


class CheckError(BenchError):
    """A check failed: a dataset's pin, a round's seal, a schema or a budget."""

    code = "check-failed"


class RunError(BenchError):
    """A command from `bench.yaml` failed, or its round could not go on."""

    code = "run-failed"


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, or lists some if none is close."""
    names = list(dict.fromkeys(known))
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not names:
        return "There are none."
    return f"Known: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def no_such(kind: str, name: str, known: Iterable[str], owner: str | None = None) -> InputError:
    """Make the error for an unknown name, with the code `no-such-KIND` and a suggestion."""
    cause = f"{owner} has no {kind} {name!r}." if owner else f"There is no {kind} {name!r}."
    return InputError(cause, suggest(name, known), code=f"no-such-{kind}", name=name)
