"""Builds and lays out `bench flips`: the items that an arm gained and lost, with their answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Literal

from pydantic import Field

from benchledger.analysis.breakdowns import flipped_items
from benchledger.analysis.stored import analysis_of
from benchledger.core import numbers, phrases
from benchledger.core.errors import BenchError, InputError, no_such
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.core.text import grouped
from benchledger.ledger.answers import stored_answers, stored_questions
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.report.layout import Line, Section
from benchledger.trials.columns import ITEM, OK, REASON, STATUS

FlipKind = Literal["gained", "lost"]

_CHANGES: tuple[FlipKind, ...] = ("lost", "gained")
_LONGEST_TEXT = 400
_FLIPS_ON_A_SCREEN = 4


class ArmAnswers(Record):
    arm: str
    score: float
    answers: tuple[str, ...] = ()
    """The distinct answers from the arm's runs and repeats."""
    failures: tuple[str, ...] = ()
    """The reasons why any of the arm's trials of this item has no score."""


class Flip(Record):
    result: str
    item: str
    change: FlipKind
    question: str | None
    key: str | None
    baseline: ArmAnswers
    arm: ArmAnswers


class FlipReport(Record):
    round: str
    results: tuple[Result, ...] = Field(exclude=True)
    flips: tuple[Flip, ...]
    """For each result the lost items, then the gained, the largest changes first."""
    notes: tuple[str, ...] = ()


def flip_report(
    workspace: Workspace,
    stored: StoredRound,
    only: FlipKind | None,
    metric: str | None,
    arm: str | None,
) -> FlipReport:
    results = _compared(stored, analysis_of(workspace, stored).results, metric, arm)
    round_, notes, questions = stored.load(), [], {}
    answers, failures = defaultdict(list), defaultdict(list)
    if all(run.outputs for run in stored.run_records()):
        for answer in stored_answers(workspace, stored):
            if (text := answer.text(stored.plan.declaration)) is not None:
                answers[answer.arm, answer.item].append(text)
        if not answers:
            notes.append("The command wrote only scores. Give its rows an `answer` to see it here.")
    else:
        notes.append("The answers of this round were not kept. `bench run` keeps them.")
    for run in round_.runs:
        failed = run.trials.filter(run.trials[STATUS] != OK)
        for item, status, reason in failed.select(ITEM, STATUS, REASON).iter_rows():
            failures[run.record.arm, item].append(f"{status}: {reason}" if reason else status)
    try:
        questions = stored_questions(workspace, stored)
    except BenchError as error:
        notes.append(f"The questions cannot be shown: {error}")

    def side(name: str, item: str, score: float) -> ArmAnswers:
        said, failed = (tuple(dict.fromkeys(texts[name, item])) for texts in (answers, failures))
        return ArmAnswers(arm=name, score=score, answers=said, failures=failed)

    flips = [
        Flip(
            result=result.id,
            item=item,
            change=change,
            question=questions[item].question if item in questions else None,
            key=questions[item].key if item in questions else None,
            baseline=side(result.arms[0], item, before),
            arm=side(result.arm, item, after),
        )
        for result, moved in zip(results, flipped_items(round_, results), strict=True)
        for change in ([only] if only else _CHANGES)
        for item, before, after, _ in moved.filter(gained=change == "gained").iter_rows()
    ]
    if questions and any(flip.item not in questions for flip in flips):
        notes.append("Some rows of the dataset have changed since, and are not shown.")
    return FlipReport(round=stored.id, results=results, flips=tuple(flips), notes=tuple(notes))


def _compared(
    stored: StoredRound, results: Sequence[Result], metric: str | None, arm: str | None
) -> tuple[Result, ...]:
    """Choose one metric, and its first result for each pair of arms."""
    paired = [r for r in results if r.flips and r.standing != "exploratory"]
    paired = [r for r in paired if not r.slice] or paired
    if not paired:
        cause = f"{stored.id} compares no two arms item by item, so nothing was gained or lost."
        remedy = "Timings and fixed workloads have no flips."
        raise InputError(cause, remedy, code="no-paired-result", round=stored.id)
    for key, wanted in (("arm", arm), ("metric", metric)):
        known = [getattr(result, key) for result in paired]
        if wanted and wanted not in known:
            raise no_such(key, wanted, known, f"The list of flips in {stored.id}")
        paired = [result for result in paired if wanted in (None, getattr(result, key))]
    of_one_metric = (result for result in reversed(paired) if result.metric == paired[0].metric)
    return tuple({result.arms: result for result in of_one_metric}.values())[::-1]


def flip_sections(report: FlipReport, *, everything: bool) -> Iterator[Section]:
    """Show every flip, or only the largest few, taken in turn from each arm's losses and gains."""
    kinds = grouped(report.flips, lambda flip: (flip.result, flip.change)).values()
    largest = [*filter(None, chain(*zip_longest(*kinds)))][:_FLIPS_ON_A_SCREEN]
    shown = report.flips if everything else [flip for flip in report.flips if flip in largest]
    for result in report.results:
        assert result.flips is not None
        tally = f"{result.flips.gained:,} gained, {result.flips.lost:,} lost, in {report.round}."
        yield Section(phrases.subject(result), [Line(tally)])
        for flip in (flip for flip in shown if flip.result == result.id):
            yield Section(f"{flip.item}: {flip.change}", [*_lines(result, flip)])
    rest = len(report.flips) - len(shown)
    more = [f"{rest:,} more are not shown. `--all` or `--json` lists them all."] if rest else []
    yield Section("", [*map(Line, [*report.notes, *more])])


def _lines(result: Result, flip: Flip) -> Iterator[Line]:
    for label, text in (("Question:", flip.question), ("Key:", flip.key)):
        if text is not None:
            yield Line(_clipped(text), label)
    for side in (flip.baseline, flip.arm):
        said = [*map(_clipped, side.answers), *(f"[{why}]" for why in side.failures)]
        scored = f"{side.arm} ({numbers.level(result, side.score)})"
        yield Line(" | ".join(said), f"{scored}:") if said else Line(scored)


def _clipped(text: str) -> str:
    """Cut out the middle, since a long answer ends with its conclusion. `--json` has it all."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} [...] {text[-half:]}"
