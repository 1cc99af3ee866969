"""Works out which stored answers today's plan can keep, and which a top-up must buy.

An answer is known by its arm's measurement hash, its item's hash, its run and its sitting. It is
kept if today's plan asks for the same answer, whichever of the rounds that grew from one another
holds it. Nothing here executes a benchmark.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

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

    def __init__(self, last: StoredRound, reason: str) -> None:
        super().__init__(
            f"{last.id} cannot be topped up: {reason}.",
            f"Record a new round with `bench run {last.experiment}`.",
            code="nothing-to-keep",
        )


@dataclass(frozen=True)
class Source:
    """A round that holds answers, beside the plan that would stand in its place today."""

    stored: StoredRound
    then: Plan
    """With the arms as they are named today."""
    today: Plan
    hashes: ItemHashes
    items: frozenset[str]
    """The items that today's plan still asks in the same way."""
    has_todays_grading: bool

    def has(self, arm: str, *, with_code: bool = True) -> bool:
        """Say whether the round measured the arm as it is declared today."""
        plans = (self.then, self.today)
        is_declared = all(arm in plan.declaration.arms for plan in plans)
        return (
            is_declared
            and len({measurement_hash(plan, arm, with_code=with_code) for plan in plans}) == 1
        )

    def hindsight(self) -> dict[str, tuple[str, ...]]:
        """Compare today's analysis with the round's, leaving out the claims on former arms."""
        then = self.then.declaration
        claims = {name: claim for name, claim in then.claims.items() if self.has(claim.arm)}
        seen = self.then.model_copy(
            update={"declaration": then.model_copy(update={"claims": claims})}
        )
        return hindsight(derived_plan(seen, self.today, [Role.GRADING, Role.ANALYSIS]), [seen])


@dataclass(frozen=True)
class Part:
    """Some of the answers of a recorded run."""

    source: Source
    position: int
    items: frozenset[str]


@dataclass
class KeptRun:
    planned: PlannedRun
    parts: list[Part] = field(default_factory=list)
    """Newest first."""
    set_aside: list[Part] = field(default_factory=list)
    """Its first answers to the items that were since corrected or removed."""
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shortfall:
    """What a top-up keeps, and what it buys."""

    top_up: TopUp
    kept: list[KeptRun]
    new_runs: tuple[PlannedRun, ...]
    sources: list[Source]
    """Newest first."""

    def missing_answers(self, items: int) -> dict[str, float]:
        """Count what each arm lacks, where a whole run has that many items."""
        runs = [(run.planned, len(run.missing)) for run in self.kept]
        runs += [(run, items) for run in self.new_runs]
        return total({run.arm: lacking * len(run.repeats)} for run, lacking in runs)

    def planned(self, plan: Plan) -> Plan:
        """Turn the plan of a new round into that of this top-up."""
        runs = [*(run.planned for run in self.kept), *self.new_runs]
        runs = [run.model_copy(update={"position": n}) for n, run in enumerate(runs, 1)]
        seen = self._hindsight(plan) if self.kept else {}
        return plan.with_runs(runs).model_copy(update={"top_up": self.top_up, **seen})

    def _hindsight(self, plan: Plan) -> dict[str, tuple[str, ...]]:
        """Find what was changed after the kept answers were seen. A new arm's claims were not."""
        late = {*self.sources[0].hindsight()["post_hoc"]}
        late -= {f"claims.{name}" for name in plan.declaration.claims}
        committed = set(plan.committed_claims)
        sources = {run.planned.arm: run.parts[0].source for run in self.kept}
        for name, claim in plan.declaration.claims.items():
            if source := sources.get(claim.arm):
                seen = source.hindsight()
                late |= {f"claims.{name}"}.intersection(seen["post_hoc"])
                committed -= {name}.difference(seen["committed_claims"])
        return {"post_hoc": tuple(sorted(late)), "committed_claims": tuple(sorted(committed))}


def item_hashes(items: pl.DataFrame) -> ItemHashes:
    return dict(items.select(ITEM, ITEM_HASH).iter_rows())


def kept_runs(workspace: Workspace, plan: Plan, items: pl.DataFrame | None) -> list[KeptRun]:
    """Find the stored answers of a plan's first runs. Only a top-up has any."""
    if plan.top_up is None:
        return []
    last = workspace.ledger.find_round(plan.top_up.rounds[-1])
    return shortfall_of(workspace, last, item_hashes(last.items() if items is None else items)).kept


def source_of(workspace: Workspace, stored: StoredRound, wanted: ItemHashes) -> Source:
    """Take the round in the form whose grades are today's, if it has one."""
    stored = workspace.graded_as_today(stored) or stored
    then, today = workspace.then_and_today(stored)
    then = then.with_arms_renamed(today.declaration.renames_since(then.declaration))
    hashes, old, new = item_hashes(stored.items()), corrected_inputs(then), corrected_inputs(today)
    same = frozenset(
        item
        for item in hashes.keys() & wanted.keys()
        if hashes[item] == wanted[item] and old.get(item) == new.get(item)
    )
    is_graded = workspace.has_todays_grading(stored) and not workspace.ledger.withdrawal(stored)
    return Source(stored, then, today, hashes, same, is_graded)


def shortfall_of(workspace: Workspace, last: StoredRound, wanted: ItemHashes) -> Shortfall:
    """Compare today's plan with the answers of `last`, and of the rounds that it grew from."""
    rounds = (*last.grew_from, last.id)
    known = (workspace.ledger.rounds[name] for name in rounds if name in workspace.ledger.rounds)
    sources = [source_of(workspace, stored, wanted) for stored in known][::-1]
    _require_keepable(workspace, sources[0])
    today, experiment = sources[0].today, sources[0].today.declaration
    kept = _comparable(_stored_runs(sources, wanted), today)
    new_arms = [a for a in experiment.arms if not any(run.planned.arm == a for run in kept)]
    new_runs = top_up_schedule(experiment, new_arms, [run.planned for run in kept], len(rounds))
    has_other_items = sources[0].items != wanted.keys() | sources[0].hashes.keys()
    if experiment.stop and (new_runs or has_other_items):
        raise NothingToKeepError(last, "it could stop early, so it takes no other arms or items")
    if experiment.order == "together" and new_runs:
        raise NothingToKeepError(last, "its arms run together, so none can be added alone")
    former = {
        (measurement_hash(source.then, arm), claim)
        for source in sources
        for arm in source.then.declaration.candidates
        if not source.has(arm)
        for claim in (None, *_claims_on(source.then, arm))
    }
    is_added_to = any(all(item not in source.hashes for source in sources) for item in wanted)
    top_up = TopUp(
        rounds=rounds,
        new_arms=tuple(new_arms),
        additions=(last.plan.top_up.additions if last.plan.top_up else 0) + is_added_to,
        former_arms=sum(claim is None for _, claim in former),
        former_claims=sum(claim is not None for _, claim in former),
    )
    return Shortfall(top_up, kept, new_runs, sources)


def _claims_on(plan: Plan, arm: str) -> list[str]:
    experiment = plan.declaration
    return [name for name in experiment.primary_claims if experiment.claims[name].arm == arm]


def _require_keepable(workspace: Workspace, last: Source) -> None:
    then, today = last.then.declaration, last.today.declaration
    if last.then.origin != "run" or not last.then.keeps_outputs:
        reason = "it kept no answers"
    elif len(workspace.ledger.measured_rounds(last.stored)) > 1:
        reason = "it pools several rounds"
    elif then.control != today.control or not last.has(today.control):
        reason = "the baseline, or something that all arms share, has changed"
    elif then.stop != today.stop or not _has_todays_order(last):
        reason = "the order of its runs has changed"
    elif any(change.key == "inputs" for change in workspace.changes_since(last.stored)):
        reason = "the dataset's `inputs` have changed"
    elif not last.items:
        reason = "it has none of today's items"
    elif not (last.has_todays_grading or can_regrade(last.then, last.today)):
        reason = "the grading has changed, and it has no `grade`"
    else:
        return
    raise NothingToKeepError(last.stored, reason)


def _has_todays_order(last: Source) -> bool:
    """A list of runs has to change when arms come or go, but may ask no more of the others."""
    then, today = last.then.declaration, last.today.declaration
    if then.order == today.order:
        return True
    if isinstance(then.order, str) or isinstance(today.order, str):
        return False
    before, after = (Counter(run.arm for run in schedule(each, "")) for each in (then, today))
    is_covered = all(before[arm] >= after[arm] for arm in today.candidates if last.has(arm))
    return is_covered and before.keys() != after.keys()


def _stored_runs(sources: Sequence[Source], wanted: Collection[str]) -> list[KeptRun]:
    """Gather each run's answers from the newest round that has them, in the order of sittings."""
    versions: dict[tuple[int, str, int], list[tuple[Source, PlannedRun]]] = {}
    for source in sources:
        if source.has_todays_grading or can_regrade(source.then, source.today):
            arms, earlier = set(filter(source.has, source.then.declaration.arms)), Counter[object]()
            for run in (run for run in source.then.schedule if run.arm in arms):
                key = (run.source, run.arm, earlier[run.source, run.arm])
                versions.setdefault(key, []).append((source, run))
                earlier[run.source, run.arm] += 1
    # The oldest version of a run has its place among all the runs of its sitting.
    in_order = sorted(versions.values(), key=lambda own: (own[-1][1].source, own[-1][1].position))
    return [_gathered(own, wanted) for own in in_order]


def _gathered(versions: Sequence[tuple[Source, PlannedRun]], wanted: Collection[str]) -> KeptRun:
    kept, have, seen = KeptRun(versions[0][1]), set[str](), set[str]()
    for source, run in versions:
        if items := source.items - have:
            kept.parts.append(Part(source, run.position, items))
            have |= items
    for source, run in reversed(versions):
        if items := frozenset(source.hashes.keys() - source.items - seen):
            kept.set_aside.append(Part(source, run.position, items))
        seen.update(source.hashes)
    return replace(kept, missing=tuple(item for item in wanted if item not in have))


def _comparable(runs: Sequence[KeptRun], today: Plan) -> list[KeptRun]:
    """Keep the runs that can be compared with a baseline of their own sitting on every item."""
    control, runs = today.declaration.control, [run for run in runs if run.parts]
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
