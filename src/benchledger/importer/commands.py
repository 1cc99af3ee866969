"""Turns an ambiguous-file error into commands to paste. Each is tried before it is printed."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchledger.core.errors import BenchError, InputError
from benchledger.core.notices import note
from benchledger.reading.columns import table_of_columns
from benchledger.reading.inputs import Given
from benchledger.reading.items import ONLY_AGGREGATES
from benchledger.reading.options import Options
from benchledger.reading.stops import Choice, UndeclaredError

_MOST_COMMANDS = 5
_MOST_TRIES = 24
_MOST_STEPS = 4


@note
def other_reading(condition: str, command: str) -> str:
    return f"{condition}: {command}"


@dataclass
class Invocation:
    """A call of `bench compare` or `bench import`, which can be repeated with other options."""

    command: Sequence[str]
    """The words before the files, such as `import NAME`."""
    inputs: Sequence[Given]
    options: Options
    attempt: Callable[[Options], Iterable[Choice]]
    """Reads the inputs with some options or raises an error, and gives their other readings."""
    other_flags: Sequence[str] = ()
    tries: int = 0
    refusal: UndeclaredError | None = None
    """Set if the likeliest reading shows that the files hold only averages."""
    failure: str = ""
    """What went wrong with the first choice that failed, in case no choice works."""

    def explain(self, stop: UndeclaredError) -> InputError:
        """Make the error that shows the columns, and the commands that work."""
        commands: dict[str, str] = {}
        for condition, options in islice(self._working(stop.choices, self.options), _MOST_COMMANDS):
            commands.setdefault(self._written(options), condition)
        if self.refusal and stop.code != ONLY_AGGREGATES:
            stop, commands = self.refusal, {}
        listed = "\n".join(f"{condition}:\n  {command}" for command, condition in commands.items())
        if not (listed or stop.remedy):
            listed = self.failure or "Say how to read it with --item, --metric, --pass or --query."
        parts = (stop.remedy, table_of_columns(stop.sheet) if stop.sheet else "", listed)
        remedy = ("" if stop.remedy else "\n") + "\n\n".join(filter(None, parts))
        fields = {**stop.fields, "commands": list(commands)}
        return InputError(stop.problems, remedy, code=stop.code, **fields)

    def as_notes(self, choices: Iterable[Choice]) -> Iterator[str]:
        """Give a command for each other way to interpret files that were read without an error."""
        for choice in choices:
            for condition, options in islice(self._working([choice], self.options), 1):
                yield other_reading(condition, self._written(options))

    def _working(
        self, choices: Sequence[Choice], options: Options, step: int = 1
    ) -> Iterator[tuple[str, Options]]:
        """Try each choice, and the choices of any further error, to find options that work."""
        for place, choice in enumerate(choices):
            if self.tries >= _MOST_TRIES:
                return
            self.tries += 1
            try:
                changed = options.adding(choice.options)
                others = self.attempt(changed)
            except UndeclaredError as stop:
                is_likeliest = self.tries == step and "rows" not in choice.options
                if stop.code == ONLY_AGGREGATES and not stop.choices and is_likeliest:
                    self.refusal = stop
                if step < _MOST_STEPS and changed != options:
                    # Only the likeliest choice branches, but nothing favours either direction.
                    branches = 2 if place == 0 or stop.code == "no-direction" else 1
                    # A command that is printed for another reason never converts values as well.
                    offered = stop.choices[-1:] if stop.code == "other-scale" else stop.choices
                    yield from islice(self._after(choice, offered, changed, step), branches)
            except BenchError as error:
                self.failure = self.failure or f"{choice.condition}, the next problem is:\n{error}"
            else:
                reshapings = [other for other in others if other.finds_arms]
                yield from islice(self._after(choice, reshapings, changed, step), 1)
                yield choice.condition, changed

    def _after(
        self, first: Choice, choices: Sequence[Choice], options: Options, step: int
    ) -> Iterator[tuple[str, Options]]:
        """Try the choices that follow from a first one, and join their conditions."""
        for then, final in self._working(choices, options, step + 1):
            yield f"{first.condition}, and {then[0].lower()}{then[1:]}", final

    def _written(self, options: Options) -> str:
        """Write the command line or, for tables in memory, the call in Python."""
        if not all(isinstance(what, Path) for _, what in self.inputs):
            stated = options.model_dump(exclude_defaults=True)
            call = "compare" if self.command[0] == "compare" else "import_files"
            return f"{call}(..., {', '.join(f'{key}={value!r}' for key, value in stated.items())})"
        files = [f"{arm}={path}" if arm else str(path) for arm, path in self.inputs]
        files = [f"./{file}" if file.startswith("-") else file for file in files]
        words = ["bench", *self.command, *files, *options.flags(), *self.other_flags]
        return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Quote a word for a shell. SQL reads better in double quotes, where those are safe."""
    if "'" in word and not any(mark in word for mark in "$`\\!"):
        return '"' + word.replace('"', '\\"') + '"'
    return shlex.quote(word)
