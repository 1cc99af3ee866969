"""Gives a top-up the answers that it keeps, and joins them to those that it buys."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchledger.ledger.outputs import Output
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round, Run
from benchledger.ledger.spending import answers_cost, total
from benchledger.plans.derived import derived_plan
from benchledger.plans.schedule import PlannedRun
from benchledger.runner.derivation import paid_for_grading, rows_under
from benchledger.runner.executions import Wanted
from benchledger.runner.grading import Grader, runs_from_artifacts
from benchledger.runner.preparation import Prepared
from benchledger.runner.runs import FinishedRun, as_finished
from benchledger.runner.top_up import KeptRun, Part, Source
from benchledger.spec.experiment import StateProbe
from benchledger.spec.roles import Role
from benchledger.spec.state import movements
from benchledger.trials.columns import ITEM, REASON

_NO_TOTALS = {"planned_trials": None, "headlines": ()}
"""A harness's own totals are of the rows that it wrote, and not of a part or a sum of them."""


class KeptAnswers:
    """The stored answers of a round's first runs. A round that is no top-up has none."""

    def __init__(self, prepared: Prepared, runs: Sequence[KeptRun], grader: Grader) -> None:
        self._prepared = prepared
        self._runs = dict(enumerate(runs, 1))
        self._grader = grader
        self._rounds: dict[str, Round] = {}
        self._regraded: dict[str, dict[int, FinishedRun]] = {}
        self.records = [self._record(n, run.parts[0]) for n, run in self._runs.items()]

    def is_whole(self, position: int) -> bool:
        """Say whether the run is kept, and lacks no answer."""
        return position in self._runs and not self._runs[position].missing

    def missing(self, wanted: Wanted) -> list[Wanted]:
        """Narrow what is wanted to the answers that are not stored."""
        lacking: dict[tuple[str, ...] | None, list[PlannedRun]] = {}
        for run in (run for run in wanted.runs if not self.is_whole(run.position)):
            kept = self._runs.get(run.position)
            lacking.setdefault(kept.missing if kept else None, []).append(run)
        return [
            replace(wanted, runs=tuple(runs), items=items or wanted.items)
            for items, runs in lacking.items()
        ]

    def run(self, position: int, bought: FinishedRun | None = None) -> FinishedRun:
        """Give all the answers of a run: those that are stored, and those just bought."""
        if (kept := self._runs.get(position)) is None:
            assert bought  # Only a kept run can do without.
            return bought
        parts = [self._finished(position, part) for part in kept.parts]
        parts += [bought] if bought else []
        set_aside = tuple(
            {name: value for name, value in row.items() if value is not None}
            for part in kept.set_aside
            for row in self._rows(part).drop(REASON).to_dicts()
        )
        record = _joined([part.record for part in parts], self._prepared.experiment.probe)
        outputs = (output for part in parts for output in part.outputs)
        return FinishedRun(
            record.model_copy(update={"set_aside": set_aside}),
            pl.concat([part.trials for part in parts], how="diagonal"),
            sorted(outputs, key=lambda output: (output.record.repeat, output.record.shard)),
            [note for part in parts for note in part.notes],
        )

    def _finished(self, position: int, part: Part) -> FinishedRun:
        """Take the rows from the ledger, or grade the answers again if the grading has changed."""
        if not part.source.has_todays_grading:
            return self._graded_again(part.source)[position]
        record = self._record(position, part)
        spent = {"spent_earlier": total([record.spent_earlier, record.spent_on_grading])}
        run = Run(record.model_copy(update=spent), self._rows(part))
        outputs = [Output(output, Path(), []) for output in record.outputs]
        return replace(as_finished(self._prepared.experiment, run), outputs=outputs)

    def _graded_again(self, source: Source) -> dict[int, FinishedRun]:
        if source.stored.id not in self._regraded:
            records = [
                self._record(position, part)
                for position, run in self._runs.items()
                for part in run.parts
                if part.source is source
            ]
            workspace, experiment = self._prepared.workspace, self._prepared.experiment
            runs = runs_from_artifacts(workspace, records, experiment, self._grader)
            graded = {run.record.position: paid_for_grading(run, {}) for run in runs}
            self._regraded[source.stored.id] = graded
        return self._regraded[source.stored.id]

    def _record(self, position: int, part: Part) -> RunRecord:
        """Give a recorded run its place in this round, with only the part's items counting."""
        stored, plan = part.source.stored, self._prepared.plan
        record = stored.run_record(stored.plan.schedule[part.position - 1])
        others = sorted(part.source.hashes.keys() - part.items)
        share = len(part.items) / len(part.source.hashes)
        cost = answers_cost(self._prepared.workspace.ledger, stored, part.position)
        return record.model_copy(
            update={
                "format": plan.format,
                "position": position,
                "arm": plan.schedule[position - 1].arm,
                "outputs": tuple(
                    output.model_copy(update={"left_out": (*output.left_out, *others)})
                    for output in record.outputs
                ),
                "harness": record.harness.model_copy(update=_NO_TOTALS if others else {}),
                "spent": {},
                "spent_earlier": {metric: share * n for metric, n in cost.items()},
                "spent_on_grading": {m: share * n for m, n in record.spent_on_grading.items()},
            }
        )

    def _rows(self, part: Part) -> pl.DataFrame:
        prepared, source = self._prepared, part.source
        if source.stored.id not in self._rounds:
            plan = derived_plan(source.then, prepared.plan, [Role.ANALYSIS])
            tags = [c.name for c in prepared.items.table if c.count()] if prepared.items else []
            round_, _ = rows_under(prepared.workspace, source.stored, plan, known=tags)
            self._rounds[source.stored.id] = round_
        trials = self._rounds[source.stored.id].runs[part.position - 1].trials
        return trials.filter(pl.col(ITEM).is_in(list(part.items)))


def _joined(records: Sequence[RunRecord], probe: StateProbe | None) -> RunRecord:
    """Make one record of a run's parts, keeping whatever casts doubt on any of them."""
    first, before = records[0], records[0].state_before or {}
    if len(records) == 1:
        return first
    moved = (r for r in records if movements(before, r.state_after or before, probe))
    return first.model_copy(
        update={
            "status": "ok" if any(r.status == "ok" for r in records) else first.status,
            "started": min(filter(None, (r.started for r in records))),
            "finished": max(filter(None, (r.finished for r in records))),
            "state_after": next(moved, first).state_after,
            "dirty": first.dirty or records[-1].dirty,
            "resolved_models": tuple({model for r in records for model in r.resolved_models}),
            "harness": first.harness.model_copy(update=_NO_TOTALS),
            "judged_pairs": sum(r.judged_pairs for r in records),
            "disagreeing_pairs": sum(r.disagreeing_pairs for r in records),
            "spent": total(r.spent for r in records),
            "spent_earlier": total(r.spent_earlier for r in records),
            "spent_on_grading": total(r.spent_on_grading for r in records),
        }
    )
