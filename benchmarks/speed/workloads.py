"""Each process that is timed. An arm's `workload` is a name here, then any sizes that it takes."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from calls import CONCURRENCY
from fixtures import (
    BENCH,
    HARNESSES,
    HERE,
    after,
    audited,
    board,
    call,
    functions,
    history,
    own_project,
    peer,
    project,
    run,
    scores,
)

_YARDSTICKS = (sys.executable, HERE / "yardsticks.py")
_COMPARE = ("compare", "old.csv", "new.csv")
# As `bench site` sets it up: with search, and without a thousand rounds in the navigation.
_MKDOCS_YML = """\
site_name: Findings
docs_dir: PAGES
site_dir: mkdocs-alone
use_directory_urls: false
theme: {name: material, font: false, features: [navigation.tabs, search.highlight]}
nav: [index.md]
not_in_nav: "*"
"""


@dataclass(frozen=True)
class Process:
    folder: Path
    command: Sequence[str | Path]
    trials: int = 1
    """Starts in each run."""
    warm_up: bool = False
    """One more start comes first, untimed."""


def _on_scores(items: int, *command: str | Path) -> nullcontext[Process]:
    is_quick = items < 100_000
    return nullcontext(
        Process(scores(items), command, trials=3 if is_quick else 1, warm_up=is_quick)
    )


def _on_predictions(items: int, metric: str, *options: str) -> nullcontext[Process]:
    command = (BENCH, *_COMPARE, "--metric", metric, *options)
    return nullcontext(Process(scores(items, "predictions"), command, trials=2))


def _gate(rounds: int) -> nullcontext[Process]:
    root = after("publish-gate", project(rounds))
    return nullcontext(Process(root, (BENCH, "publish-gate"), trials=2 if rounds <= 1000 else 1))


def _on_history(rounds: int, *arguments: str) -> nullcontext[Process]:
    return nullcontext(Process(history(rounds), (BENCH, *arguments), warm_up=True))


@contextmanager
def _log_after_a_round(rounds: int) -> Iterator[Process]:
    root = history(rounds)
    run(root, BENCH, "log", "change-000")
    call(root, "ledgers", "add_round(Path.cwd())")
    try:
        yield Process(root, (BENCH, "log", "change-000"))
    finally:
        run(root, "git", "clean", "--quiet", "--force", "-d", "ledger")


@contextmanager
def _site(rounds: int) -> Iterator[Process]:
    """The new round is taken out again, so that every trial starts from the same ledger."""
    root = after("site", project(rounds))
    call(root, "ledgers", "add_round(Path.cwd())")
    try:
        yield Process(root, (BENCH, "site"))
    finally:
        run(root, "git", "clean", "--quiet", "--force", "-d", "ledger")


@contextmanager
def _mkdocs(root: Path, pages: str) -> Iterator[Process]:
    (root / "build/mkdocs.yml").write_text(_MKDOCS_YML.replace("PAGES", pages))
    command = ("-m", "mkdocs", "build", "--quiet", "--config-file", "build/mkdocs.yml")
    yield Process(root, (sys.executable, *command))
    shutil.rmtree(root / "build/mkdocs-alone")


def _own_pipeline(script: str) -> nullcontext[Process]:
    """Time a shell script on this repository's ledger, with nothing stale and warm caches."""
    path = f"PATH={BENCH.parent}:{os.environ['PATH']}"
    return nullcontext(Process(after("site", own_project()), ("env", path, "sh", "-c", script)))


def _own_site() -> nullcontext[Process]:
    root = own_project()
    run(root, "git", "clean", "--quiet", "--force", "-d", "-x")
    return nullcontext(Process(root, (BENCH, "site")))


def _own_mkdocs() -> AbstractContextManager[Process]:
    """On the generated pages and our own, the manual among them, in one folder."""
    return _mkdocs(after("site", own_project()), "site/docs")


def _show_afresh(root: Path, experiment: str) -> nullcontext[Process]:
    shutil.rmtree(root / "build", ignore_errors=True)
    return nullcontext(Process(root, (BENCH, "show", experiment)))


def _functions(calls: int, milliseconds: int) -> nullcontext[Process]:
    """Every trial records the project's first round."""
    root = functions(calls, milliseconds)
    run(root, "git", "clean", "--quiet", "--force", "-d", "-x", "ledger", "artifacts", "metrics")
    return nullcontext(Process(root, (BENCH, "run", "calls")))


def _harness(tool: str, *sizes: int) -> nullcontext[Process]:
    command = (peer("python", HARNESSES), HERE / "calls.py", tool, *map(str, sizes))
    return nullcontext(Process(HERE, command))


def _waiting_alone(calls: int, milliseconds: int) -> nullcontext[Process]:
    return nullcontext(Process(HERE, ("sleep", str(calls * milliseconds / 1000 / CONCURRENCY))))


WORKLOADS = {
    "functions": _functions,
    "pydantic-evals": lambda *sizes: _harness("pydantic-evals", *sizes),
    "inspect": lambda *sizes: _harness("inspect", *sizes),
    "waiting-alone": _waiting_alone,
    "compare": lambda items: _on_scores(items, BENCH, *_COMPARE),
    "mean": lambda items: _on_predictions(items, "correct"),
    "ratio": lambda items: _on_predictions(items, "wer=ratio(edits, words)"),
    "f1": lambda items: _on_predictions(items, "f1(guess, label)", "--positive", "spam"),
    "auc": lambda items: _on_predictions(items, "auc(score, label)", "--positive", "spam"),
    "evalci": lambda items: _on_scores(items, peer("evalci"), *_COMPARE),
    "errorbars": lambda items: _on_scores(
        items, peer("errorbars"), *_COMPARE, "--question-col", "item_id"
    ),
    "read-validate-join": lambda items: _on_scores(items, *_YARDSTICKS, "read-validate-join"),
    "audit": lambda labelled: _show_afresh(audited(labelled), "judged"),
    "ranked": lambda *sizes: _show_afresh(board(*sizes, ranked=True), "board"),
    "unranked": lambda *sizes: _show_afresh(board(*sizes, ranked=False), "board"),
    "gate": _gate,
    "gate-on-history": lambda rounds: _on_history(rounds, "publish-gate"),
    "log": lambda rounds: _on_history(rounds, "log", "change-000"),
    "log-after-a-round": _log_after_a_round,
    "verify": lambda rounds: nullcontext(Process(project(rounds), (BENCH, "verify"))),
    "scan-and-hash": lambda rounds: nullcontext(
        Process(project(rounds), (*_YARDSTICKS, "scan-and-hash"))
    ),
    "site": _site,
    "mkdocs": lambda rounds: _mkdocs(after("site", project(rounds)), "site/docs"),
    "own-repro": lambda: _own_pipeline("dvc repro"),
    "own-stages": lambda: _own_pipeline("bench verify && { bench publish-gate; bench site; }"),
    "own-site": _own_site,
    "own-mkdocs": _own_mkdocs,
}
