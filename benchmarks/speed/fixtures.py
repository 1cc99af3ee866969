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
        run(folder, "git", "add", ".")
        run(folder, "git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-qma")

    name = f"functions-{calls}-{milliseconds}"
    return _kept(name, _digest(HERE / "calls.py", *_sources()), write)


def scores(items: int, kind: str = "scores") -> Path:
    def write(folder: Path) -> None:
        call(folder, "score_files", f"write_{kind}(Path.cwd(), {items})")

    return _kept(f"{kind}-{items}", _digest(HERE / "score_files.py"), write)


def project(rounds: int) -> Path:
    """It is written again when benchledger changes, so its caches are never another version's."""

    def write(folder: Path) -> None:
        call(folder, "ledgers", f"write_project(Path.cwd(), {rounds})")

    return _kept(f"project-{rounds}", _digest(HERE / "ledgers.py", *_sources()), write)


def history(rounds: int) -> Path:
    """Like `project`, with all the rounds in one experiment."""

    def write(folder: Path) -> None:
        call(folder, "ledgers", f"write_history(Path.cwd(), {rounds})")

    return _kept(f"history-{rounds}", _digest(HERE / "ledgers.py", *_sources()), write)


def audited(labelled: int) -> Path:
    """One round of 10,000 items, of which so many have labels."""

    def write(folder: Path) -> None:
        call(folder, "score_files", "write_answers(Path.cwd(), 10_000)")
        run(folder, BENCH, "init")
        run(folder, BENCH, "import", "judged", "old.csv", "new.csv")
        if labelled:
            sheet = folder / "sheet.csv"
            run(folder, BENCH, "audit", "sample", "judged", f"--items={labelled}", f"--out={sheet}")
            sheet.write_bytes(sheet.read_bytes().replace(b",\r\n", b",pass\r\n"))
            run(folder, BENCH, "audit", "record", "judged", sheet, "--by=a script")

    return _kept(f"audited-{labelled}", _digest(HERE / "score_files.py", *_sources()), write)


def board(arms: int, items: int, metrics: int, *, ranked: bool) -> Path:
    """One round of so many arms."""

    def write(folder: Path) -> None:
        sizes = f"{arms}, {items}, {metrics}, ranked={ranked}"
        run(folder, BENCH, "init")
        call(folder, "score_files", f"write_board(Path.cwd(), {sizes})")
        run(folder, BENCH, "import", "board", *(f"arm-{n}=arm-{n}.csv" for n in range(arms)))

    name = f"{'ranked' if ranked else 'unranked'}-{arms}-{items}-{metrics}"
    return _kept(name, _digest(HERE / "score_files.py", *_sources()), write)


def own_project() -> Path:
    """A clone of this repository's last commit, as CI has it."""
    repository = HERE.parents[1]
    commit = subprocess.check_output(("git", "rev-parse", "HEAD"), cwd=repository, text=True)

    def clone(folder: Path) -> None:
        run(folder, "git", "clone", "--quiet", repository, ".")

    return _kept("own", commit + _digest(*_sources()), clone)


def after(command: str, root: Path) -> Path:
    """The project, once `bench COMMAND` has filled its caches."""
    mark = root / "build" / f"after-{command}"
    if not mark.exists():
        run(root, BENCH, command)
        mark.touch()
    return root


def call(folder: Path, module: str, expression: str) -> None:
    """In a process of its own, so that the one that measures stays small."""
    start = f"import sys; from pathlib import Path; sys.path.insert(0, {str(HERE)!r})"
    run(folder, sys.executable, "-c", f"{start}; import {module}; {module}.{expression}")


def run(folder: Path, *command: str | Path) -> None:
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)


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
