"""Checks that a derived round differs from its sources only as its kind allows."""

from collections.abc import Iterator

from benchledger.core.errors import Problem
from benchledger.ledger.format import assuming_same_secrets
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
        pairs = [(old, *next(runs)) for old in original.runs]
        renames = {(old.record.arm, planned.arm) for old, planned, _ in pairs}
        names = dict(renames)
        if not len(renames) == len(names) == len(set(names.values())):
            problems.append(Problem(f"gives the runs of {source.id} to other arms", file))
        elif altered := forbidden_changes(ledger, source.plan.with_arms_renamed(names), plan):
            problems.append(Problem(f"differs from {source.id}: {altered}", file))
        if not original.items.select(ITEM, ITEM_HASH).equals(derived.items.select(ITEM, ITEM_HASH)):
            problems.append(Problem(f"are not the items of {source.id}", stored.name_of(ITEMS)))
        for old, planned, new in pairs:
            problems += [
                Problem(f"{what} not as in {source.id}", stored.name_of(f"{planned.folder}/{name}"))
                for name, what in _run_differences(old, new, plan.derived_by == "regrading")
            ]
    return problems


def forbidden_changes(ledger: Ledger, source: Plan, plan: Plan) -> str:
    """Describe how `plan` differs from its source in ways that its kind of derivation forbids."""
    is_pool = plan.derived_by == "pooling"
    fixed = {Role.MEASUREMENT}
    if plan.derived_by != "regrading":
        fixed.add(Role.GRADING)
    # The sources of a pool may differ in how often they ran.
    free = ("order", "repeats", "state", "instrument") if is_pool else ()
    every = changes(assuming_same_secrets(source, plan), plan)
    found = [change for change in every if change.role in fixed and not change.key.startswith(free)]
    if is_pool and not ledger.same_instrument(source.instrument.digest, plan.instrument.digest):
        return "it has another instrument"
    return in_words(found) or ("" if is_pool or source.commit == plan.commit else "its commit")


def _answers(run: Run) -> list[ArtifactFolder | None]:
    """List where a run's answers are. A regrade may drop an output that a top-up has cut down."""
    return [output.answers for output in run.record.outputs if not output.left_out]


def _run_differences(old: Run, new: Run, is_regraded: bool) -> Iterator[tuple[str, str]]:
    if keys := [k for k in _OF_THE_MEASUREMENT if getattr(old.record, k) != getattr(new.record, k)]:
        yield RUN, f"{', '.join(keys)}:"
    if _answers(old) != _answers(new):
        yield RUN, "its stored answers are"
    if is_regraded:
        return
    shared = [key for key, kind in new.trials.schema.items() if old.trials.schema.get(key) == kind]
    before, after = (run.trials.select(shared).sort(ITEM, REPEAT) for run in (old, new))
    if not before.equals(after):
        yield TRIALS, "its rows are"
