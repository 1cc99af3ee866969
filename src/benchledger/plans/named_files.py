"""Finds the files that an experiment's commands name, which count as its code or instrument."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from benchledger.plans.checkout import Checkout
from benchledger.plans.file_sets import is_listed, is_our_own, is_under, working_files
from benchledger.plans.imports import imported_files
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import function_in

Part = Literal["code", "instrument"]
PARTS: tuple[Part, ...] = ("code", "instrument")

_SOURCE_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jl", ".go")
_PROJECT_ROOT = re.compile(r"\$\{?(?:BENCH_PROJECT|PWD)\}?/")


def files_named_by(checkout: Checkout, command: str) -> list[str]:
    """List the files that a shell command mentions, or a function's file and what it imports."""
    if function := function_in(command):
        found = imported_files(checkout.root, function.file, _python_files(checkout))
        return [name for name in found if (checkout.root / name).is_file()]
    root = checkout.root.resolve()
    top = checkout.git.top.resolve() if checkout.git else root
    # Unlike Path.is_file, this takes a word that is too long to be a file's name.
    paths = (root / word for word in _words(command) if os.path.isfile(root / word))  # noqa: PTH113
    inside = (path for path in map(Path.resolve, paths) if path.is_relative_to(top))
    return sorted({Path(os.path.relpath(path, root)).as_posix() for path in inside})


def unlisted_files(checkout: Checkout, experiment: Experiment, part: Part) -> list[str]:
    """List the files that the part's commands name, and that bench.yaml gives no other role."""
    data = data_paths(checkout)
    return sorted(
        {
            name
            for command in _commands(experiment, part)
            for name in files_named_by(checkout, command)
            if not is_listed(name, experiment.listed_files)
            if not is_under(name, data)
            if is_program(checkout.root / name) or not is_our_own(name)
        }
    )


def named_files(
    checkout: Checkout, experiment: Experiment, part: Part, written: Callable[[], Collection[str]]
) -> list[str]:
    """List the unlisted files that count as the part: those in git, which no run has `written`.

    A file that DVC tracks counts through its pointer.
    """
    unlisted = unlisted_files(checkout, experiment, part)
    names = [name for name in unlisted if is_program(checkout.root / name) or name not in written()]
    folders = (folder for name in names for folder in (name, *PurePosixPath(name).parents))
    pointers = [f"{f}.dvc" for f in folders if (checkout.root / f"{f}.dvc").is_file()]
    return working_files(checkout, [*names, *pointers])


def is_program(path: Path) -> bool:
    """Whether a file is source code. Any other file that a command names may be its output."""
    if path.suffix.lower() in _SOURCE_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


def possible_outputs(root: Path, named: Mapping[str, str] | None) -> dict[str, str]:
    """Pick the named files that a run might write, each with its hash."""
    return {name: digest for name, digest in (named or {}).items() if not is_program(root / name)}


def data_paths(checkout: Checkout) -> list[str]:
    """List the datasets' files, which pins and errata already account for."""
    datasets = checkout.config.datasets.values()
    return [path for dataset in datasets for path in (dataset.path, dataset.errata) if path]


def _commands(experiment: Experiment, part: Part) -> set[str]:
    graders = [experiment.grade, getattr(experiment, "pairwise", None)]
    # The files of an arm's own command are that arm's, unless they come from a revision.
    shared = (name for name, arm in experiment.arms.items() if arm.ref or not arm.command)
    commands = map(experiment.command_of, shared) if part == "code" else graders
    return set(filter(None, commands))


def _python_files(checkout: Checkout) -> list[str]:
    def find() -> list[str]:
        if checkout.git:
            return checkout.git.working_files(["."])
        return [path.relative_to(checkout.root).as_posix() for path in checkout.root.rglob("*.py")]

    return checkout.once("python files", find)


def _words(command: str, folder: str = ".") -> Iterator[str]:
    """Yield each word of a shell command that may be an input's path, from the project's root."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # The shell will report the unclosed quote.
        return
    for before, word in zip(["", *words], words, strict=False):
        if before == "cd":
            folder = f"{folder}/{word}"
        elif before == "-m":
            module = word.replace(".", "/")
            for home in (folder, f"{folder}/src"):
                yield from (f"{home}/{module}.py", f"{home}/{module}/__main__.py")
        if before.endswith(">") or "\0" in word:
            continue
        # A path may be part of a word: `--config=a.yaml`, `@a.json`, `test_a.py::test_b`.
        for piece in {word, *re.split(r"[=:,@]", word)}:
            from_root = _PROJECT_ROOT.match(piece)
            yield piece[from_root.end() :] if from_root else str(PurePosixPath(folder, piece))
        if word != command and any(map(str.isspace, word)):  # As in `sh -c "python a.py"`.
            yield from _words(word, folder)
