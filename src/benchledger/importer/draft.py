"""The steps from arguments to a round, in order, and the experiment that they amount to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from benchledger.core.clock import now
from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.reading import InputReading
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.importer.requirement import required_claims
from benchledger.importer.runs import group_runs, records_of, schedule_of, with_models, with_varied
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round, declared_trials, revealed_items, to_runs
from benchledger.ledger.tables import all_in_ledger_order
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import PlannedRun
from benchledger.reading import column_names, copies, failures, scales
from benchledger.reading.arms import (
    check_order,
    pooling_hints,
    reading_hints,
    settle_arms,
    split_by_column,
    split_by_file,
)
from benchledger.reading.columns import reading_of, with_meanings
from benchledger.reading.constants import with_constant_columns
from benchledger.reading.inputs import ArmSheet, read_inputs
from benchledger.reading.items import with_items
from benchledger.reading.layouts import with_one_row_a_trial
from benchledger.reading.metric_settings import describe_metrics
from benchledger.reading.metrics import choose_metrics, require_column
from benchledger.reading.mispairing import require_one_spelling, with_questions
from benchledger.reading.options import Options
from benchledger.spec.experiment import Arm, Average, Experiment
from benchledger.spec.fields import column_problem
from benchledger.spec.metric import Metric
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE


@dataclass(frozen=True)
class DraftRound:
    """All that the files and options say: a round, but for its plan and planned items."""

    experiment: Experiment
    schedule: tuple[PlannedRun, ...]
    records: Sequence[RunRecord]
    tables: Sequence[pl.DataFrame]
    """Each run's `declared_trials`."""
    reading: Sequence[InputReading]
    notes: Sequence[str]
    alerts: Sequence[str]
    """What casts doubt on the answer, and is said before it."""

    def in_ledger_order(self) -> "DraftRound":
        return replace(self, tables=all_in_ledger_order(self.tables))

    def round(self, plan: Plan, items: pl.DataFrame) -> Round:
        runs = list(zip(self.records, self.tables, strict=True))
        return Round(plan, items, to_runs(self.experiment, items, runs))


def compared_round(inputs: Iterable[object], options: Options) -> tuple[Round, DraftRound]:
    """A round that belongs to no project, and how it was read."""
    draft = draft_round(inputs, options, None, for_ledger=False)
    plan = Plan(
        experiment="compare",
        origin="compare",
        created=now(),
        declaration=draft.experiment,
        schedule=draft.schedule,
    )
    draft = draft.in_ledger_order()
    return draft.round(plan, revealed_items(draft.experiment, draft.tables)), draft


def draft_round(
    inputs: Iterable[object],
    options: Options,
    declared: Experiment | None,
    *,
    for_ledger: bool,
    prefixes: Mapping[str, str] | None = None,
) -> DraftRound:
    known = declared.metrics if declared else {}
    alerts: list[str] = []

    # Arms and items.
    sheets = read_inputs(inputs, options, known)
    notes = [_located(note, sheet, sheets) for sheet in sheets for note in sheet.notes]
    sheets = split_by_column(sheets, options, notes)
    is_workload = declared is not None and declared.unit == "trial"
    keying = options.model_copy(update={"unit": "trial"}) if is_workload else options
    named = (*options.metric, *options.tags, *known, *(declared.kept_tags if declared else ()))
    sheets = with_items(sheets, keying, notes, prefixes or {})
    sheets = [with_one_row_a_trial(sheet, named, notes) for sheet in sheets]
    sheets = split_by_file(sheets, notes)
    sheets, baseline = settle_arms(sheets, options, declared, notes, for_ledger=for_ledger)
    if declared is None:
        check_order(sheets, baseline, options, alerts)
    require_one_spelling(sheets)
    sheets = with_questions([_written_once(sheet, notes) for sheet in sheets], options, notes)
    notes += [*reading_hints(sheets), *pooling_hints(sheets, options)]

    # Metrics, and values that cannot be taken as they stand.
    sheets = failures.with_flags(with_meanings(sheets), options, known)
    sheets = scales.in_common_units(sheets, options, known, notes)
    names = _declared_names(sheets, options, known, notes)
    names = names or choose_metrics(sheets, options, notes, alerts)
    sheets = failures.without_false_scores(sheets, names, options, known, alerts)
    sheets = scales.rescaled(sheets, names, options, notes)
    experiment = declare(sheets, baseline, options, names, declared, notes)
    scales.require_one_scale(sheets, experiment.metrics, options, known, alerts)

    # Runs.
    sheets = with_constant_columns(sheets, experiment)
    groups = group_runs(sheets, _typed(sheets, experiment, options, declared), notes)
    records = records_of(groups, experiment, options, notes)
    schedule = schedule_of(groups, experiment, experiment.order == "together")
    experiment = _with_order(with_models(experiment, records, options), schedule)
    experiment = with_varied(experiment, records, options)
    tables = [group.trials for group in groups]
    if not sheets[0].metrics and not any(failures.ADVICE in alert for alert in alerts):
        notes += failures.advice_on_empty(tables, names[0], experiment.metrics[names[0]])
    if for_ledger:
        failures.refuse_doubtful_flags(alerts)
    reading = reading_of(sheets, experiment, options)
    return DraftRound(
        experiment, schedule, records, tables, reading, list(dict.fromkeys(notes)), alerts
    )


def _written_once(sheet: ArmSheet, notes: list[str]) -> ArmSheet:
    if (times := copies.times_written(sheet)) == 1:
        return sheet
    notes.append(f"{sheet.origin} holds every row {times} times over: the copies are left out.")
    return replace(sheet, rows=copies.written_once(sheet, times))


def _located(note: str, sheet: ArmSheet, sheets: Sequence[ArmSheet]) -> str:
    origin, arm = sheet.origin, sheet.own_arm
    if len(sheets) == 1 or origin in note:
        return note
    return f"{origin}{f' ({arm})' if arm else ''}: {note}"


def _typed(
    sheets: Sequence[ArmSheet],
    experiment: Experiment,
    options: Options,
    declared: Experiment | None,
) -> list[pl.DataFrame]:
    """Every file's bad cells in one error."""
    tables, errors = [], []
    for sheet in sheets:
        try:
            tables.append(declared_trials(sheet, experiment, ITEM))
        except InputError as error:
            errors.append(error)
    if not errors and options.empty:
        pairs = zip(tables, sheets, strict=True)
        return [failures.with_empty_as_failed(*pair, experiment.metrics) for pair in pairs]
    if not errors:
        return tables
    problems: list[Problem] = list(dict.fromkeys(p for error in errors for p in error.problems))
    remedy = errors[0].remedy
    if declared is None and any("outside the range" in problem.cause for problem in problems):
        remedy += " Only if such scores are possible, give --range METRIC=LOW:HIGH."
    raise InputError(problems, remedy)


def _with_order(experiment: Experiment, schedule: Sequence[PlannedRun]) -> Experiment:
    """The plan holds the order that the files show, whatever was declared."""
    if schedule[0].block is not None:
        return experiment.model_copy(update={"order": "together"})
    if experiment.order is None:
        return experiment
    return experiment.model_copy(update={"order": tuple(run.arm for run in schedule)})


def declare(
    sheets: Sequence[ArmSheet],
    baseline: str,
    options: Options,
    names: Sequence[str],
    declared: Experiment | None,
    notes: list[str],
) -> Experiment:
    """Models and order come later, from the runs."""
    for tag in options.tags if not (declared and declared.dataset) else ():
        require_column(sheets, tag, options.tag_flags[tag])
    known = declared.metrics if declared else {}
    if causes := [cause for name in (*names, *options.tags) if (cause := column_problem(name))]:
        raise InputError([Problem(cause) for cause in causes])
    metrics = describe_metrics(names, sheets, options, known, notes)
    arms = dict.fromkeys((baseline, *(sheet.arm for sheet in sheets)), Arm())
    given = {
        "baseline": baseline if len(arms) > 1 else None,
        "cluster": options.cluster,
        "average": _average(options, declared),
        "axis": options.axis,
        "errors": options.errors,
        "unit": options.unit or ("trial" if any(sheet.workloads for sheet in sheets) else None),
    }
    start = declared or Experiment(model=UNKNOWN_MODEL, arms=arms, metrics=metrics)
    experiment = start.model_copy(
        update={
            **{key: value for key, value in given.items() if value},
            "metrics": metrics,
            "slices": tuple(dict.fromkeys((*start.slices, *options.slice))),
        }
    )
    if options.average_over and experiment.unit == "trial":
        raise InputError(
            "--average-over needs items, and these are workloads, which are never combined.",
            f"Use `--slice {options.average_over}`, or `--unit item` for a sample of tasks.",
        )
    if declared:
        _require_agreement(declared, experiment)
    claims = {**experiment.claims, **required_claims(experiment, options)}
    return experiment.model_copy(update={"claims": claims})


def _average(options: Options, declared: Experiment | None) -> Average | None:
    """The flag has no weights, so it leaves alone the declared ones of the same tag."""
    stated = declared.average if declared else None
    if options.average_over in (None, stated and stated.over):
        return stated
    return Average(over=options.average_over)


def _declared_names(
    sheets: Sequence[ArmSheet], options: Options, declared: Mapping[str, Metric], notes: list[str]
) -> list[str]:
    if not declared:
        return []
    for sheet in sheets:
        absent = [name for name in declared if not cells.find_column(sheet, name)]
        if len(absent) == len(declared):
            headers = sheet.metrics or sheet.rows.drop(LINE).columns
            cause = f"has none of the declared metrics ({', '.join(absent)})"
            raise InputError(Problem(cause, sheet.origin), suggest(absent[0], headers))
        if absent:
            notes.append(f"{sheet.origin} has no {' or '.join(absent)}: unmeasured there.")
    spelled = set(map(column_names.folded, declared))
    added = [name for name in options.metric if column_names.folded(name) not in spelled]
    for name in added:
        require_column(sheets, name, "--metric")
    return [*declared, *dict.fromkeys(added)]


def _require_agreement(declared: Experiment, wanted: Experiment) -> None:
    """A flag must not quietly loosen what was declared."""
    pairs: list[tuple[str, Experiment | Metric, Experiment | Metric, tuple[str, ...]]] = [
        ("", declared, wanted, ("baseline", "cluster", "average", "axis", "errors", "unit")),
        *(
            (f"metrics.{name}.", metric, wanted.metrics[name], ("better", "range", "margin"))
            for name, metric in declared.metrics.items()
        ),
    ]
    problems = [
        Problem(f"{prefix}{key} is {getattr(old, key)}, not {getattr(new, key)}", "bench.yaml")
        for prefix, old, new, keys in pairs
        for key in keys
        if key in old.model_fields_set and getattr(old, key) not in (None, getattr(new, key))
    ]
    if problems:
        raise InputError(problems, "Leave the option out, or change the declaration.")
