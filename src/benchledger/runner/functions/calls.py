"""What an execution asks of a function: the calls to make, and the row that each return gives."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from benchledger.core.errors import RunError
from benchledger.ledger.outputs import ARM, Output
from benchledger.ledger.spending import Spending
from benchledger.runner.functions.process import Reply
from benchledger.runner.rows_file import is_rows_file, rows_of
from benchledger.runner.runs import trials_of
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import SECONDS, Function
from benchledger.trials.columns import ERROR, ITEM, OK, REASON, REPEAT, STATUS

Row = dict[str, Any]

ANSWER = "answer"
RETRIES = "retries"
ENOUGH_FAILURES = 10
"""So many failures, with nothing in between, show a fault of the function and not of the items."""


class Call(NamedTuple):
    row: Row
    """The columns that say which trial it is."""
    item: str | None
    """The function's first argument, as JSON. With None, the trial is skipped."""
    arguments: Sequence[Any] = ()
    """Its other positional arguments."""


@dataclass(frozen=True)
class Calls:
    """The calls of one execution. It can be pickled, so that a cluster's worker can make them."""

    function: Function
    calls: Sequence[Call]
    columns: Callable[[Any], Row]
    """Turns a returned value into columns, or raises ValueError."""
    experiment: Experiment
    """Gives the limits: `concurrency`, `retries` and `call_timeout`."""
    run: int = 0
    """Executions share a process only if they are of the same run and have the same variables."""
    keywords: Mapping[str, Any] = field(default_factory=dict)
    is_timed: bool = False
    """Each row gets the columns `seconds` and `retries`."""
    overlaps: bool = True
    """The calls may be in flight together with those of other executions."""
    first_failures: int = ENOUGH_FAILURES
    """The round stops if so many of the run's first calls all fail."""
    allowance: Spending = field(default_factory=dict)
    """What was left of the budget before these calls and those that were started with them."""

    def row_of(self, call: Call, reply: Reply, retries: int) -> Row:
        columns = (
            {STATUS: ERROR, REASON: reply.reason} if reply.reason else self.columns(reply.value)
        )
        ours = {SECONDS: reply.seconds, RETRIES: retries} if self.is_timed else {}
        return call.row | ours | columns | call.row


def arguments_of(call: Call) -> list[Any]:
    return [json.loads(call.item or ""), *call.arguments]


def answer_columns(value: Any) -> Row:
    return value if isinstance(value, dict) else {ANSWER: value}


def answers_in(experiment: Experiment, output: Output) -> dict[tuple[str, int], tuple[Any, ...]]:
    """Return each trial's answer in a tuple, by item and repeat. It is empty if the trial failed.

    The answer is the column `answer`, or else the row's columns as a dict.
    """
    if not is_rows_file(output.folder, output.sheets):
        raise RunError(
            "A grading function needs the answers as rows, and the command wrote other files.",
            "Have the command write trials.jsonl with an `answer` in each row, or grade with a "
            "shell command, which gets the files in BENCH_IN.",
            code="answers-are-not-rows",
        )
    ours = (ITEM, ARM, SECONDS, RETRIES)
    trials = trials_of(experiment, replace(output, grades=())).select(ITEM, REPEAT, STATUS)
    found = {}
    for (item, repeat, status), row in zip(trials.rows(), rows_of(output.sheets[0]), strict=True):
        answer = row[ANSWER] if ANSWER in row else {k: v for k, v in row.items() if k not in ours}
        found[item, repeat] = (answer,) if status == OK else ()
    return found


def score_columns(metric: str, value: Any) -> Row:
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, int | float):
        return {metric: value}
    raise ValueError(f"the grader returned {value!r:.80}, which is neither a score nor a dict")
