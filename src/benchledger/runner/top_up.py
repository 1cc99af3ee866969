"""Works out which of the ledger's answers today's plan can keep, and joins them to new answers.

An answer is identified by its arm's measurement hash, its item's hash, its run and its sitting. It
is kept if today's plan asks for the same answer. Top-ups and `bench try` both work this way.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchledger.core.errors import InputError
from benchledger.ledger.outputs import Output
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round, Run
from benchledger.ledger.spending import answers_cost, total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.derived import can_regrade, derived_plan
from benchledger.plans.hindsight import hindsight
from benchledger.plans.identity import corrected_inputs, measurement_hash
from benchledger.plans.plan import Plan, TopUp
from benchledger.plans.schedule import PlannedRun, schedule, top_up_schedule
from benchledger.runner.derivation import rows_under
from benchledger.runner.executions import Wanted
from benchledger.runner.grading import Grader
from benchledger.runner.preparation import Prepared
from benchledger.runner.runs import FinishedRun, as_finished, scaled
from benchledger.spec.roles import Role
from benchledger.spec.state import movements
from benchledger.trials.columns import ITEM, ITEM_HASH, REASON

ItemHashes = Mapping[str, str | None]

_NO_TOTALS = {"planned_trials": None, "headlines": ()}
"""A harness's own totals describe the rows that it wrote, and not a part or a sum of them."""


class NothingToKeepError(InputError):
    """No stored answer fits today's plan, so only a new round will do."""

    code = "nothing-to-keep"


def item_hashes(items: pl.DataFrame) -> ItemHashes:
    return dict(items.select(ITEM, ITEM_HASH).iter_rows())


class Source:
    """A round that holds answers, in the form whose grades are today's if it has such a form."""

    def __init__(self, workspace: Workspace, stored: StoredRound, wanted: ItemHashes) -> None:
        self.stored = stored = workspace.graded_as_today(stored) or stored
        then, self.today = workspace.then_and_today(stored)
        self.then = then.renamed_for(self.today.declaration)
        self.hashes = item_hashes(stored.items())
        old, new = corrected_inputs(then), corrected_inputs(self.today)
        self.items = frozenset(
            item
            for item in self.hashes.keys() & wanted.keys()
            if self.hashes[item] == wanted[item] and old.get(item) == new.get(item)
        )
        """The items that today's plan still asks in the same way."""
        is_withdrawn = workspace.ledger.withdrawal(stored)
        self.has_todays_grading = workspace.has_todays_grading(stored) and not is_withdrawn
        self.can_be_scored = self.has_todays_grading or can_regrade(then, self.today)

    def has(self, arm: str, *, with_code: bool = True) -> bool:
        """Whether the round measured the arm as it is declared today."""
        plans = (self.then, self.today)
        hashes = (measurement_hash(plan, arm, with_code=with_code) for plan in plans)
        return all(arm in plan.declaration.arms for plan in plans) and len(set(hashes)) == 1

    def hindsight(self) -> dict[str, tuple[str, ...]]:
        """Compare today's analysis with the round's, leaving out the claims on former arms."""
        then = self.then.declaration
        claims = {name: claim for name, claim in then.claims.items() if self.has(claim.arm)}
        seen = self.then.replace(declaration=then.replace(claims=claims))
        return hindsight(derived_plan(seen, self.today, [Role.GRADING, Role.ANALYSIS]), [seen])


class Part(NamedTuple):
    """The answers that one recorded run gave to some items."""

    source: Source
    position: int
    items: frozenset[str]


class KeptRun(NamedTuple):
    planned: PlannedRun
    parts: list[Part]
    """Its stored answers, newest first."""
    set_aside: list[Part]
    """The run's original answers to items that were later corrected or removed."""
    missing: tuple[str, ...]


@dataclass(frozen=True)
class Shortfall:
    """The stored answers that a top-up keeps, and the missing ones that it must run."""

    top_up: TopUp
    kept: list[KeptRun]
    new_runs: tuple[PlannedRun, ...]
    newest: Source

    def missing_answers(self, items: int) -> dict[str, float]:
        """Count the answers that each arm lacks, where a whole run has that many items."""
        runs = [(run.planned, len(run.missing)) for run in self.kept]
        runs += [(run, items) for run in self.new_runs]
        return total({run.arm: lacking * len(run.repeats)} for run, lacking in runs)

    def planned(self, plan: Plan) -> Plan:
        """Turn the plan of a new round into the plan of this top-up."""
        runs = enumerate([*(run.planned for run in self.kept), *self.new_runs], 1)
        numbered = tuple(run.replace(position=n) for n, run in runs)
        plan = plan.replace(schedule=numbered, top_up=self.top_up)
        if not self.kept:
            return plan
        # What changed after the kept answers were seen is post hoc. A new arm's claims are not.
        claims, committed = plan.declaration.claims, set(plan.committed_claims)
        late = {*self.newest.hindsight()["post_hoc"]} - {f"claims.{name}" for name in claims}
        sources = {run.planned.arm: run.parts[0].source for run in self.kept}
        for name, claim in claims.items():
            if source := sources.get(claim.arm):
                seen = source.hindsight()
                late |= {f"claims.{name}"}.intersection(seen["post_hoc"])
                committed -= {name}.difference(seen["committed_claims"])
        return plan.replace(post_hoc=tuple(sorted(late)), committed_claims=tuple(sorted(committed)))


def kept_runs(workspace: Workspace, plan: Plan, items: pl.DataFrame | None) -> list[KeptRun]:
    """Find the stored answers of a plan's first runs. Only a top-up has any."""
    if plan.top_up is None:
        return []
    last = workspace.ledger.find_round(plan.top_up.rounds[-1])
    return shortfall_of(workspace, last, item_hashes(last.items() if items is None else items)).kept


def shortfall_of(workspace: Workspace, last: StoredRound, wanted: ItemHashes) -> Shortfall:
    """Work out which stored answers of `last` and its sources to keep, and which are missing."""
    rounds, known = (*last.grew_from, last.id), workspace.ledger.rounds
    sources = [Source(workspace, known[name], wanted) for name in reversed(rounds) if name in known]
    newest, experiment = sources[0], sources[0].today.declaration
    kept = _comparable(_stored_runs(sources, wanted), newest.today)
    new_arms = [arm for arm in experiment.arms if all(run.planned.arm != arm for run in kept)]
    new_runs = top_up_schedule(experiment, new_arms, [run.planned for run in kept], len(rounds))
    if reason := _obstacle(workspace, newest, wanted, adds_runs=bool(new_runs)):
        remedy = f"Record a new round with `bench run {last.experiment}`."
        raise NothingToKeepError(f"{last.id} cannot be topped up: {reason}.", remedy)
    former_arms, former_claims = set(), set()
    for source in sources:
        then = source.then.declaration
        for arm in (arm for arm in then.candidates if not source.has(arm)):
            former_arms.add(digest := measurement_hash(source.then, arm))
            former_claims |= {(digest, n) for n in then.primary_claims if then.claims[n].arm == arm}
    adds_items = any(all(item not in source.hashes for source in sources) for item in wanted)
    top_up = TopUp(
        rounds=rounds,
        new_arms=tuple(new_arms),
        additions=(last.plan.top_up.additions if last.plan.top_up else 0) + adds_items,
        former_arms=len(former_arms),
        former_claims=len(former_claims),
    )
    return Shortfall(top_up, kept, new_runs, newest)


def _obstacle(
    workspace: Workspace, last: Source, wanted: ItemHashes, adds_runs: bool
) -> str | None:
    """Say why the round cannot be topped up, or return None if it can."""
    then, today = last.then.declaration, last.today.declaration
    if last.then.origin != "run" or not last.then.keeps_outputs:
        return "it kept no answers"
    if len(workspace.ledger.measured_rounds(last.stored)) > 1:
        return "it pools several rounds"
    has_new_inputs = any(change.key == "inputs" for change in workspace.changes_since(last.stored))
    if then.control != today.control or not last.has(today.control) or has_new_inputs:
        return "the baseline, or something that all arms share, has changed"
    if then.stop != today.stop or not _has_todays_order(last):
        return "the order of its runs has changed"
    if not last.items:
        return "it has none of today's items"
    if not last.can_be_scored:
        return "the grading has changed, and it has no `grade`"
    if today.stop and (adds_runs or last.items != wanted.keys() | last.hashes.keys()):
        return "it could stop early, so it takes no other arms or items"
    if today.order == "together" and adds_runs:
        return "its arms run together, so none can be added alone"
    return None


def _has_todays_order(last: Source) -> bool:
    """Whether the order is the same, or is a list that only changed because arms came or went."""
    then, today = last.then.declaration, last.today.declaration
    if then.order == today.order or isinstance(then.order, str) or isinstance(today.order, str):
        return then.order == today.order
    before, after = (Counter(run.arm for run in schedule(each, "")) for each in (then, today))
    is_covered = all(before[arm] >= after[arm] for arm in today.candidates if last.has(arm))
    return is_covered and before.keys() != after.keys()


def _stored_runs(sources: Sequence[Source], wanted: Collection[str]) -> list[KeptRun]:
    """Gather each run's answers from the newest round that has them, in the order of sittings."""
    versions: dict[tuple[int, str, int], list[tuple[Source, PlannedRun]]] = {}
    for source in (source for source in sources if source.can_be_scored):
        arms, earlier = set(filter(source.has, source.then.declaration.arms)), Counter[object]()
        for run in (run for run in source.then.schedule if run.arm in arms):
            key = run.source, run.arm, earlier[run.source, run.arm]
            versions.setdefault(key, []).append((source, run))
            earlier[run.source, run.arm] += 1
    runs = []
    # The oldest version of a run has its place among all the runs of its sitting.
    for own in sorted(versions.values(), key=lambda own: (own[-1][1].source, own[-1][1].position)):
        parts, set_aside, have, seen = [], [], set[str](), set[str]()
        for source, run in own:
            if items := source.items - have:
                parts.append(Part(source, run.position, items))
                have |= items
        for source, run in reversed(own):
            if items := frozenset(source.hashes.keys() - source.items - seen):
                set_aside.append(Part(source, run.position, items))
            seen.update(source.hashes)
        if parts:
            missing = tuple(item for item in wanted if item not in have)
            runs.append(KeptRun(own[0][1], parts, set_aside, missing))
    return runs


def _comparable(runs: Sequence[KeptRun], today: Plan) -> list[KeptRun]:
    """Keep the runs that can be compared with a baseline of their own sitting on every item."""
    control = today.declaration.control
    lacking = {run.planned.source: run.missing for run in runs if run.planned.arm == control}
    runs = [run for run in runs if run.missing == lacking.get(run.planned.source)]
    arms = {run.planned.arm for run in runs if not run.planned.step}
    runs = [run for run in runs if run.planned.arm in arms]
    sittings = {run.planned.source for run in runs if run.planned.arm != control}
    # A sitting in batches runs its baseline only once, and takes its noise floor from the first.
    # With `pairwise` the baseline has no scores apart from its opponent.
    gives_floor = today.schedule[0].batched and not today.declaration.pairwise
    if runs and (gives_floor or len(today.declaration.arms) == 1):
        sittings.add(runs[0].planned.source)
    return [run for run in runs if run.planned.source in sittings]


class KeptAnswers:
    """The stored answers of a plan's first runs. An ordinary round has none."""

    def __init__(self, prepared: Prepared, runs: Sequence[KeptRun], grader: Grader) -> None:
        self._prepared, self._runs, self._grader = prepared, dict(enumerate(runs, 1)), grader
        self._rounds: dict[Source, Round] = {}
        self._regraded: dict[Source, dict[int, FinishedRun]] = {}
        self.records = [self._record(n, run.parts[0]) for n, run in self._runs.items()]

    def is_whole(self, position: int) -> bool:
        """Whether the run is kept, and lacks no answer."""
        return position in self._runs and not self._runs[position].missing

    def missing(self, wanted: Wanted) -> list[Wanted]:
        """Narrow what is wanted to the answers that are not kept."""
        lacking: dict[tuple[str, ...] | None, list[PlannedRun]] = {}
        for run in (run for run in wanted.runs if not self.is_whole(run.position)):
            kept = self._runs.get(run.position)
            lacking.setdefault(kept.missing if kept else None, []).append(run)
        return [Wanted(tuple(runs), items or wanted.items) for items, runs in lacking.items()]

    def run(self, position: int, *bought: FinishedRun) -> FinishedRun:
        """Join a run's stored answers to the new ones, `bought`, keeping the warnings of both."""
        if (kept := self._runs.get(position)) is None:
            return bought[0]
        parts = [*(self._finished(position, part) for part in kept.parts), *bought]
        records, probe = [part.record for part in parts], self._prepared.experiment.probe
        first, before = records[0], records[0].state_before or {}
        moved = (r for r in records if movements(before, r.state_after or before, probe))
        if len(records) > 1:
            first = first.replace(
                status="ok" if any(r.status == "ok" for r in records) else first.status,
                started=min(filter(None, (r.started for r in records))),
                finished=max(filter(None, (r.finished for r in records))),
                state_after=next(moved, first).state_after,
                dirty=first.dirty or records[-1].dirty,
                resolved_models=tuple({model for r in records for model in r.resolved_models}),
                harness=first.harness.replace(**_NO_TOTALS),
                judged_pairs=sum(r.judged_pairs for r in records),
                disagreeing_pairs=sum(r.disagreeing_pairs for r in records),
                spent=total(r.spent for r in records),
                spent_earlier=total(r.spent_earlier for r in records),
                spent_on_grading=total(r.spent_on_grading for r in records),
            )
        rows = (row for part in kept.set_aside for row in self._rows(part).drop(REASON).to_dicts())
        set_aside = tuple({k: v for k, v in row.items() if v is not None} for row in rows)
        outputs = [output for part in parts for output in part.outputs]
        outputs.sort(key=lambda output: (output.record.repeat, output.record.shard))
        trials = pl.concat([part.trials for part in parts], how="diagonal")
        return FinishedRun(first.replace(set_aside=set_aside), trials, outputs, [])

    def _finished(self, position: int, part: Part) -> FinishedRun:
        """Take the rows from the ledger, or grade the answers again if the grading has changed."""
        if (source := part.source).has_todays_grading:
            record = self._record(position, part)
            spent = total([record.spent_earlier, record.spent_on_grading])
            run = as_finished(self._prepared.experiment, Run(record, self._rows(part)))
            outputs = [Output(output, Path(), []) for output in record.outputs]
            return run.noting(spent_earlier=spent)._replace(outputs=outputs)
        if source not in self._regraded:
            parts = ((n, each) for n, run in self._runs.items() for each in run.parts)
            records = [self._record(n, each) for n, each in parts if each.source is source]
            runs = self._grader.regrade(records, only_failed=False)
            self._regraded[source] = {run.record.position: run for run in runs}
        return self._regraded[source][position]

    def _record(self, position: int, part: Part) -> RunRecord:
        """Give a recorded run its place in this round, with only the part's items counting."""
        stored, plan = part.source.stored, self._prepared.plan
        record = stored.run_record(stored.plan.schedule[part.position - 1])
        others = sorted(part.source.hashes.keys() - part.items)
        share = len(part.items) / len(part.source.hashes)
        cost = answers_cost(self._prepared.workspace.ledger, stored, part.position)
        return record.replace(
            format=plan.format,
            position=position,
            arm=plan.schedule[position - 1].arm,
            outputs=tuple(o.replace(left_out=(*o.left_out, *others)) for o in record.outputs),
            harness=record.harness.replace(**_NO_TOTALS) if others else record.harness,
            spent={},
            spent_earlier=scaled(cost, share),
            spent_on_grading=scaled(record.spent_on_grading, share),
        )

    def _rows(self, part: Part) -> pl.DataFrame:
        prepared, source = self._prepared, part.source
        if source not in self._rounds:
            plan = derived_plan(source.then, prepared.plan, [Role.ANALYSIS])
            tags = [c.name for c in prepared.items.table if c.count()] if prepared.items else []
            self._rounds[source], _ = rows_under(prepared.workspace, source.stored, plan, tags)
        trials = self._rounds[source].runs[part.position - 1].trials
        return trials.filter(pl.col(ITEM).is_in(list(part.items)))
