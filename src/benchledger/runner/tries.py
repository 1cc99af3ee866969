"""`bench try`: runs the changed arms once, and compares them with the baseline's stored answers.

A try's own answers are thrown away. The baseline's come from the ledger, and any that it lacks are
bought once and kept in `artifacts/.tries` for the next try.
"""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from benchledger.core.files import locked
from benchledger.core.hashing import hash_json, short
from benchledger.datasets.items import Items
from benchledger.ledger.artifacts import ARTIFACTS
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round
from benchledger.plans.derived import can_regrade
from benchledger.plans.identity import corrected_inputs, measurement_hash
from benchledger.plans.schedule import PlannedRun, shuffled
from benchledger.runner.conductor import conducting
from benchledger.runner.course import Course, as_planned
from benchledger.runner.executions import Wanted
from benchledger.runner.kept_answers import KeptAnswers
from benchledger.runner.meter import Meter
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress
from benchledger.runner.runs import FinishedRun
from benchledger.runner.top_up import KeptRun, Part, Source, item_hashes, source_of
from benchledger.shell.process import temporary_folder
from benchledger.trials.columns import ITEM, ITEM_HASH

_TRIES = f"{ARTIFACTS}/.tries"
_LOG = "log.jsonl"
_ITEMS_LOGGED = 50


@dataclass(frozen=True)
class Tried:
    round: Round
    """In memory only."""
    source: Source | None
    """The round that gave answers of the baseline."""
    baseline: Sequence[RunRecord]
    has_other_code: bool
    """The baseline's answers are from before an edit to the shared code."""
    spent: dict[str, float]
    notes: list[str]


def try_once(prepared: Prepared, arms: Sequence[str], jobs: int, progress: Progress) -> Tried:
    """`prepared` has today's baseline, and the arms as they are to be tried."""
    control, home = prepared.experiment.control, prepared.root / _TRIES
    source, kept = _stored_baseline(prepared)
    order = [control] * (len(kept) or 1) + list(arms)
    repeats = prepared.plan.schedule[0].repeats
    runs = tuple(PlannedRun(position=n, arm=a, repeats=repeats) for n, a in enumerate(order, 1))
    prepared = replace(prepared, plan=prepared.plan.with_runs(runs))
    folder, meter = _baseline_folder(prepared, source), Meter(prepared.experiment, progress)
    code = measurement_hash(prepared.plan, control)
    with ExitStack() as stack:
        stack.enter_context(locked(home / ".lock"))
        (home / ".gitignore").write_text("*\n")
        folder.mkdir(exist_ok=True)
        if not (folder / "code").exists():
            (folder / "code").write_text(code)
        lasting, passing = (
            stack.enter_context(conducting(prepared, scratch, jobs, None, progress, meter=meter))
            for scratch in (folder, stack.enter_context(temporary_folder()))
        )
        stored = KeptAnswers(prepared, kept, lasting.grader)
        baseline = Wanted(runs[: -len(arms)])
        blocks = [block for part in stored.missing(baseline) for block in lasting.blocks(part)]
        for block in blocks:
            lasting.recover(block)
        meter.forget_spending()

        def buy(_: Wanted) -> list[FinishedRun]:
            # The arms go first, since a broken one should cost no answer of the baseline.
            tried = list(passing.buy(Wanted(runs[-len(arms) :])))
            bought = {
                run.record.position: run for block in blocks for run in lasting.conduct(block)
            }
            own = (stored.run(run.position, bought.get(run.position)) for run in baseline.runs)
            return [_on_items(prepared, run) for run in (*own, *tried)]

        course = Course(prepared, buy)
        course.follow(as_planned)
        _log(home, prepared.items)
    round_ = course.round
    is_old = source and not source.has(control)
    return Tried(
        round_,
        source,
        [run.record for run in round_.runs_of(control)],
        bool(is_old or (blocks and (folder / "code").read_text() != code)),
        meter.spent,
        list(dict.fromkeys([*lasting.notes, *passing.notes])),
    )


def count_tries(root: Path, items: Items | None) -> int:
    """Count the tries on this machine that used any of the items."""
    with suppress(OSError):
        lines = (root / _TRIES / _LOG).read_text(encoding="utf-8").splitlines()
        hashes = set(items.table[ITEM_HASH]) if items else set()
        return sum(not hashes.isdisjoint(line.split()) for line in lines)
    return 0


def _log(home: Path, items: Items | None) -> None:
    """Note a sample of the items, which is enough to recognise them."""
    if items:
        hashes = item_hashes(items.table)
        sample = (str(hashes[item]) for item in shuffled(hashes)[:_ITEMS_LOGGED])
        with (home / _LOG).open("a", encoding="utf-8") as log:
            print(*sample, file=log)


def _stored_baseline(prepared: Prepared) -> tuple[Source | None, list[KeptRun]]:
    """Find the newest round that has answers of today's baseline, whatever the shared code was."""
    workspace, control = prepared.workspace, prepared.experiment.control
    ledger = workspace.ledger
    for stored in reversed(ledger.rounds_of(prepared.plan.experiment)):
        if stored.seal_problems or ledger.withdrawal_of_answers(stored):
            continue
        wanted = item_hashes(prepared.items.table if prepared.items else stored.items())
        source = source_of(workspace, stored, wanted)
        then = source.then
        can_grade = source.has_todays_grading or can_regrade(then, source.today)
        if not (then.origin == "run" and can_grade and source.has(control, with_code=False)):
            continue
        last = max(run.source for run in then.schedule if run.arm == control)
        own = [run for run in then.schedule if (run.arm, run.source) == (control, last)]
        items = source.items.intersection(source.stored.load().needed_items[ITEM])
        missing = tuple(item for item in wanted if item not in items)
        if items:
            # Filling the gaps of one run is enough for a try.
            parts = (
                (run, Part(source, run.position, items)) for run in own[: 1 if missing else None]
            )
            return source, [KeptRun(run, [part], [], missing) for run, part in parts]
    return None, []


def _baseline_folder(prepared: Prepared, source: Source | None) -> Path:
    """Name the folder after all that its answers depend on, apart from the shared code."""
    plan, items = prepared.plan, prepared.items
    baseline = measurement_hash(plan, plan.declaration.control, with_code=False)
    data = items and [items.hashes, plan.dataset and plan.dataset.inputs, corrected_inputs(plan)]
    key = [baseline, plan.declaration.control, json.dumps(data), source and source.stored.id]
    return prepared.root / _TRIES / short(hash_json(key))


def _on_items(prepared: Prepared, run: FinishedRun) -> FinishedRun:
    """Drop the rows that an earlier try on more items left."""
    if prepared.items is None:
        return run
    return replace(run, trials=run.trials.join(prepared.items.table, on=ITEM, how="semi"))
