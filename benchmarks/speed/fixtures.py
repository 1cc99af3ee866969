"""What the workloads run on. It is made on first use, untimed, and kept outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
BENCH = Path(sys.executable).with_name("bench")
PEERS = ("evalci==0.1.0", "errorbars==0.2.4")
HARNESSES = ("pydantic-evals==2.85.0", "inspect-ai==0.3.299")
# An installed package has its bytecode, so no arm may be kept from writing it.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchledger-speed"


def peer(name: str, packages: tuple[str, ...] = PEERS) -> Path:
    def install(folder: Path) -> None:
        run(folder, sys.executable, "-m", "venv", ".")
        run(folder, folder / "bin/python", "-m", "pip", "install", "--quiet", *packages)

    return _kept(f"peers-{packages[0]}", f"{packages} {sys.version}", install) / "bin" / name


def functions(calls: int, milliseconds: int) -> Path:
    """A committed project, with DVC, whose one round makes so many calls of a function."""

    def write(folder: Path) -> None:
        run(folder, BENCH, "init")
        run(folder, sys.executable, HERE / "calls.py", "bench", str(calls), str(milliseconds))
        run(folder, BENCH, "pin")
        _commit(folder)

    name = f"functions-{calls}-{milliseconds}"
    return _kept(name, _digest(HERE / "calls.py", *_sources()), write)


def changed_arm(calls: int) -> Path:
    """The project of `functions`, with one recorded round and then a change to its candidate."""

    def write(folder: Path) -> None:
        shutil.copytree(functions(calls, 0), folder, dirs_exist_ok=True)
        clean(folder)
        run(folder, BENCH, "run", "calls")
        config = folder / "bench.yaml"
        config.write_text(config.read_text().replace('"lucky": 5', '"lucky": 7'))
        _commit(folder)

    return _kept(f"changed-arm-{calls}", _digest(HERE / "calls.py", *_sources()), write)


def scores(items: int, kind: str = "scores") -> Path:
    def write(folder: Path) -> None:
        call(folder, "score_files", f"write_{kind}(Path.cwd(), {items})")

    return _kept(f"{kind}-{items}", _digest(HERE / "score_files.py"), write)


def project(rounds: int) -> Path:
    """A project with this many rounds, written again whenever benchledger's source changes."""

    def write(folder: Path) -> None:
        call(folder, "ledgers", f"write_project(Path.cwd(), {rounds})")

    return _kept(f"project-{rounds}", _digest(HERE / "ledgers.py", *_sources()), write)


def board(arms: int) -> Path:
    """A project with one imported round of this many arms."""

    def write(folder: Path) -> None:
        run(folder, BENCH, "init")
        call(folder, "score_files", f"write_board(Path.cwd(), {arms}, items=10_000)")
        run(folder, BENCH, "import", "board", *(f"arm-{n}=arm-{n}.csv" for n in range(arms)))

    return _kept(f"board-{arms}", _digest(HERE / "score_files.py", *_sources()), write)


def own_project() -> Path:
    """A clone of this repository's last commit, as CI has it."""
    repository = HERE.parents[1]
    commit = subprocess.check_output(("git", "rev-parse", "HEAD"), cwd=repository, text=True)

    def clone(folder: Path) -> None:
        run(folder, "git", "clone", "--quiet", repository, ".")

    return _kept("own", commit + _digest(*_sources()), clone)


def after(command: str, root: Path) -> Path:
    """Run `bench COMMAND` once to fill the project's caches, and return the project."""
    mark = root / "build" / f"after-{command}"
    if not mark.exists():
        run(root, BENCH, command)
        mark.touch()
    return root


def call(folder: Path, module: str, expression: str) -> None:
    """Call a function in a new process, so that the measuring process stays small."""
    start = f"import sys; from pathlib import Path; sys.path.insert(0, {str(HERE)!r})"
    run(folder, sys.executable, "-c", f"{start}; import {module}; {module}.{expression}")


def run(folder: Path, *command: str | Path) -> None:
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)


def clean(root: Path) -> None:
    """Remove any round that is not committed."""
    run(root, "git", "clean", "--quiet", "--force", "-d", "-x", "ledger")
    run(root, "git", "clean", "--quiet", "--force", "-d", "artifacts", "metrics")


def _commit(root: Path) -> None:
    run(root, "git", "add", ".")
    run(root, "git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-qma")


def _kept(name: str, version: str, make: Callable[[Path], None]) -> Path:
    folder, mark = _CACHE / name, _CACHE / f"{name}.version"
    if not (folder.is_dir() and mark.is_file() and mark.read_text() == version):
        mark.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        os.sync()  # Or the disk would still be writing during the first trial.
        mark.write_text(version)
    return folder


def _sources() -> list[Path]:
    package = Path(find_spec("benchledger").origin).parent
    return sorted(p for p in package.rglob("*") if p.is_file() and p.suffix != ".pyc")


def _digest(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()
