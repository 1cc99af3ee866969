"""Groups sheets into runs. An arm's files are reruns, unless they hold different items."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import polars as pl

from benchledger.core.errors import InputError, suggest
from benchledger.core.hashing import hash_file
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.core.scrub import scrub_reason
from benchledger.core.text import some_of
from benchledger.ledger.records import HashedFile, RunRecord
from benchledger.plans.schedule import PlannedRun
from benchledger.reading import copies
from benchledger.reading.arms import safe_arm
from benchledger.reading.options import EVERY, Options
from benchledger.reading.sheets import ArmSheet, Context, Sheets
from benchledger.spec.experiment import Experiment
from benchledger.trials.columns import ITEM, MODEL, REPEAT
from benchledger.trials.conditions import differences
from benchledger.trials.sheet import merged_facts

_LOCAL_PATH = re.compile(r"[~/]|\.{1,2}[/\\]|[A-Za-z]:[/\\]")


@dataclass
class RunSheets:
    """The sheets of one run, and their typed trials."""

    arm: str
    sheets: list[ArmSheet]
    trials: pl.DataFrame

    @property
    def source(self) -> tuple[int, str]:
        """The argument and the file that the run begins in."""
        return self.sheets[0].argument, self.sheets[0].origin

    @property
    def files(self) -> set[Path]:
        return {file.resolve() for sheet in self.sheets for file in sheet.files}

    def shares_items(self, trials: pl.DataFrame) -> bool:
        # Files that overlap at all nearly always show it at once, which spares hashing them whole.
        ours, theirs = self.trials[ITEM], trials[ITEM]
        return any(ours[:rows].is_in(theirs[:rows].implode()).any() for rows in (10_000, None))


def group_runs(sheets: Sheets, tables: Sequence[pl.DataFrame], context: Context) -> list[RunSheets]:
    groups: list[RunSheets] = []
    for sheet, trials in zip(sheets, tables, strict=True):
        lacking = (g for g in groups if g.arm == sheet.arm and not g.shares_items(trials))
        if home := next(lacking, None):
            home.sheets.append(sheet)
            home.trials = pl.concat([home.trials, trials])
        else:
            groups.append(RunSheets(sheet.arm, [sheet], trials))
    for group in (group for group in groups if len(group.sheets) > 1):
        files = some_of(sheet.origin for sheet in group.sheets)
        said = f"{files} hold different items, and make up one run of {group.arm}."
        context.note("files-make-one-run", said, arm=group.arm)
    for arm in dict.fromkeys(group.arm for group in groups):
        own, others = [g for g in groups if g.arm == arm], [g for g in groups if g.arm != arm]
        if len({g.source for g in own}) > 1 and not any(g.sheets[0].named for g in own):
            said = f"{arm} occurs {len(own)} times, as replicate runs."
            context.note("replicate-runs", said, arm=arm, runs=len(own))
        if others and not any(a.shares_items(b.trials) for a in own for b in others):
            ours, theirs = (repr(each[0].trials[ITEM][0]) for each in (own, others))
            raise InputError(
                f"{arm} has no item in common with {others[0].arm}: it has {ours}, not {theirs}.",
                "Name a column of shared ids with --item. Files that are parts of one run take "
                "one name: ARM=FILE ARM=FILE.",
                code="no-shared-items",
            )
    return groups


def scheduled(
    experiment: Experiment, groups: Sequence[RunSheets]
) -> tuple[Experiment, tuple[PlannedRun, ...]]:
    """Plan the runs in the order of the files, and give the experiment that order.

    Runs share a block only if one execution made every arm's.
    """
    executions = [
        tuple(sheet.files or sheet.argument for sheet in group.sheets)
        if experiment.order == "together" or group.sheets[0].ran_together
        else index
        for index, group in enumerate(groups)
    ]
    arms: dict[object, list[str]] = {}
    for execution, group in zip(executions, groups, strict=True):
        arms.setdefault(execution, []).append(group.arm)
    blocks = {}
    each_has_every_arm = all(sorted(own) == sorted(experiment.arms) for own in arms.values())
    if len(experiment.arms) > 1 and each_has_every_arm:
        blocks = {execution: block for block, execution in enumerate(arms)}
        experiment = experiment.replace(order="together")
    elif experiment.order is not None:
        experiment = experiment.replace(order=tuple(group.arm for group in groups))
    return experiment, tuple(
        PlannedRun(position=position, arm=group.arm, block=blocks.get(execution))
        for position, (execution, group) in enumerate(zip(executions, groups, strict=True), 1)
    )


def records_of(
    groups: Sequence[RunSheets], experiment: Experiment, context: Context
) -> list[RunRecord]:
    given, digest, records = _given_models(experiment, context.options), cache(hash_file), []
    for position, group in enumerate(groups, 1):
        facts, supplied = merged_facts(group.sheets), given.get(group.arm)
        if facts.model and supplied not in (None, facts.model):
            said = f"The harness says that {group.arm} used {facts.model}, not {supplied}."
            context.note("model-differs", said, arm=group.arm)
        names = {file: _source_name(file, s.path) for s in group.sheets for file in s.files}
        sources = (
            HashedFile(name=names[f], sha256=digest(f), bytes=f.stat().st_size) for f in names
        )
        record = RunRecord(
            position=position,
            arm=group.arm,
            attempts=facts.attempts or _attempts(group, experiment, context),
            started=facts.started,
            finished=facts.finished,
            model=facts.model or supplied or _model_otherwise(group, experiment),
            judge=facts.judge or (experiment.judge and scrub_reason(experiment.judge)),
            version=facts.system,
            commit=facts.commit,
            harness=facts,
            sources=tuple(sources),
        )
        records.append(record)
    return list(_with_copies(records, groups, experiment))


def _with_copies(
    records: Sequence[RunRecord], groups: Sequence[RunSheets], experiment: Experiment
) -> Iterator[RunRecord]:
    """Mark runs that repeat another. With equal measured times, a run is a copy for certain."""
    is_timed = any(metric.is_relative for metric in experiment.metrics.values())
    # A file that was written twice would show it in every arm that it holds.
    distinct = {
        sheet.origin
        for group in groups
        for sheet in group.sheets
        if not (group.trials[REPEAT].max() and copies.has_indistinct_repeats(sheet))
    }
    alike: dict[object, list[tuple[RunRecord, RunSheets]]] = {}
    for record, group in zip(records, groups, strict=True):
        is_distinct = experiment.unit == "trial" or any(s.origin in distinct for s in group.sheets)
        found: dict[str, object] = {"indistinct_repeats": not is_distinct}
        # Only runs with equal sums need comparing in full.
        sums = (f"{column.sum():.5g}" for column in group.trials.select(pl.col(pl.Float64)))
        earlier = alike.setdefault((record.started, *sums), [])
        for first, other in earlier:
            is_elsewhere = group.source != other.source
            if is_elsewhere and copies.have_same_content(group.sheets, other.sheets):
                has_clock = record.started or is_timed or any(map(copies.has_clock, group.sheets))
                if has_clock or (group.files and group.files == other.files):
                    found["copy_of"] = first.position
                    break
                if first.arm == record.arm:
                    found.setdefault("same_rows_as", first.position)
        earlier.append((record, group))
        yield record.replace(**found)


def with_models(
    experiment: Experiment, records: Sequence[RunRecord], options: Options
) -> Experiment:
    """Give each arm its model. A declared one is kept, unless `--model` replaces it."""
    given, models = _given_models(experiment, options), {}
    for record in reversed(records):
        declared = experiment.model_of(record.arm)
        stands = declared != UNKNOWN_MODEL and record.arm not in given
        models[record.arm] = declared if stands else record.model
    if all(model == experiment.model_of(arm) for arm, model in models.items()):
        return experiment
    shared = models[experiment.control]
    own = {arm: model for arm, model in models.items() if model != shared}
    arms = {name: arm.replace(model=own.get(name)) for name, arm in experiment.arms.items()}
    return experiment.replace(model=shared, arms=arms)


def with_varied(
    experiment: Experiment, records: Sequence[RunRecord], options: Options
) -> Experiment:
    """Make the conditions that `--vary` names the arms' params, as if they had been planned."""
    if not options.vary:
        return experiment
    facts = (run.harness for run in records)
    found = differences([each.conditions | each.prompting | each.unexplained for each in facts])
    params = {name: dict(arm.params) for name, arm in experiment.arms.items()}
    for pattern in options.vary:
        if not (names := [name for name in found if name == pattern or fnmatchcase(name, pattern)]):
            cause = f"--vary {pattern}: the runs differ in no such condition."
            remedy = suggest(pattern, found) if found else "Leave the option out."
            raise InputError(cause, remedy, code="no-such-condition", name=pattern)
        for name in names:
            for run, value in zip(records, found[name], strict=True):
                params[run.arm].setdefault(name, value)
    arms = {name: arm.replace(params=params[name]) for name, arm in experiment.arms.items()}
    return experiment.replace(arms=arms)


def _given_models(experiment: Experiment, options: Options) -> dict[str, str]:
    keys = dict.fromkeys(experiment.arms if EVERY in options.model else (), EVERY)
    for key in options.model.keys() - {EVERY}:
        if (arm := key if key in experiment.arms else safe_arm(key)) not in experiment.arms:
            cause = f"--model {key}=...: there is no such arm."
            raise InputError(cause, suggest(key, experiment.arms), code="no-such-arm", name=key)
        keys[arm] = key
    return {arm: _public_model(options.model[key]) for arm, key in keys.items()}


def _public_model(name: str) -> str:
    if _LOCAL_PATH.match(name):
        name = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    return "none" if name.lower() == "none" else scrub_reason(name) or UNKNOWN_MODEL


def _model_otherwise(group: RunSheets, experiment: Experiment) -> str:
    """Take the declared model, or else the one that the rows name."""
    declared, stated = experiment.model_of(group.arm), group.trials[MODEL].drop_nulls().unique()
    is_stated = declared == UNKNOWN_MODEL and len(stated) == 1
    return _public_model(stated[0]) if is_stated else scrub_reason(declared)


def _attempts(group: RunSheets, experiment: Experiment, context: Context) -> int:
    """The number of repeats: as declared, or else what most items have."""
    if experiment.repeats and experiment.order not in ("interleaved", "together"):
        return experiment.repeats
    if not group.trials[REPEAT].max():
        return 1
    counts = group.trials[ITEM].unique_counts()
    if experiment.unit == "trial":
        return int(counts.sort()[0])
    if counts.n_unique() > 1:
        said = f"{group.arm} has {group.trials.height:,} rows for {len(counts):,} items."
        said += " Rows with the same id are repeats, and each item counts once."
        context.note("repeats-assumed", said, arm=group.arm)
    return int(counts.mode().sort()[-1])


def _source_name(file: Path, given: Path | None) -> str:
    """A source file's name, with no more of its path than lies inside the folder that was named."""
    folder = given if given and given in file.parents else file.parent
    return scrub_reason(file.relative_to(folder).as_posix())
