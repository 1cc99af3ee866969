"""Checks that a derived round differs from its sources only as its kind allows."""

from collections.abc import Iterator
from typing import Any

from benchledger.core.errors import Problem
from benchledger.ledger.records import ArtifactFolder
from benchledger.ledger.round import Round, Run
from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import ITEMS, PLAN, RUN, TRIALS, StoredRound
from benchledger.plans.hindsight import hindsight
from benchledger.plans.identity import changes, in_words
from benchledger.plans.plan import Plan
from benchledger.spec.roles import Role
from benchledger.trials.columns import ITEM, ITEM_HASH, REPEAT

_OF_THE_MEASUREMENT = (
    *("started", "finished", "model", "version", "commit", "dirty", "environment"),
    *("state_before", "state_after", "sources", "resumed", "stop", "step", "set_aside"),
)


def derivation_problems(ledger: Ledger, stored: StoredRound, derived: Round) -> list[Problem]:
    plan, file = derived.plan, stored.name_of(PLAN)
    absent = [name for name in plan.derived_from if name not in ledger.rounds]
    if absent or not plan.derived_from:
        unexplained = (name for name in absent if not ledger.removal(name))
        return [Problem(f"is derived from {name}, which is absent", file) for name in unexplained]
    sources = [ledger.rounds[name] for name in plan.derived_from]
    if broken := [source.id for source in sources if source.seal_problems]:
        return [Problem(f"is derived from {name}, which is not whole", file) for name in broken]
    if len(plan.schedule) != sum(len(source.plan.schedule) for source in sources):
        return [Problem("does not have the runs of its sources", file)]
    problems = [
        Problem(f"`{key}` is not what its sources give", file)
        for key, value in hindsight(plan, ledger.measured_plans(sources, plan)).items()
        if plan.lists_all_post_hoc and getattr(plan, key) != value
    ]
    runs = iter(zip(plan.schedule, derived.runs, strict=True))
    for source in sources:
        original = source.load()
        own = [next(runs) for _ in original.runs]
        names = {old.record.arm: new.arm for old, (new, _) in zip(original.runs, own, strict=True)}
        if len(set(names.values())) < len(names) or any(
            names[old.record.arm] != new.arm
            for old, (new, _) in zip(original.runs, own, strict=True)
        ):
            problems.append(Problem(f"gives the runs of {source.id} to other arms", file))
        elif altered := forbidden_changes(ledger, source.plan.with_arms_renamed(names), plan):
            problems.append(Problem(f"differs from {source.id}: {altered}", file))
        if not original.items.select(ITEM, ITEM_HASH).equals(derived.items.select(ITEM, ITEM_HASH)):
            problems.append(Problem(f"are not the items of {source.id}", stored.name_of(ITEMS)))
        for old, (planned, new) in zip(original.runs, own, strict=True):
            problems += [
                Problem(f"{what} not as in {source.id}", stored.name_of(f"{planned.folder}/{name}"))
                for name, what in _run_differences(old, new, plan.derived_by == "regrading")
            ]
    return problems


def forbidden_changes(ledger: Ledger, source: Plan, plan: Plan) -> str:
    """Describe how `plan` differs from its source in ways that its kind of derivation forbids."""
    is_pool = plan.derived_by == "pooling"
    fixed = [Role.MEASUREMENT] + [Role.GRADING] * (plan.derived_by != "regrading")
    same: dict[str, Any] = {} if source.hashes_scrubbed_text else {"scrubbed": plan.scrubbed}
    # The sources of a pool may differ in how often they ran.
    found = [
        change
        for change in changes(source.model_copy(update=same), plan)
        if change.role in fixed
        and not (is_pool and change.key.startswith(("order", "repeats", "state", "instrument")))
    ]
    is_graded_alike = ledger.same_instrument(source.instrument.digest, plan.instrument.digest)
    if is_pool and not is_graded_alike:
        return "it has another instrument"
    return in_words(found) or ("" if is_pool or source.commit == plan.commit else "its commit")


def _answers(run: Run) -> list[ArtifactFolder | None]:
    """An output of which a top-up kept no answer is dropped when the run is graded again."""
    return [output.answers for output in run.record.outputs if not output.left_out]


def _run_differences(old: Run, new: Run, is_regraded: bool) -> Iterator[tuple[str, str]]:
    if keys := [k for k in _OF_THE_MEASUREMENT if getattr(old.record, k) != getattr(new.record, k)]:
        yield RUN, f"{', '.join(keys)}:"
    if _answers(old) != _answers(new):
        yield RUN, "its stored answers are"
    if is_regraded:
        return
    shared = [
        name for name, kind in new.trials.schema.items() if old.trials.schema.get(name) == kind
    ]
    before, after = (run.trials.select(shared).sort(ITEM, REPEAT) for run in (old, new))
    if not before.equals(after):
        yield TRIALS, "its rows are"
