"""Turns a stop in reading into whole commands to paste. Each is tried before it is printed."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchledger.core.errors import BenchError, InputError
from benchledger.core.notices import note
from benchledger.reading.columns import table_of_columns
from benchledger.reading.inputs import named_inputs
from benchledger.reading.options import Options
from benchledger.reading.stops import Choice, UndeclaredError

_MOST_COMMANDS = 5
_MOST_TRIES = 24
_MOST_STEPS = 4
_MOST_BRANCHES = 2


@note
def other_reading(condition: str, command: str) -> str:
    return f"{condition}: {command}"


@dataclass
class Invocation:
    """A call of `bench compare` or `bench import`, which can be repeated with other options."""

    command: Sequence[str]
    """The words before the files, such as `import NAME`."""
    inputs: Sequence[object]
    options: Options
    attempt: Callable[[Options], object]
    """Reads the inputs with some options, and raises an error if that fails."""
    other_flags: Sequence[str] = ()
    tries: int = 0

    def explain(self, stop: UndeclaredError) -> InputError:
        """The stop as an error that shows the columns and the commands that work."""
        found = list(islice(self._working(stop.choices, self.options), _MOST_COMMANDS))
        commands = {self.written(options): condition for condition, options in reversed(found)}
        ordered = list(dict.fromkeys(self.written(options) for _, options in found))
        parts = [
            stop.remedy,
            table_of_columns(stop.sheet) if stop.sheet else "",
            "\n".join(f"{commands[command]}:\n  {command}" for command in ordered),
        ]
        if not (ordered or stop.remedy):
            parts.append("Say how to read it with --item, --metric, --pass, --rows or --query.")
        remedy = "\n\n".join(filter(None, parts))
        remedy = remedy if stop.remedy else f"\n{remedy}"
        return InputError(stop.problems, remedy, code=stop.code, **stop.fields, commands=ordered)

    def as_notes(self, choices: Sequence[Choice]) -> list[str]:
        """Other readings of files that were read without a stop."""
        found = (
            each for choice in choices for each in islice(self._working([choice], self.options), 1)
        )
        return [other_reading(condition, self.written(options)) for condition, options in found]

    def _working(
        self, choices: Sequence[Choice], options: Options, step: int = 1
    ) -> Iterator[tuple[str, Options]]:
        """Follow each choice, and any further stops that it meets, to options that work."""
        for place, choice in enumerate(choices):
            if self.tries >= _MOST_TRIES:
                return
            self.tries += 1
            try:
                changed = options.changed(choice.options)
                self.attempt(changed)
            except UndeclaredError as stop:
                further = self._working(stop.choices, changed, step + 1)
                # Only the likeliest choice branches, but nothing favours either direction.
                branches = _MOST_BRANCHES if place == 0 or stop.code == "no-direction" else 1
                is_worth_it = step < _MOST_STEPS and changed != options
                for condition, final in islice(further, branches if is_worth_it else 0):
                    yield f"{choice.condition}, and {condition[0].lower()}{condition[1:]}", final
            except BenchError:
                continue
            else:
                yield choice.condition, changed

    def written(self, options: Options) -> str:
        """The command line or, for tables in memory, the call in Python."""
        given = list(named_inputs(self.inputs))
        if not all(isinstance(what, Path) for _, what in given):
            stated = options.model_dump(exclude_defaults=True)
            call = "compare" if self.command[0] == "compare" else "import_files"
            return f"{call}(..., {', '.join(f'{key}={value!r}' for key, value in stated.items())})"
        files = [f"{arm}={path}" if arm else str(path) for arm, path in given]
        files = [f"./{file}" if file.startswith("-") else file for file in files]
        words = ["bench", *self.command, *files, *options.flags(), *self.other_flags]
        return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Quote for a shell. SQL reads better in double quotes, where those are safe."""
    if "'" in word and not any(mark in word for mark in "$`\\!"):
        return '"' + word.replace('"', '\\"') + '"'
    return shlex.quote(word)
