"""Writes the folders that the site owns, and never deletes a file that the team made."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from benchledger.core.errors import InputError, Problem
from benchledger.core.text import some_of

PAGES = "site"
PLAIN_SITE = "build/site"
"""Holds all the pages as Markdown in `docs/`, beside a `mkdocs.yml` that needs no plugin."""
PUBLIC = "public"

_FOREIGN = "holds files that `bench site` did not write, and would delete"
_BUILT_NOTE = ".benchledger"
"""Marks a folder as built by `bench site`, and lists what it published."""
_CONTENTS = TypeAdapter(dict[str, list[str]])
_LEFT_ALONE = (".git", ".gitkeep", ".gitignore", ".DS_Store", _BUILT_NOTE)


def holds_a_built_site(pages: Path) -> bool:
    """Return whether another MkDocs project has built into `site/`, as MkDocs does by default."""
    return (pages / "sitemap.xml.gz").is_file()


def has_own_home(root: Path) -> bool:
    homes = (root / PAGES / name for name in ("index.md", "README.md", "index.html"))
    return any(home.is_file() for home in homes) and not holds_a_built_site(root / PAGES)


def remove_old_pages(root: Path) -> None:
    """Delete the pages that release 0.2 generated, which would be mistaken for the team's."""
    folder = root / PAGES / "generated"
    with suppress(FileNotFoundError, NotADirectoryError):
        if (folder / ".gitignore").read_bytes().startswith(b"# `bench site` writes this folder"):
            shutil.rmtree(folder)


def refuse_a_foreign_folder(root: Path) -> None:
    public = root / PUBLIC
    if not public.exists() or (public / _BUILT_NOTE).is_file():
        return
    if not public.is_dir():
        problem = Problem("is a file, where the site belongs", PUBLIC)
        raise InputError(problem, "Rename it.", code="file-exists")
    if names := sorted(path.name for path in public.iterdir() if path.name not in _LEFT_ALONE):
        raise InputError(
            Problem(f"{_FOREIGN}: {some_of(names)}", PUBLIC),
            f"Move them to {PAGES}/, whose files are published with the site, or keep the "
            "benchmarks in a subfolder with its own bench.yaml. If it is an old build of this "
            "site, delete it.",
            code="foreign-files",
        )


def fill(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Make the folder hold exactly `files`, rewriting only those that differ."""
    wanted = set()
    for name, content in files:
        wanted.add(path := folder / name)
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for parent, _, names in os.walk(folder, topdown=False):
        for name in names:
            if (path := Path(parent, name)) not in wanted:
                path.unlink()
        with suppress(OSError):
            Path(parent).rmdir()


def contents_of(target: Path) -> dict[str, list[str]]:
    """Read what the last build published in `target`, if there was one."""
    with suppress(OSError, ValueError):
        return _CONTENTS.validate_json((target / _BUILT_NOTE).read_bytes())
    return {}


def replace_folder(target: Path, built: Path, contents: dict[str, list[str]]) -> None:
    """Replace the contents of `target`, but not the folder: it may be a mount or a link."""
    target.mkdir(exist_ok=True)
    # Write this first, so that the next build knows the folder even if this one is cut short.
    (target / _BUILT_NOTE).write_bytes(_CONTENTS.dump_json(contents, indent=1))
    for old in target.iterdir():
        if old.name not in _LEFT_ALONE:
            shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    for new in built.iterdir():
        shutil.move(new, target / new.name)
