"""Runs git through GitPython, and turns its failures into errors with a remedy."""

import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

from benchledger.core.errors import CheckError

_SHA1_LENGTH = 40
_SET_UP = "The fault is in git or in this clone, and says nothing about the ledger."
_GIT_IS_ABSENT = ("git is not on the PATH.", "Install git, which keeps the ledger's history.")
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
_SWITCHES = {"literal_pathspecs": True, "no_replace_objects": True, "no_optional_locks": True}


class GitError(CheckError):
    """Git is absent, refuses the repository, or fails."""


class GitProgram:
    """Git, started in `folder` for the repository at `top`."""

    def __init__(self, folder: Path, top: Path) -> None:
        try:
            from git import Git
        except ImportError:  # GitPython looks for the program as it is imported.
            raise GitError(*_GIT_IS_ABSENT, code="git-absent") from None
        self._git, self._top = Git(folder), top
        self._git.set_persistent_git_options(**_SWITCHES, c="i18n.logOutputEncoding=UTF-8")
        self._git.update_environment(**hook_variables(top))

    def run(
        self, *arguments: str, given: bytes = b"", magic: bool = False, may_fail: bool = False
    ) -> bytes:
        """Return what a git command prints. With `may_fail`, a failure counts as printing nothing.

        `given` is its input. Paths are literal, unless `magic` allows git's pathspec syntax.
        """
        from git import GitCommandError, GitCommandNotFound

        command = getattr(self._git(no_literal_pathspecs=magic), arguments[0])
        try:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(given)
                stdin.seek(0)
                raw = {"stdout_as_string": False, "strip_newline_in_stdout": False}
                return bytes(command(*arguments[1:], istream=stdin, **raw))
        except GitCommandNotFound:
            error = GitError(*_GIT_IS_ABSENT, code="git-absent")
        except GitCommandError as failure:
            error = self._refusal(arguments[0], failure.stderr)
        if may_fail:
            return b""
        raise error

    def line(self, *arguments: str, may_fail: bool = False) -> str:
        return os.fsdecode(self.run(*arguments, may_fail=may_fail).rstrip(b"\r\n"))

    def fields(self, *arguments: str, **options: Any) -> list[str]:
        """Run a command that has `-z`, and split what it prints. The options are those of `run`."""
        output = self.run(*arguments, **options)
        return [field.decode(errors="surrogateescape") for field in output.split(b"\0") if field]

    def blob(self, object_id: str) -> bytes:
        if len(object_id) != _SHA1_LENGTH:  # GitPython's object reader takes only SHA-1 ids.
            return self.run("cat-file", "blob", object_id)
        try:
            return self._git.get_object_data(object_id)[-1]
        except (ValueError, BrokenPipeError):
            self._git.clear_cache()
            problem = f"git cannot read the object {object_id}."
            raise GitError(problem, _SET_UP, code="git-object-unreadable") from None

    def _refusal(self, command: str, stderr: str) -> GitError:
        said = stderr.strip().removeprefix("stderr: '").removesuffix("'")
        if "safe.directory" not in said:
            return GitError(f"git {command} failed: {said}", _SET_UP, code="git-failed")
        top = str(self._top)
        cause = f"git refuses to read {top}, which belongs to another user."
        remedy = f"If you trust it: git config --global --add safe.directory {shlex.quote(top)}"
        return GitError(cause, remedy, code="git-unsafe-directory")


def top_above(root: Path) -> Path | None:
    """Return the root of the repository that holds a folder, without starting git."""
    folders = (root.absolute(), *root.absolute().parents)
    return next((f for f in folders if (f / ".git").is_file() or (f / ".git/HEAD").is_file()), None)


def git_folders(top: Path) -> tuple[Path, Path]:
    """Return a working tree's own `.git` folder, and the one that it shares with the others."""
    from git import Repo

    own = top / ".git"
    if own.is_file():  # A submodule or a linked working tree.
        own = Path(Repo(top, expand_vars=False).git_dir)
    link = own / "commondir"  # In a hook, `Repo.common_dir` may name the hook's repository.
    return own, own / link.read_text().strip() if link.is_file() else own


def hook_variables(top: Path) -> dict[str, str]:
    """Return git's location variables for the repository at `top`, if any of them is set.

    Git sets them for its hooks. Inherited unchanged, they would direct commands in a submodule or
    a temporary copy to the repository that runs the hook.
    """
    if not any(name in os.environ for name in _HOOK_VARIABLES):
        return {}
    own, shared = git_folders(top)
    return dict(zip(_HOOK_VARIABLES, map(str, (own, top, shared, own / "index")), strict=True))
