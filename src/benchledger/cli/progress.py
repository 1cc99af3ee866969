"""Shows progress on stderr: as a bar on a terminal, and otherwise as a line for each step."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from benchledger.cli.shared import tell
from benchledger.core.text import printable
from benchledger.runner.progress import SPENT

if TYPE_CHECKING:
    import rich.progress

Report = TypeVar("Report")
_SECONDS_BETWEEN_LINES = 60


def with_progress(method: Callable[..., Report], name: str, **options: object) -> Report:
    """Call a method of `Project` on an experiment or a round, and show its progress."""
    bar = _bar() if sys.stderr.isatty() else None
    first: tuple[float, int] | None = None
    last_step, last_line = "", 0.0

    def report(doing: str, done: int, total: int) -> None:
        nonlocal first, last_step, last_line
        now, step, left = time.monotonic(), doing.partition(SPENT)[0], ""
        # The pace is measured from the first report, since a resumed round starts part way.
        started, done_then = first = first or (now, done)
        if done_then < done < total:
            seconds = (now - started) / (done - done_then) * (total - done)
            left = f"; {done:,} of {total:,} done, {timedelta(seconds=round(seconds))} left"
        is_new, last_step = step != last_step, step
        if bar:
            bar.start()  # Starting any earlier would draw the bar over a question to the user.
            text = printable(doing + left)
            bar.update(bar.task_ids[0], description=text, completed=done, total=total)
        elif is_new or (left and now - last_line > _SECONDS_BETWEEN_LINES):
            tell(f"{name}: {doing}{'' if is_new else left}")
            last_line = now

    try:
        return method(name, progress=report, **options)
    finally:
        if bar:
            bar.stop()


def _bar() -> "rich.progress.Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(12), TextColumn("{task.description}", markup=False)
    # Redrawing seldom leaves the processor to whatever is being timed.
    bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=1)
    bar.add_task("", total=None)
    return bar
