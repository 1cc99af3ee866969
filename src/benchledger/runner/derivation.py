"""Derived rounds: stored answers graded or analysed again, or several rounds pooled."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from benchledger.analysis.analyse import analyse
from benchledger.core.clock import now
from benchledger.core.errors import CheckError, InputError
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.core.version import VERSION
from benchledger.datasets.items import load_items
from benchledger.datasets.pins import fetch_if_pinned
from benchledger.ledger.artifacts import track_artifacts
from benchledger.ledger.derivation import forbidden_changes
from benchledger.ledger.records import RESTORE
from benchledger.ledger.round import Round, Run, revealed_items, to_runs, under_plan
from benchledger.ledger.side_files import written_by
from benchledger.ledger.spending import Spending, total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.ledger.writer import new_round_id, write_whole_round
from benchledger.plans.derived import can_regrade, derived_plan, pooled_schedule
from benchledger.plans.errata import with_new_input_and_key
from benchledger.plans.freeze import require_files
from benchledger.plans.hindsight import hindsight
from benchledger.plans.identity import in_words
from benchledger.plans.plan import Derivation, Plan
from benchledger.plans.side_files import ignored_files, written_since
from benchledger.runner.grading import regrading, runs_from_artifacts
from benchledger.runner.preparation import prepare
from benchledger.runner.progress import Progress
from benchledger.runner.runs import FinishedRun, keep_outputs
from benchledger.runner.staleness import lacking_columns, ungraded_answers
from benchledger.spec.roles import Role
from benchledger.trials.columns import ITEM, REPEAT
from benchledger.trials.schemas import project_schemas


class Derived(NamedTuple):
    stored: StoredRound
    notes: list[str]


def source_named(workspace: Workspace, name: str) -> StoredRound:
    """A round, or an experiment's newest whose answers stand, whatever became of its grading."""
    ledger = workspace.ledger
    standing = ledger.newest(name, lambda stored: not ledger.withdrawal_of_answers(stored))
    stored = standing or workspace.round_named(name)
    if stored.seal_problems:
        resume = f"Finish it with `bench run {stored.experiment} --resume`."
        raise CheckError(
            stored.seal_problems, RESTORE if stored.is_sealed else resume, code="round-not-whole"
        )
    if withdrawal := ledger.withdrawal_of_answers(stored):
        raise InputError(
            f"{stored.id} is withdrawn: {withdrawal.reason}",
            "Record a new round.",
            code="round-withdrawn",
            round=stored.id,
        )
    if (declared := workspace.declared_name(stored)) is None:
        raise InputError(
            f"bench.yaml no longer declares {stored.experiment}.",
            f"Declare it again, or give its new name `was: {stored.experiment}`.",
            code="no-such-experiment",
        )
    require_files(workspace, declared, workspace.config.experiments[declared])
    return stored


def reanalyse(workspace: Workspace, source: StoredRound) -> Derived:
    _require_standing_grades(workspace, source)
    if existing := _analysed_as_today(workspace, source):
        return Derived(existing, [f"{existing.id} has today's analysis: no round was added."])
    return _reanalysed(workspace, source)


def _reanalysed(workspace: Workspace, source: StoredRound) -> Derived:
    plan = _new_plan(workspace, [source], _todays(workspace, source, [Role.ANALYSIS]), "reanalysis")
    round_, notes = rows_under(workspace, source, plan)
    stored = write_whole_round(workspace.root, new_round_id(plan), round_, analyse(round_))
    return Derived(stored, [*notes, *_still_outdated(workspace, source, [Role.ANALYSIS])])


def regrade(workspace: Workspace, source: StoredRound, jobs: int, progress: Progress) -> Derived:
    roles, (then, today) = [Role.GRADING, Role.ANALYSIS], workspace.then_and_today(source)
    _require_gradable(workspace, source, then, today)
    graded = workspace.graded_as_today(source)
    if graded and ungraded_answers(graded):
        source = graded
    elif graded:
        note = Note(
            f"{graded.id} has today's grading: nothing was graded.",
            "already-graded",
            {"round": graded.id},
        )
        is_latest = graded is workspace.ledger.forms_of(source)[-1]
        if is_latest and not any(c.role in roles for c in workspace.changes_since(graded)):
            return Derived(graded, [note])
        # Only a new round can take the place of one that was graded otherwise since.
        stored, notes = _reanalysed(workspace, graded)
        return Derived(stored, [note, *notes])
    if len(measured := workspace.ledger.measured_rounds(source)) > 1:
        each = [regrade(workspace, stored, jobs, progress).stored for stored in measured]
        return pool(Workspace(workspace.root), each)
    plan = _new_plan(workspace, [source], _todays(workspace, source, roles), "regrading")
    prepared, round_id = prepare(workspace, plan.experiment, earlier=plan), new_round_id(plan)
    # The plan's own `grade` is scrubbed, and so cannot be executed.
    experiment = plan.declaration.taking([Role.GRADING], prepared.experiment)
    prepared = replace(prepared, plan=plan, experiment=experiment)
    prepared.require_checked_out(code=False)
    before = ignored_files(workspace, experiment)
    with regrading(prepared, source, jobs=jobs, progress=progress) as grader:
        finished = runs_from_artifacts(
            workspace, source.run_records(), experiment, grader, keep_grades=bool(graded)
        )
        earlier = [record.spent_on_grading if graded else {} for record in source.run_records()]
        runs = [
            (keep_outputs(workspace.root, round_id, plan, run), run.trials)
            for run in map(paid_for_grading, finished, earlier)
        ]
        wrote = tuple(sorted({*written_by(source), *written_since(workspace, experiment, before)}))
        runs = [(record.model_copy(update={"wrote": wrote}), trials) for record, trials in runs]
        items = source.items()
        tagged = (
            prepared.items.table
            if prepared.items
            else revealed_items(experiment, [t for _, t in runs])
        )
        items = items.select(ITEM, "item_hash").join(
            tagged.drop("item_hash"), on=ITEM, how="left", maintain_order="left"
        )
        round_ = under_plan(Round(plan, items, to_runs(experiment, items, runs)), plan)
        analysis = analyse(round_)
        notes = [*grader.notes, *(note for run in finished for note in run.notes)]
        notes += track_artifacts(workspace.root, StoredRound(workspace.root, round_id))
        stored = write_whole_round(workspace.root, round_id, round_, analysis)
    notes += _still_outdated(workspace, source, roles)
    return Derived(stored, list(dict.fromkeys(notes)))


def pool(workspace: Workspace, sources: Sequence[StoredRound]) -> Derived:
    """The first of `sources` gives the experiment. Each is one measurement, in its newest form."""
    ledger, first = workspace.ledger, sources[0]
    for source in sources:
        _require_standing_grades(workspace, source)
        if source.plan.top_up:
            raise InputError(
                f"{source.id} is a top-up, whose sittings cannot be pooled with other rounds.",
                "Cite the rounds side by side in one finding.",
                code="pool-of-top-up",
            )
        if source.plan.declaration.stop:
            cause = f"{source.id} could stop early, and a pool of such rounds overstates."
            raise InputError(
                cause, "Cite the rounds side by side in one finding.", code="pool-of-early-stops"
            )
    measured = {each.id for source in sources for each in ledger.measured_rounds(source)}
    for other in reversed(ledger.derivations(first)):
        is_same = {each.id for each in ledger.measured_rounds(other)} == measured
        if is_same and not ledger.withdrawal(other) and not ledger.changes(first, other):
            return reanalyse(workspace, other)
    today = workspace.then_and_today(first)[1]
    plans = [
        derived_plan(workspace.then_and_today(source)[0], today, [Role.ANALYSIS])
        for source in sources
    ]
    _require_alike(workspace, sources, plans)
    read = [rows_under(workspace, *pair) for pair in zip(sources, plans, strict=True)]
    plan = plans[0].model_copy(update={"schedule": pooled_schedule(plans), "confirms": False})
    plan = _new_plan(workspace, sources, plan, "pooling")
    runs: list[Run] = []
    for round_, _ in read:
        positions = {run.record.position: run.record.position + len(runs) for run in round_.runs}
        runs += [run.moved(positions) for run in round_.runs]
    pooled = Round(plan, read[0][0].items, tuple(runs))
    stored = write_whole_round(workspace.root, new_round_id(plan), pooled, analyse(pooled))
    return Derived(stored, list(dict.fromkeys(note for _, notes in read for note in notes)))


def paid_for_grading(run: FinishedRun, kept: Spending) -> FinishedRun:
    """Count only the new grades. The source paid for the answers, and for the grades `kept`."""
    new = total([run.record.spent_on_grading, {name: -amount for name, amount in kept.items()}])
    spent = dict.fromkeys(run.record.spent, 0.0) | new
    return replace(run, record=run.record.model_copy(update={"spent": spent}))


def _todays(workspace: Workspace, source: StoredRound, roles: Sequence[Role]) -> Plan:
    return derived_plan(*workspace.then_and_today(source), roles)


def _new_plan(
    workspace: Workspace, sources: Sequence[StoredRound], plan: Plan, kind: Derivation
) -> Plan:
    originals = workspace.ledger.measured_plans(sources, plan)
    own = {
        "experiment": workspace.ledger.name_today(sources[0].experiment),
        "created": now(),
        "measured": max(original.created for original in originals),
        "derived_from": tuple(source.id for source in sources),
        "derived_by": kind,
        "continues": None,
        "schemas": project_schemas(workspace.root),
        "benchledger": VERSION,
    }
    return plan.model_copy(update=own | hindsight(plan, originals))


def _analysed_as_today(workspace: Workspace, source: StoredRound) -> StoredRound | None:
    """The source, or a round derived from it, that reanalysing would only repeat."""
    ledger = workspace.ledger
    for other in reversed(ledger.forms_of(source)):
        if source.id in ledger.ancestry(other):
            is_regraded = any(c.role is Role.GRADING for c in ledger.changes(source, other))
            is_outdated = any(c.role is Role.ANALYSIS for c in workspace.changes_since(other))
            if not (is_regraded or is_outdated):
                return other
    return None


def _still_outdated(workspace: Workspace, source: StoredRound, roles: Sequence[Role]) -> list[str]:
    left = [change for change in workspace.changes_since(source) if change.role not in roles]
    return [
        Note(
            f"These are the answers of their day, and since then {in_words(left)}.", "changed-since"
        )
    ] * bool(left)


def rows_under(
    workspace: Workspace, source: StoredRound, plan: Plan, known: Collection[str] = ()
) -> tuple[Round, list[str]]:
    """Give the source's rows, and each column that they lack from the nearest place that has it.

    The caller has the tags that are `known`, so they are not looked for.
    """
    round_ = under_plan(source.load(), plan)
    lacking = [name for name in lacking_columns(source.plan, plan) if name not in known]
    notes: list[str] = []
    if plan.declaration.read != source.plan.declaration.read:
        _require_outputs(source, list(plan.declaration.metrics))
        finished = runs_from_artifacts(workspace, source.run_records(), plan.declaration)
        pairs = [(run.record, run.trials) for run in finished]
        listed = (
            round_.items
            if plan.dataset
            else revealed_items(plan.declaration, [t for _, t in pairs])
        )
        round_ = under_plan(Round(plan, listed, to_runs(plan.declaration, listed, pairs)), plan)
    earlier = source
    while (
        lacking
        and earlier.plan.derived_by == "reanalysis"
        and _is_read_alike(workspace, earlier, plan)
    ):
        earlier = workspace.ledger.rounds[earlier.derived_from[0]]
        had = [name for name in lacking if name not in lacking_columns(earlier.plan, plan)]
        found = under_plan(earlier.load(), plan)
        round_ = _with_columns(round_, had, found.items, [run.trials for run in found.runs])
        lacking = [name for name in lacking if name not in had]
    if (items := _dataset_tags(workspace, source, plan, lacking)) is not None:
        had = [name for name in lacking if name in items.columns and items[name].count()]
        round_ = _with_columns(round_, had, items, [items] * len(round_.runs))
        lacking = [name for name in lacking if name not in had]
    if lacking:
        _require_outputs(source, lacking)
        finished = runs_from_artifacts(workspace, source.run_records(), plan.declaration)
        tables = [run.trials for run in finished]
        round_ = _with_columns(round_, lacking, revealed_items(plan.declaration, tables), tables)
        notes = list(dict.fromkeys(note for run in finished for note in run.notes))
    # The source holds the artifacts, and paid for them.
    inherited = {
        "artifacts": (),
        "spent": dict.fromkeys(plan.declaration.spending_metrics, 0.0),
        "format": plan.format,
    }
    runs = tuple(Run(run.record.model_copy(update=inherited), run.trials) for run in round_.runs)
    return replace(round_, runs=runs), notes


def _is_read_alike(workspace: Workspace, derived: StoredRound, plan: Plan) -> bool:
    """Whether the round that `derived` was made from read its outputs as `plan` does."""
    origin = workspace.ledger.rounds[derived.derived_from[0]]
    return origin.plan.declaration.read == plan.declaration.read


def _dataset_tags(
    workspace: Workspace, source: StoredRound, plan: Plan, lacking: Sequence[str]
) -> pl.DataFrame | None:
    is_wanted = any(name in plan.declaration.kept_tags for name in lacking)
    if not (is_wanted and plan.dataset) or _other_items(workspace, source):
        return None
    today = workspace.config.experiments[workspace.ledger.name_today(source.experiment)]
    for dataset in today.datasets:
        fetch_if_pinned(workspace.root, workspace.config, dataset)
    items = load_items(workspace.root, workspace.config, today, execute=True)
    return items.table if items else None


def _with_columns(
    round_: Round, names: Sequence[str], items: pl.DataFrame, tables: Sequence[pl.DataFrame]
) -> Round:
    def filled(table: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        key = [name for name in (ITEM, REPEAT) if name in table and name in other]
        taken = [name for name in names if name in table and name in other]
        joined = table.drop(taken).join(
            other.select(*key, *taken), on=key, how="left", maintain_order="left"
        )
        return joined.select(table.columns)

    runs = zip(round_.runs, tables, strict=True)
    return Round(
        round_.plan,
        filled(round_.items, items),
        tuple(Run(run.record, filled(run.trials, table)) for run, table in runs),
    )


def _other_items(workspace: Workspace, source: StoredRound) -> str:
    changes = workspace.changes_since(source)
    return in_words(change for change in changes if change.key in ("pin", "items"))


def _require_outputs(source: StoredRound, lacking: Sequence[str]) -> None:
    if all(record.outputs or record.status != "ok" for record in source.run_records()):
        return
    again = f"`bench run {source.experiment}` records a round that has it."
    if source.plan.origin == "import":
        again = (
            f"Withdraw it (`bench withdraw {source.id} --reason TEXT`) and import the files again."
        )
    raise InputError(
        f"{source.id} has no column {some_of(lacking)}, and kept no output.",
        again,
        code="answers-not-kept",
        round=source.id,
    )


def _require_standing_grades(workspace: Workspace, source: StoredRound) -> None:
    if withdrawal := workspace.ledger.withdrawal(source):
        raise InputError(
            f"The instrument that graded {source.id} is withdrawn: {withdrawal.reason}",
            f"Correct it, and run `bench regrade {source.id}`.",
            code="instrument-withdrawn",
            round=source.id,
        )


def _require_gradable(workspace: Workspace, source: StoredRound, then: Plan, today: Plan) -> None:
    run = f"`bench run {today.experiment}`"
    if not today.declaration.grade:
        remedy = "Move the scoring into a `grade` command, which reads the answers in $BENCH_IN."
        raise InputError(
            f"{today.experiment} has no `grade`, so it cannot be regraded.", remedy, code="no-grade"
        )
    if not can_regrade(then, today):
        raise InputError(
            f"{source.id} kept no answers to grade.",
            f"Record some with {run}.",
            code="answers-not-kept",
            round=source.id,
        )
    if other := _other_items(workspace, source):
        remedy = f"Restore the dataset and put the corrections in its `errata`, or use {run}."
        raise InputError(
            f"{source.id} answered other items: {other}.",
            remedy,
            code="items-changed",
            round=source.id,
        )
    if unanswered := with_new_input_and_key(then, today):
        raise InputError(
            f"The errata change both the input and the key of {some_of(unanswered)}, so the "
            f"answers in {source.id} cannot be graded against the new key.",
            f"Use {run}, or empty those rows' cells to exclude the items.",
            code="errata-change-input",
        )
    for amendment in workspace.ledger.amendments_of("withdrawal"):
        withdrawn = amendment.instrument
        if withdrawn and workspace.ledger.same_instrument(withdrawn, today.instrument.digest):
            raise InputError(
                f"Today's instrument is withdrawn: {amendment.reason}",
                "Correct it first.",
                code="instrument-withdrawn",
            )


def _require_alike(
    workspace: Workspace, sources: Sequence[StoredRound], plans: Sequence[Plan]
) -> None:
    pooled = plans[0].model_copy(update={"derived_by": "pooling"})
    for source, plan in zip(sources[1:], plans[1:], strict=True):
        remedy = "Cite both in one finding, or withdraw one with a reason."
        if plan.declaration.arms.keys() != pooled.declaration.arms.keys():
            cause = f"has the arms {', '.join(plan.declaration.arms)}"
        elif plan.errata != pooled.errata:
            cause = "was graded under other errata"
        elif plan.origin != pooled.origin:
            cause = f"was {'imported' if plan.origin == 'import' else 'run'}"
        elif any(c.role is Role.GRADING for c in workspace.ledger.plan_changes(plan, pooled)):
            stale = next(s for s in (source, sources[0]) if not workspace.has_todays_grading(s))
            cause, remedy = "was graded differently", f"Run `bench regrade {stale.id}` first."
        elif unlike := forbidden_changes(workspace.ledger, plan, pooled):
            cause = f"has a different plan ({unlike})"
        else:
            continue
        raise InputError(
            f"{source.id} {cause}, unlike {sources[0].id}, and a pool leaves no sibling out.",
            remedy,
            code="unlike-siblings",
            rounds=[sources[0].id, source.id],
        )
