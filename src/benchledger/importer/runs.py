"""Groups sheets into runs. An arm's files are reruns, unless they hold different items."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import polars as pl

from benchledger.core.errors import InputError, suggest
from benchledger.core.hashing import hash_file
from benchledger.core.notices import Note
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.core.scrub import scrub_reason
from benchledger.core.text import some_of
from benchledger.ledger.records import HashedFile, RunRecord
from benchledger.plans.schedule import PlannedRun
from benchledger.reading import copies
from benchledger.reading.arms import safe_arm
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import EVERY, Options
from benchledger.spec.experiment import Experiment
from benchledger.trials.columns import ITEM, MODEL, REPEAT
from benchledger.trials.conditions import differences
from benchledger.trials.sheet import merged_facts


@dataclass
class RunSheets:
    """The sheets of one run, and their typed trials."""

    sheets: list[ArmSheet]
    trials: pl.DataFrame

    @property
    def arm(self) -> str:
        return self.sheets[0].arm


def group_runs(
    sheets: Sequence[ArmSheet], tables: Sequence[pl.DataFrame], notes: list[str]
) -> list[RunSheets]:
    groups: list[RunSheets] = []
    for sheet, trials in zip(sheets, tables, strict=True):
        own = (group for group in groups if group.arm == sheet.arm)
        if home := next((group for group in own if not _share_items(group.trials, trials)), None):
            home.sheets.append(sheet)
            home.trials = pl.concat([home.trials, trials])
        else:
            groups.append(RunSheets([sheet], trials))
    for group in groups:
        if len(group.sheets) > 1:
            files = some_of(sheet.origin for sheet in group.sheets)
            notes.append(
                Note(
                    f"{files} hold different items, and make up one run of {group.arm}.",
                    "files-make-one-run",
                    {"arm": group.arm},
                )
            )
    for arm, runs in Counter(group.arm for group in groups).items():
        firsts = [group.sheets[0] for group in groups if group.arm == arm]
        is_one_file = len({(sheet.argument, sheet.origin) for sheet in firsts}) == 1
        if not is_one_file and not any(sheet.named for sheet in firsts):
            notes.append(
                Note(
                    f"{arm} occurs {runs} times, as replicate runs.",
                    "replicate-runs",
                    {"arm": arm, "runs": runs},
                )
            )
    _require_pairs(groups)
    return groups


def _share_items(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    # Files that overlap at all nearly always show it at once, which spares hashing them whole.
    return any(
        first[ITEM][:rows].is_in(second[ITEM][:rows].implode()).any() for rows in (10_000, None)
    )


def _require_pairs(groups: Sequence[RunSheets]) -> None:
    for arm in dict.fromkeys(group.arm for group in groups):
        own = [group for group in groups if group.arm == arm]
        others = [group for group in groups if group.arm != arm]
        if others and not any(_share_items(a.trials, b.trials) for a in own for b in others):
            ours, theirs = (
                some_of(map(repr, each[0].trials[ITEM].unique(maintain_order=True).head(3)))
                for each in (own, others)
            )
            raise InputError(
                f"{arm} has no item in common with {others[0].arm}: its items begin {ours}, "
                f"and the other's {theirs}.",
                "Name a column of shared ids with --item. Files that are parts of one run take "
                "one name: ARM=FILE ARM=FILE.",
                code="no-shared-items",
            )


def schedule_of(
    groups: Sequence[RunSheets], experiment: Experiment, declared_together: bool
) -> tuple[PlannedRun, ...]:
    """Plan the runs in order. They share a block only if one execution made every arm's."""
    executions = [
        tuple(sheet.files or sheet.argument for sheet in group.sheets)
        if declared_together or group.sheets[0].ran_together
        else index
        for index, group in enumerate(groups)
    ]
    arms: dict[object, list[str]] = {}
    for execution, group in zip(executions, groups, strict=True):
        arms.setdefault(execution, []).append(group.arm)
    together = len(experiment.arms) > 1 and all(
        sorted(names) == sorted(experiment.arms) for names in arms.values()
    )
    blocks = {execution: block for block, execution in enumerate(arms) if together}
    return tuple(
        PlannedRun(position=position, arm=group.arm, block=blocks.get(execution))
        for position, (execution, group) in enumerate(zip(executions, groups, strict=True), 1)
    )


_LOCAL_PATH = re.compile(r"[~/]|\.{1,2}[/\\]|[A-Za-z]:[/\\]")


def records_of(
    groups: Sequence[RunSheets], experiment: Experiment, options: Options, notes: list[str]
) -> list[RunRecord]:
    given = _given_models(experiment, options)
    digest = cache(hash_file)
    records = []
    for position, group in enumerate(groups, 1):
        facts = merged_facts(group.sheets)
        supplied = given.get(group.arm)
        if facts.model and supplied not in (None, facts.model):
            notes.append(
                Note(
                    f"The harness says that {group.arm} used {facts.model}, not {supplied}.",
                    "model-differs",
                    {"arm": group.arm},
                )
            )
        sources = {
            file: HashedFile(
                name=_source_name(file, sheet.path), sha256=digest(file), bytes=file.stat().st_size
            )
            for sheet in group.sheets
            for file in sheet.files
        }
        records.append(
            RunRecord(
                position=position,
                arm=group.arm,
                attempts=facts.attempts or _attempts(group, experiment, notes),
                started=facts.started,
                finished=facts.finished,
                model=facts.model or supplied or _model_otherwise(group, experiment),
                judge=facts.judge or (experiment.judge and scrub_reason(experiment.judge)),
                version=facts.system,
                commit=facts.commit,
                harness=facts,
                sources=tuple(sources.values()),
            )
        )
    return _with_copies(records, groups, experiment)


def _with_copies(
    records: Sequence[RunRecord], groups: Sequence[RunSheets], experiment: Experiment
) -> list[RunRecord]:
    """Mark runs that repeat another. With equal clock readings, a run is a copy for certain."""
    is_timed = any(metric.is_relative for metric in experiment.metrics.values())
    alike: dict[object, list[tuple[RunRecord, RunSheets]]] = {}
    # A file that was written twice would show it in every arm that it holds.
    distinct = {
        sheet.origin
        for group in groups
        for sheet in group.sheets
        if not (group.trials[REPEAT].max() and copies.has_indistinct_repeats(sheet))
    }
    marked = []
    for record, group in zip(records, groups, strict=True):
        is_indistinct = experiment.unit != "trial" and distinct.isdisjoint(
            s.origin for s in group.sheets
        )
        found: dict[str, object] = {"indistinct_repeats": is_indistinct}
        earlier = alike.setdefault(
            (record.started, copies.summary_of(group.trials, experiment.label_columns)), []
        )
        for first, other in (pair for pair in earlier if _repeats(group, pair[1])):
            has_clock = record.started or is_timed or any(map(copies.has_clock, group.sheets))
            if has_clock or (_files(group) and _files(group) == _files(other)):
                found["copy_of"] = first.position
                break
            if first.arm == record.arm:
                found.setdefault("same_rows_as", first.position)
        earlier.append((record, group))
        marked.append(record.model_copy(update=found))
    return marked


def _repeats(group: RunSheets, other: RunSheets) -> bool:
    """Whether a run has the same content as another from a different file."""
    ours, theirs = group.sheets[0], other.sheets[0]
    if (ours.argument, ours.origin) == (theirs.argument, theirs.origin):
        return False
    # A run that was split into other parts can be judged only by its trials.
    is_split_alike = [s.rows.height for s in group.sheets] == [s.rows.height for s in other.sheets]
    return copies.have_same_trials(group.trials, other.trials) and (
        not is_split_alike or all(map(copies.have_same_content, group.sheets, other.sheets))
    )


def _files(group: RunSheets) -> set[Path]:
    return {file.resolve() for sheet in group.sheets for file in sheet.files}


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
    arms = {
        name: arm.model_copy(update={"model": None if models[name] == shared else models[name]})
        for name, arm in experiment.arms.items()
    }
    return experiment.model_copy(update={"model": shared, "arms": arms})


def with_varied(
    experiment: Experiment, records: Sequence[RunRecord], options: Options
) -> Experiment:
    """Conditions that `--vary` names become the arms' params, as if they had been planned."""
    if not options.vary:
        return experiment
    found = differences(
        [
            facts.conditions | facts.prompting | facts.unexplained
            for facts in (run.harness for run in records)
        ]
    )
    params = {name: dict(arm.params) for name, arm in experiment.arms.items()}
    for pattern in options.vary:
        names = [name for name in found if name == pattern or fnmatchcase(name, pattern)]
        if not names:
            cause = f"--vary {pattern}: the runs differ in no such condition."
            raise InputError(
                cause,
                suggest(pattern, found) if found else "Leave the option out.",
                code="no-such-condition",
                name=pattern,
            )
        for name in names:
            for run, value in zip(records, found[name], strict=True):
                params[run.arm].setdefault(name, value)
    arms = {n: arm.model_copy(update={"params": params[n]}) for n, arm in experiment.arms.items()}
    return experiment.model_copy(update={"arms": arms})


def _given_models(experiment: Experiment, options: Options) -> dict[str, str]:
    models = dict.fromkeys(experiment.arms if EVERY in options.model else (), EVERY)
    for key in options.model.keys() - {EVERY}:
        arm = key if key in experiment.arms else safe_arm(key)
        if arm not in experiment.arms:
            raise InputError(
                f"--model {key}=...: there is no such arm.",
                suggest(key, experiment.arms),
                code="no-such-arm",
                name=key,
            )
        models[arm] = key
    return {arm: _public_model(options.model[key]) for arm, key in models.items()}


def _public_model(name: str) -> str:
    if _LOCAL_PATH.match(name):
        name = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    return "none" if name.lower() == "none" else scrub_reason(name) or UNKNOWN_MODEL


def _model_otherwise(group: RunSheets, experiment: Experiment) -> str:
    declared, stated = experiment.model_of(group.arm), group.trials[MODEL].drop_nulls().unique()
    if declared == UNKNOWN_MODEL and len(stated) == 1:
        return _public_model(stated[0])
    return scrub_reason(declared)


def _attempts(group: RunSheets, experiment: Experiment, notes: list[str]) -> int:
    """The number of repeats: as declared, or else what most items have."""
    if experiment.repeats and experiment.order not in ("interleaved", "together"):
        return experiment.repeats
    if not group.trials[REPEAT].max():
        return 1
    counts = group.trials.group_by(ITEM).len()["len"]
    if experiment.unit == "trial":
        return int(counts.sort()[0])
    if counts.n_unique() > 1:
        notes.append(
            Note(
                f"{group.arm} has {group.trials.height:,} rows for {len(counts):,} items: a "
                "repeated id is a repeat, and each item counts once.",
                "repeats-assumed",
                {"arm": group.arm},
            )
        )
    return int(counts.mode().sort()[-1])


def _source_name(file: Path, given: Path | None) -> str:
    """A source file's name, with no more of its path than lies inside the folder that was named."""
    inside = given is not None and given != file and file.is_relative_to(given)
    return scrub_reason(file.relative_to(given).as_posix() if given and inside else file.name)
