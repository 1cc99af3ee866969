"""`bench flips`: the items that an arm gained and lost, with their questions, keys and answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from benchledger.analysis.flips import flipped_items
from benchledger.analysis.stored import analysis_of
from benchledger.core import numbers
from benchledger.core.errors import BenchError, InputError, suggest
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.ledger.answers import StoredQuestion, stored_answers, stored_questions
from benchledger.ledger.round import Round
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.report.layout import Line, Section, Table
from benchledger.trials.columns import ITEM, OK, REASON, STATUS

FlipKind = Literal["gained", "lost"]

_CHANGES: tuple[FlipKind, ...] = ("lost", "gained")
_LONGEST_TEXT = 400


class ArmAnswers(Record):
    arm: str
    score: float
    answers: tuple[str, ...] = ()
    """Each different one, over the arm's runs and repeats."""
    failures: tuple[str, ...] = ()
    """Why any of its trials has no score."""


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
    results: tuple[Result, ...]
    flips: tuple[Flip, ...]
    """For each result the lost items, then the gained, the largest moves first."""
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.model_dump(mode="json", exclude={"results"})


def flip_report(
    workspace: Workspace,
    stored: StoredRound,
    only: FlipKind | None,
    metric: str | None,
    arm: str | None,
) -> FlipReport:
    results = _compared(stored, analysis_of(workspace, stored).results, metric, arm)
    round_, notes = stored.load(), list[str]()
    answers, failures = _answers(workspace, stored, notes), _failures(round_)
    questions = _questions(workspace, stored, notes)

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
    paired = [r for r in results if r.flips and r.standing != "exploratory"]
    paired = [r for r in paired if not r.slice] or paired
    if not paired:
        raise InputError(
            f"{stored.id} compares no two arms item by item, so nothing was gained or lost.",
            "Timings and fixed workloads have no flips.",
            code="no-paired-result",
            round=stored.id,
        )
    for key, wanted in (("arm", arm), ("metric", metric)):
        known = list(dict.fromkeys(getattr(result, key) for result in paired))
        if wanted and wanted not in known:
            raise InputError(
                f"{stored.id} has no flips of {wanted!r}.",
                suggest(wanted, known),
                code="no-such-result",
                round=stored.id,
                name=wanted,
            )
        paired = [result for result in paired if wanted in (None, getattr(result, key))]
    of_one_metric = (result for result in reversed(paired) if result.metric == paired[0].metric)
    return tuple({result.arms: result for result in of_one_metric}.values())[::-1]


def _answers(
    workspace: Workspace, stored: StoredRound, notes: list[str]
) -> dict[tuple[str, str], list[str]]:
    """By arm and item. Answers that can be fetched are asked for; those never kept cannot be."""
    found = defaultdict[tuple[str, str], list[str]](list)
    if not all(run.outputs for run in stored.run_records()):
        notes.append("The answers of this round were not kept. `bench run` keeps them.")
        return found
    for answer in stored_answers(workspace, stored):
        if (text := answer.text(stored.plan.declaration)) is not None:
            found[answer.arm, answer.item].append(text)
    if not found:
        notes.append("The command wrote only scores. Give its rows an `answer` to see it here.")
    return found


def _failures(round_: Round) -> dict[tuple[str, str], list[str]]:
    found = defaultdict[tuple[str, str], list[str]](list)
    for run in round_.runs:
        failed = run.trials.filter(run.trials[STATUS] != OK)
        for item, status, reason in failed.select(ITEM, STATUS, REASON).iter_rows():
            found[run.record.arm, item].append(f"{status}: {reason}" if reason else status)
    return found


def _questions(
    workspace: Workspace, stored: StoredRound, notes: list[str]
) -> dict[str, StoredQuestion]:
    try:
        return stored_questions(workspace, stored)
    except BenchError as error:
        notes.append(f"The questions cannot be shown: {error}")
        return {}


def flip_sections(report: FlipReport) -> list[Section]:
    sections = []
    for result in report.results:
        assert result.flips is not None
        tally = f"{result.flips.gained:,} gained, {result.flips.lost:,} lost, in {report.round}."
        sections.append(Section(numbers.subject(result), [Line(tally)]))
        sections += [
            Section(f"{flip.item}: {flip.change}", list(_lines(result, flip)))
            for flip in report.flips
            if flip.result == result.id
        ]
    return sections + [Section("", [Line(note)]) for note in report.notes]


def _lines(result: Result, flip: Flip) -> Iterator[Line | Table]:
    for label, text in (("Question:", flip.question), ("Key:", flip.key)):
        if text is not None:
            yield Line(_clipped(text), label)
    for side in (flip.baseline, flip.arm):
        said = [*map(_clipped, side.answers), *(f"[{why}]" for why in side.failures)]
        scored = f"{side.arm} ({numbers.level(result, side.score)})"
        yield Line(" | ".join(said), f"{scored}:") if said else Line(scored)


def _clipped(text: str) -> str:
    """From the middle, since a long answer ends in its conclusion. `--json` has the whole."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} [...] {text[-half:]}"
