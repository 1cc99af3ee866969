"""Works out which of the ledger's answers today's plan can keep, and which are missing.

An answer is identified by its arm's measurement hash, its item's hash, its run and its sitting. It
is kept if today's plan asks for the same answer. Top-ups and `bench try` both work this way.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from benchledger.core.errors import InputError
from benchledger.ledger.spending import total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.derived import can_regrade, derived_plan
from benchledger.plans.hindsight import hindsight
from benchledger.plans.identity import corrected_inputs, measurement_hash
from benchledger.plans.plan import Plan, TopUp
from benchledger.plans.schedule import PlannedRun, schedule, top_up_schedule
from benchledger.spec.roles import Role
from benchledger.trials.columns import ITEM, ITEM_HASH

ItemHashes = Mapping[str, str | None]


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
        self._has_new_inputs = any(c.key == "inputs" for c in workspace.changes_since(stored))
        is_withdrawn = workspace.ledger.withdrawal(stored)
        self.has_todays_grading = workspace.has_todays_grading(stored) and not is_withdrawn
        self.can_be_scored = self.has_todays_grading or can_regrade(then, self.today)

    def has(self, arm: str, *, with_code: bool = True) -> bool:
        """Whether the round measured the arm as it is declared today."""
        if self._has_new_inputs:
            return False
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
    if then.control != today.control or not last.has(today.control):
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
