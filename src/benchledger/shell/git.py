"""The git repository around a project. Paths are relative to the project's root."""

import os
import posixpath
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from benchledger.core.errors import CheckError, InputError
from benchledger.shell import lfs

_GIT = ("git", "--literal-pathspecs", "--no-replace-objects", "--no-optional-locks")
_SUBMODULE_MODE = "160000"
_SET_UP = "The fault is in git or in this clone, and says nothing about the ledger."

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
"""Git sets these for its hooks. They would aim a call in any other repository at that one."""


class GitError(CheckError):
    """Git is absent, refuses the repository, or fails."""


class TreeEntry(NamedTuple):
    """A file in a commit."""

    repository: "Repository"
    """The one that has the object: a submodule, for a file inside it."""
    mode: str
    object_id: str

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE_MODE

    @property
    def is_symlink(self) -> bool:
        return self.mode == "120000"


class FileChange(NamedTuple):
    """An edit or deletion in a commit, with the ids of the blobs on either side."""

    commit: str
    path: str
    before: str
    after: str | None


class Move(NamedTuple):
    """A commit that moved the project. The folders are from the repository's top."""

    commit: str
    old: str
    new: str


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.top = Path(os.fsdecode(self.run("rev-parse", "--show-toplevel").rstrip(b"\r\n")))
        """The repository's own root, which is above the project's when that is a subfolder."""
        self._submodules: dict[Path, Repository | None] = {}

    @classmethod
    def around(cls, root: Path) -> Self | None:
        """None where there is no repository. GitError where git cannot be asked about it."""
        marks = (folder / ".git" for folder in (root.absolute(), *root.absolute().parents))
        return cls(root) if any(m.is_file() or (m / "HEAD").is_file() for m in marks) else None

    @cached_property
    def project_folder(self) -> str:
        """From `top` to the project's root; `.` where they are the same."""
        return self.root.resolve().relative_to(self.top.resolve()).as_posix()

    @cached_property
    def head(self) -> str | None:
        """None before the first commit."""
        return self.commit_named("HEAD")

    @cached_property
    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def left_out_of_checkout(self, paths: Sequence[str]) -> list[str]:
        """Tracked files that a sparse checkout does not have."""
        if self._attempt("config", "--bool", "core.sparseCheckout").strip() != b"true":
            return []
        listed = _fields(self.run("ls-files", "-z", "-t", "--", *paths))
        return [entry[2:] for entry in listed if entry.startswith("S ")]

    def commit_named(self, revision: str) -> str | None:
        """None where this clone has no such commit."""
        name = f"{revision}^{{commit}}"
        found = self._attempt("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        return found.decode().strip() or None

    def commit_of(self, revision: str) -> str:
        """For a revision that a user named. A fresh clone has `main` only as `origin/main`."""
        if commit := self.commit_named(revision) or self.commit_named(f"origin/{revision}"):
            return commit
        if self.is_shallow:
            remedy = "This clone is shallow. Fetch it; in CI, set `fetch-depth: 0`."
        else:
            remedy = "`git branch --all` and `git tag` list the names; `git fetch` brings new ones."
        raise InputError(f"This repository has no revision {revision!r}.", remedy)

    def is_published(self, commit: str) -> bool:
        """Whether a clone of this branch has a commit: it leads up to HEAD, or to a tag."""
        return not self.run("rev-list", "-1", commit, "--not", self.head or "--tags", "--tags")

    def is_dirty(self, paths: Sequence[str]) -> bool:
        options = ("--porcelain", "--untracked-files=all", "--ignore-submodules=none")
        outermost = [self._submodule_above(path) or path for path in paths]
        return bool(self.run("status", *options, "--", *outermost))

    def working_files(self, paths: Sequence[str]) -> list[str]:
        """Tracked or not, but never ignored. A submodule is one file, unless a path enters it."""
        found = _fields(self.run("ls-files", "-z", "-co", "--exclude-standard", "--", *paths))
        for path in paths:
            if (folder := self._submodule_above(path)) and (inner := self.submodule(folder)):
                names = inner.working_files([posixpath.relpath(path, folder)])
                found += [f"{folder}/{name}" for name in names]
        return sorted(set(found))

    def ignored_files(self, paths: Sequence[str]) -> list[str]:
        """Those that `git add` passes over."""
        return _fields(self.run("ls-files", "-z", "-oi", "--exclude-standard", "--", *paths))

    def ignoring_rule(self, path: str) -> str:
        """The rule that ignores a path, and where it is written."""
        # This command refuses `--literal-pathspecs`.
        options = ("--no-literal-pathspecs", "check-ignore", "--verbose", "-z", "--stdin")
        source, line, pattern, _ = _fields(self.run(*options, given=os.fsencode(f"./{path}")))
        return f"`{pattern}` in {source}, line {line}"

    def files_in_lfs(self, folder: str) -> list[str]:
        """Tracked files that a rule gives to Git LFS."""
        pattern = f":(attr:filter=lfs){folder}"
        return _fields(self.run("--no-literal-pathspecs", "ls-files", "-z", "--", pattern))

    def files_matching(self, pattern: str, outside: Iterable[str]) -> list[str]:
        """Text files that are not ignored, and have a line that matches, in any case."""
        options = ("-z", "-lIiE", "--untracked", "--no-recurse-submodules", "--no-full-name")
        left_out = (f":(exclude,literal){path}" for path in outside)
        search = ("grep", "--no-color", *options, "-e", pattern, "--", ".", *left_out)
        return _fields(self._attempt("--no-literal-pathspecs", *search))

    @cached_property
    def submodule_commits(self) -> dict[str, str]:
        """What the index gives each submodule, whether or not it is initialised."""
        listed = _fields(self.run("ls-files", "-z", "--stage", "--", str(self.top)))
        links = (entry.split("\t", 1) for entry in listed if entry.startswith(_SUBMODULE_MODE))
        return {path: details.split()[1] for details, path in links}

    def submodule(self, path: str) -> "Repository | None":
        """None where it is not initialised."""
        folder = self.root / path
        if folder not in self._submodules:
            self._submodules[folder] = Repository(folder) if (folder / ".git").exists() else None
        return self._submodules[folder]

    def _submodule_above(self, path: str) -> str | None:
        return next((f for f in _folders_above(path) if (self.root / f / ".git").exists()), None)

    def tree(self, commit: str, paths: Sequence[str], folder: str = "") -> dict[str, TreeEntry]:
        """Like `working_files`, of a commit. `folder` is where the project was, if elsewhere."""
        folder = folder or self.project_folder
        found = self._listed(commit, paths, folder, "-r")
        for path in paths:
            is_listed = path in found or any(name.startswith(f"{path}/") for name in found)
            for above in () if is_listed else _folders_above(path):
                link = self._listed(commit, [above], folder).get(above)
                inner = self.submodule(above) if link and link.is_submodule else None
                if link and inner and inner.commit_named(link.object_id):
                    entries = inner.tree(link.object_id, [posixpath.relpath(path, above)])
                    found |= {f"{above}/{name}": entry for name, entry in entries.items()}
        return found

    def _listed(
        self, commit: str, paths: Sequence[str], folder: str, *options: str
    ) -> dict[str, TreeEntry]:
        if not (inside := _from_top(folder, paths)):
            return {}
        listed = self.run("ls-tree", "--full-tree", "-z", *options, commit, "--", *inside)
        rows = (row.split("\t", 1) for row in _fields(listed))
        return {_within(folder, path): TreeEntry(self, *about.split()[::2]) for about, path in rows}

    def folders_with(self, commit: str, name: str) -> list[str]:
        """From the top, each folder that has a file of this name in a commit."""
        paths = _fields(self.run("ls-tree", "--full-tree", "-rz", "--name-only", commit))
        return [posixpath.dirname(p) or "." for p in paths if posixpath.basename(p) == name]

    def blobs(self, object_ids: Sequence[str]) -> Iterator[bytes]:
        """Their contents in order, one in memory at a time."""
        pipe = subprocess.PIPE
        command = [*_GIT, "cat-file", "--batch"]
        with subprocess.Popen(
            command, cwd=self.root, env=_environment(), stdin=pipe, stdout=pipe
        ) as process:
            assert process.stdin
            assert process.stdout
            for object_id in object_ids:
                process.stdin.write(f"{object_id}\n".encode())
                process.stdin.flush()
                header = process.stdout.readline().split()
                if len(header) != 3:
                    raise GitError(f"git cannot read the object {object_id}.", _SET_UP)
                yield process.stdout.read(int(header[2]) + 1)[:-1]

    def lfs_object(self, sha256: str) -> Path:
        """Where Git LFS keeps this content once it has fetched it."""
        return self.shared_folder / "lfs" / "objects" / sha256[:2] / sha256[2:4] / sha256

    def lfs_file(self, name: str, blob: bytes) -> Path | None:
        """The content that a blob points at, fetched if need be. None where it is no pointer."""
        if not (sha256 := lfs.pointed_at(blob)):
            return None
        content = self.lfs_object(sha256)
        if not content.is_file():
            with suppress(GitError):
                self.run("lfs", "smudge", given=blob)
        if not content.is_file():
            remedy = "Fetch it with `git lfs fetch origin REVISION`."
            raise CheckError(f"Git LFS does not have the revision's {name}.", remedy)
        return content

    @cached_property
    def shared_folder(self) -> Path:
        """The `.git` folder that all the repository's working trees share."""
        return self.root / os.fsdecode(self.run("rev-parse", "--git-common-dir").rstrip(b"\r\n"))

    def file_at(self, commit: str, path: str) -> bytes | None:
        return self._attempt("show", f"{commit}:./{path}") or None

    def commits_touching(self, paths: Sequence[str], move: Move | None = None) -> list[str]:
        """Newest first, among the ancestors of HEAD, or of a `move` and in its old folder."""
        outermost = [self._submodule_above(path) or path for path in paths]
        inside = self._pathspecs(move, outermost)
        if self.head is None or not inside:
            return []
        newest = move.commit if move else self.head
        return self.run("rev-list", "--full-history", newest, "--", *inside).decode().split()

    def changes(self, paths: Sequence[str], move: Move | None = None) -> list[FileChange]:
        """Each edit or deletion, inside merges too. `move` is as for `commits_touching`."""
        if self.head is None:
            return []
        newest, folder = (move.commit, move.old) if move else (self.head, self.project_folder)
        options = ("--diff-merges=separate", "--full-history", "--no-renames", "--no-follow")
        log = self._log(*options, "--diff-filter=MDT", newest, "--", *self._pathspecs(move, paths))
        return [
            FileChange(commit, _within(folder, path), before, None if status == "D" else after)
            for commit, (_, _, before, after, status), (path,) in log
        ]

    def moves(self, landmark: str) -> list[Move]:
        """Where the project has been, newest first, as the renames of one of its files show."""
        if self.head is None:
            return []
        log = self._log("--follow", "-M30%", "--diff-filter=R", self.head, "--", landmark)
        return [
            Move(commit, *(path.removesuffix(landmark).rstrip("/") or "." for path in paths))
            for commit, _, paths in log
            if all(f"/{path}".endswith(f"/{landmark}") for path in paths)
        ]

    def _pathspecs(self, move: Move | None, paths: Sequence[str]) -> list[str]:
        if move is None:
            return list(paths)
        return [str(self.top / path) for path in _from_top(move.old, paths)]

    def _log(self, *arguments: str) -> Iterator[tuple[str, list[str], list[str]]]:
        """For each changed file: the commit, the words of `--raw`, and the path or paths."""
        output = ("--raw", "--no-abbrev", "--no-relative", "--no-show-signature", "-z")
        fields = iter(_fields(self.run("log", *output, "--format=%x01%H", *arguments)))
        commit = ""
        for field in fields:
            if field.startswith("\x01"):
                commit = field[1:]
            elif words := field.split():
                yield commit, words, [next(fields) for _ in range(1 + words[-1].startswith("R"))]

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        return run_git(self.root, *arguments, given=given)

    def _attempt(self, *arguments: str) -> bytes:
        try:
            return self.run(*arguments)
        except GitError:
            return b""


def run_git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    """What git prints. `given` is its input."""
    if shutil.which("git") is None:
        raise GitError(
            "git is not on the PATH, and the ledger's history is kept in it.",
            "Install git, or add it to the PATH.",
        )
    done = subprocess.run(
        [*_GIT, *arguments], cwd=folder, env=_environment(), input=given, capture_output=True
    )
    if done.returncode == 0:
        return done.stdout
    said = done.stderr.decode(errors="replace").strip()
    if "safe.directory" in said:
        top = next((f for f in (folder, *folder.parents) if (f / ".git").exists()), folder)
        raise GitError(
            f"git refuses to read {top}, which belongs to another user.",
            f"If you trust it: git config --global --add safe.directory {shlex.quote(str(top))}",
        )
    command = next(argument for argument in arguments if not argument.startswith("-"))
    raise GitError(f"git {command} failed: {said}", _SET_UP)


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}


def _folders_above(path: str) -> list[str]:
    """Outermost first, without the project's root or what lies above it."""
    return [str(f) for f in reversed(PurePosixPath(path).parents) if f.name not in ("", "..")]


def _from_top(folder: str, paths: Sequence[str]) -> list[str]:
    joined = (posixpath.normpath(f"{folder}/{path}") for path in paths)
    return [path for path in joined if not f"{path}/".startswith("../")]


def _within(folder: str, path: str) -> str:
    """A path from the repository's top, as seen from `folder`."""
    if folder == "." or path.startswith(f"{folder}/"):
        return path.removeprefix(f"{folder}/")
    return posixpath.relpath(path, folder)


def _fields(output: bytes) -> list[str]:
    return [field.decode(errors="surrogateescape") for field in output.split(b"\0") if field]
