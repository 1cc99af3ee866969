"""Finds the project's own modules that a Python file imports, without running it."""

import ast
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

_INIT = "__init__.py"


def imported_files(root: Path, file: str, project_files: Collection[str]) -> list[str]:
    """Return `file` and every one of `project_files` that it imports, directly or not."""
    modules = _Modules(project_files)
    found, waiting = {file}, [file]
    while waiting:
        importer = waiting.pop()
        own = {*modules.packages_around(importer)}
        for level, name in _imports_in(root / importer):
            own.update(modules.named(name, level, importer, file))
        waiting += own - found
        found |= own
    return sorted(found)


def _imports_in(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each import's number of leading dots and dotted name, from anywhere in the file."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # Python itself reports it, when the file is imported.
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from ((0, alias.name) for alias in names)
            case ast.ImportFrom(module, names, level):
                yield from ((level, f"{module or ''}.{a.name}".lstrip(".")) for a in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [first, *_],
            ):
                yield from _computed_import(first)


def _computed_import(argument: ast.expr) -> Iterator[tuple[int, str]]:
    """A name such as f"prompts.{name}" may be any module of that package: `prompts.*`."""
    match argument:
        case ast.Constant(str(name)):
            pass
        case ast.JoinedStr([ast.Constant(str(start)), *_]) | ast.BinOp(ast.Constant(str(start))):
            name = f"{start}*"
        case _:
            name = "*"
    yield len(name) - len(name.lstrip(".")), name.lstrip(".")


class _Modules:
    """The project's Python files, by the names under which they could be imported."""

    def __init__(self, project_files: Collection[str]) -> None:
        self._files = {PurePosixPath(name) for name in project_files if name.endswith(".py")}
        self._folders_with: dict[str, set[PurePosixPath]] = defaultdict(set)
        for path in self._files:
            tops = [path] if path.name != _INIT else []
            for top in (*tops, *path.parents[:-1]):
                if top.parent / _INIT not in self._files:
                    self._folders_with[top.stem].add(top.parent)

    def packages_around(self, file: str) -> Iterator[str]:
        for folder in PurePosixPath(file).parents:
            if folder / _INIT not in self._files:
                return
            yield str(folder / _INIT)

    def named(self, name: str, level: int, importer: str, entry: str) -> list[str]:
        """Look where the function's process does, and then wherever `sys.path` might lead."""
        parts, parents = name.split("."), PurePosixPath(importer).parents
        if level:
            return self._under(parents[min(level, len(parents)) - 1], parts)
        for folder in (PurePosixPath(entry).parent, PurePosixPath(), parents[0]):
            if found := self._under(folder, parts):
                return found
        others = () if parts[0] in sys.stdlib_module_names else self._folders_with[parts[0]]
        return [file for folder in others for file in self._under(folder, parts)]

    def _under(self, folder: PurePosixPath, parts: list[str]) -> list[str]:
        """The files of the module and of each package on the way to it."""
        found = []
        for part in parts:
            if part.endswith("*"):
                start = part.removesuffix("*")
                found += [f for f in self._files if f.parent == folder and f.name.startswith(start)]
                break
            found += self._files & {folder / f"{part}.py", folder / part / _INIT}
            folder /= part
        return [str(path) for path in found]
