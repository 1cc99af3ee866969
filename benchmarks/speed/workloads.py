"""The processes that are timed. An arm's `workload` is a name here, followed by its sizes."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from calls import CONCURRENCY
from fixtures import (
    BENCH,
    HARNESSES,
    HERE,
    after,
    board,
    call,
    changed_arm,
    clean,
    functions,
    own_project,
    peer,
    project,
    run,
    scores,
)

_COMPARE = ("compare", "old.csv", "new.csv")
_F1 = ("--metric", "f1(guess, label)", "--positive", "spam")


@dataclass(frozen=True)
class Process:
    folder: Path
    command: Sequence[str | Path]
    trials: int = 1
    """How often the process is timed in each run."""
    warm_up: bool = False
    """Whether to start it once more beforehand, untimed."""


def _on_scores(items: int, *command: str | Path) -> Process:
    is_quick = items < 100_000
    return Process(scores(items), command, trials=3 if is_quick else 1, warm_up=is_quick)


def _bench(root: Path, *arguments: str) -> Process:
    """Time a command, after removing any round that an earlier trial recorded."""
    clean(root)
    return Process(root, (BENCH, *arguments))


def _on_ledger(*arguments: str) -> Callable[[int], Process]:
    return lambda rounds: _bench(after("site", project(rounds)), *arguments)


def _site_after_a_round(rounds: int) -> Process:
    process = _on_ledger("site")(rounds)
    call(process.folder, "ledgers", "add_round(Path.cwd())")
    return process


def _ranking(arms: int) -> Process:
    root = board(arms)
    shutil.rmtree(root / "build", ignore_errors=True)
    return Process(root, (BENCH, "show", "board"))


def _top_up(calls: int) -> Process:
    root = changed_arm(calls)
    run(root, "git", "checkout", "--quiet", ".")
    return _bench(root, "run", "calls", "--top-up")


def _own_pipeline(script: str) -> Process:
    """Time a shell script on this repository's ledger, with nothing stale and warm caches."""
    path = f"PATH={BENCH.parent}:{os.environ['PATH']}"
    return Process(after("site", own_project()), ("env", path, "sh", "-c", script))


def _harness(tool: str, *sizes: int) -> Process:
    return Process(HERE, (peer("python", HARNESSES), HERE / "calls.py", tool, *map(str, sizes)))


WORKLOADS = {
    "functions": lambda *sizes: _bench(functions(*sizes), "run", "calls"),
    "pydantic-evals": lambda *sizes: _harness("pydantic-evals", *sizes),
    "inspect": lambda *sizes: _harness("inspect", *sizes),
    "waiting-alone": lambda calls, milliseconds: Process(
        HERE, ("sleep", str(calls * milliseconds / 1000 / CONCURRENCY))
    ),
    "try": lambda calls: _bench(changed_arm(calls), "try", "calls"),
    "top-up": _top_up,
    "compare": lambda items: _on_scores(items, BENCH, *_COMPARE),
    "f1": lambda items: Process(scores(items, "predictions"), (BENCH, *_COMPARE, *_F1)),
    "evalci": lambda items: _on_scores(items, peer("evalci"), *_COMPARE),
    "errorbars": lambda items: _on_scores(
        items, peer("errorbars"), *_COMPARE, "--question-col", "item_id"
    ),
    "read-validate-join": lambda items: _on_scores(
        items, sys.executable, HERE / "read_validate_join.py"
    ),
    "ranking": _ranking,
    "status": _on_ledger("status"),
    "gate": _on_ledger("publish-gate"),
    "verify": _on_ledger("verify"),
    "export": _on_ledger("export", "change-000", "--to", "build/figure.pdf"),
    "site": _site_after_a_round,
    "own-repro": lambda: _own_pipeline("dvc repro"),
    "own-stages": lambda: _own_pipeline("bench verify && { bench publish-gate; bench site; }"),
}
