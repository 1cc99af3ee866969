"""Turns the files and options of `compare` or `import` into an experiment and its runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from benchledger.core.clock import now
from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.notices import Note, Some, note, some
from benchledger.core.reading import InputReading
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.importer.commands import Invocation
from benchledger.importer.requirement import required_claims
from benchledger.importer.runs import group_runs, records_of, schedule_of, with_models, with_varied
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round, declared_trials, revealed_items, to_runs
from benchledger.ledger.tables import all_in_ledger_order
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import PlannedRun
from benchledger.reading import choices, copies, failures, scales
from benchledger.reading.arms import (
    check_order,
    reading_hints,
    settle_arms,
    split_by_column,
    split_by_file,
)
from benchledger.reading.columns import reading_of, values_of, with_grades
from benchledger.reading.constants import with_constant_columns
from benchledger.reading.inputs import ArmSheet, Inputs
from benchledger.reading.items import with_items
from benchledger.reading.layouts import with_one_row_a_trial
from benchledger.reading.metric_settings import describe_metrics, require_directions
from benchledger.reading.metrics import (
    choose_metrics,
    label_columns,
    require_column,
    require_no_longer_list,
)
from benchledger.reading.mispairing import require_one_spelling, with_questions
from benchledger.reading.names import folded
from benchledger.reading.options import Options
from benchledger.reading.pooled_rates import opposed_pooled_rates
from benchledger.reading.repeats import with_repeats
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.reading.totals import check_totals
from benchledger.spec.experiment import Arm, Average, Experiment
from benchledger.spec.flaws import metric_flaws
from benchledger.spec.metric import Metric
from benchledger.spec.read import Read
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.status import UNCLEAR_STATUS
from benchledger.trials.table import REPEAT_TWICE

_FEW_PROBLEMS = 3


@note
def rows_copied(file: str, times: int) -> str:
    return f"{file} holds every row {times} times over: the copies are left out."


@note
def metrics_absent(file: str, metrics: Some) -> str:
    return f"{file} has no {metrics}: unmeasured there."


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
    other_readings: Sequence[Choice]

    def in_ledger_order(self) -> "DraftRound":
        return replace(self, tables=all_in_ledger_order(self.tables))

    def round(self, plan: Plan, items: pl.DataFrame) -> Round:
        runs = list(zip(self.records, self.tables, strict=True))
        return Round(plan, items, to_runs(self.experiment, items, runs))


def compared_round(inputs: Iterable[object], options: Options) -> tuple[Round, DraftRound]:
    """A round that belongs to no project, and how it was read."""
    draft = draft_round(inputs, options, None, ["compare"])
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
    command: Sequence[str],
    *,
    other_flags: Sequence[str] = (),
    prefixes: Mapping[str, str] | None = None,
) -> DraftRound:
    """Read the inputs, or raise an error that gives the commands that would read them.

    `command` and `other_flags` are the rest of the command line, such as `import NAME`.
    """
    given, for_ledger = list(inputs), command[0] == "import"
    files = Inputs(given, declared.number_columns if declared else ())

    def attempt(tried: Options) -> DraftRound:
        tried = tried.under(declared.read) if declared else tried
        return _drafted(files.sheets(tried), tried, declared, prefixes or {}, for_ledger=for_ledger)

    invocation = Invocation(command, given, options, attempt, other_flags)
    try:
        draft = attempt(options)
    except UndeclaredError as stop:
        raise invocation.explain(stop) from None
    return replace(draft, alerts=[*draft.alerts, *invocation.as_notes(draft.other_readings)])


def _drafted(
    sheets: Sequence[ArmSheet],
    options: Options,
    declared: Experiment | None,
    prefixes: Mapping[str, str],
    *,
    for_ledger: bool,
) -> DraftRound:
    known = declared.metrics if declared else {}
    notes = [_located(said, sheet, sheets) for sheet in sheets for said in sheet.notes]
    alerts: list[str] = []
    tags = (*options.tags, *(declared.kept_tags if declared else ()))
    inputs = options.columns(known)
    named = (*(column for own in inputs.values() for column in own), *options.directed, *tags)
    is_told = bool(options.metric or known)

    # Arms and items.
    check_totals(sheets, options, alerts, is_declared=is_told)
    if not known:
        require_no_longer_list(sheets, options)
    sheets = split_by_column(sheets, options, notes)
    is_workload = declared is not None and declared.unit == "trial"
    keying = options.model_copy(update={"unit": "trial"}) if is_workload else options
    sheets = with_items(sheets, keying, notes, prefixes)
    sheets = [with_one_row_a_trial(sheet, named, notes) for sheet in sheets]
    sheets = split_by_file(sheets, notes)
    sheets, baseline = settle_arms(sheets, options, declared, notes, for_ledger=for_ledger)
    if declared is None:
        check_order(sheets, baseline, options, alerts)
    require_one_spelling(sheets)
    sheets = failures.with_flags(with_grades(sheets), named)
    sheets = with_repeats(sheets, options, named)
    sheets = with_questions([_written_once(sheet, notes) for sheet in sheets], options, notes)
    notes += reading_hints(sheets)

    # Metrics, and values that cannot be taken as they stand.
    sheets = scales.in_common_units(sheets, options, known, notes)
    actual = [m.parsed.labels[-1] for m in known.values() if m.parsed and m.parsed.labels]
    names = _declared_names(
        sheets, options, known, actual if declared and declared.dataset else (), notes
    )
    names = names or choose_metrics(sheets, options, notes, for_ledger=for_ledger)
    columns = dict.fromkeys(column for name in names for column in inputs.get(name, [name]))
    labels = label_columns(options, known) - set(names)
    numbers = [column for column in columns if column not in labels]
    sheets = failures.without_false_scores(sheets, numbers, options, known, alerts)
    sheets = scales.rescaled(sheets, numbers, options, notes)
    experiment = declare(sheets, baseline, options, names, declared, notes, for_ledger=for_ledger)
    plain = {name: metric for name, metric in experiment.metrics.items() if not metric.formula}
    scales.require_one_scale(sheets, plain, options, known, alerts)
    alerts += opposed_pooled_rates(sheets, experiment)
    if not is_told:
        is_deciding = for_ledger or options.require is not None
        failures.check_placeholders(sheets, names[0], options, alerts, stop=is_deciding)

    # Runs.
    sheets = with_constant_columns(sheets, experiment)
    groups = group_runs(sheets, _typed(sheets, experiment, options, declared), notes)
    records = records_of(groups, experiment, options, notes)
    schedule = schedule_of(groups, experiment, experiment.order == "together")
    experiment = _with_order(with_models(experiment, records, options), schedule)
    experiment = with_varied(experiment, records, options)
    tables = [group.trials for group in groups]
    is_advised = any(Note.of(alert).code == failures.not_scores.code for alert in alerts)
    if not sheets[0].metrics and not is_advised:
        notes += failures.advice_on_empty(tables, names[0], experiment.metrics[names[0]])
    others = [] if declared else choices.of_other_readings(sheets, names, options)
    reading = reading_of(sheets, experiment)
    return DraftRound(
        experiment, schedule, records, tables, reading, list(dict.fromkeys(notes)), alerts, others
    )


def _written_once(sheet: ArmSheet, notes: list[str]) -> ArmSheet:
    if (times := copies.times_written(sheet)) == 1:
        return sheet
    notes.append(rows_copied(sheet.origin, times))
    return replace(sheet, rows=copies.written_once(sheet, times))


def _located(said: str, sheet: ArmSheet, sheets: Sequence[ArmSheet]) -> str:
    """Among several inputs, begin a reader's note with its file, unless it has a field for one."""
    own, arm = Note.of(said), sheet.own_arm
    if len(sheets) == 1 or own.fields.keys() & {"file", "folder"}:
        return own
    place = f"{sheet.origin} ({arm})" if arm else sheet.origin
    return Note(f"{place}: {own}", own.code, {**own.fields, "file": sheet.origin})


def _typed(
    sheets: Sequence[ArmSheet],
    experiment: Experiment,
    options: Options,
    declared: Experiment | None,
) -> list[pl.DataFrame]:
    """Each sheet's typed trials. The bad cells of all the files are reported in one error."""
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
    problems = list(dict.fromkeys(p for error in errors for p in error.problems))
    if all(problem.code == UNCLEAR_STATUS for problem in problems):
        offered = choices.of_statuses(sheets, options)
        raise UndeclaredError(problems[:_FEW_PROBLEMS], offered, code=UNCLEAR_STATUS)
    if all(problem.code == REPEAT_TWICE for problem in problems) and not sheets[0].metrics:
        offered = choices.of_repeated_numbers(sheets[0], options)
        raise UndeclaredError(problems[:_FEW_PROBLEMS], offered, code=REPEAT_TWICE)
    remedy = errors[0].remedy
    if declared is None and _has_values_out_of_range(sheets, experiment):
        remedy += " Only if such scores are possible, give --range METRIC=LOW:HIGH."
    raise InputError(problems, remedy, code="bad-cells")


def _has_values_out_of_range(sheets: Sequence[ArmSheet], experiment: Experiment) -> bool:
    return any(
        not values.is_between(*ends).all()
        for name, ends in experiment.number_columns.items()
        if ends
        for values in values_of(sheets, name)
    )


def _with_order(experiment: Experiment, schedule: Sequence[PlannedRun]) -> Experiment:
    """Set the order of the runs to the one that the files show, whatever was declared."""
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
    *,
    for_ledger: bool,
) -> Experiment:
    """The experiment that the files and options amount to. Its models and order come later."""
    for tag in options.tags if not (declared and declared.dataset) else ():
        require_column(sheets, tag, options.tag_flags[tag])
    known = declared.metrics if declared else {}
    metrics = describe_metrics(names, sheets, options, known, notes)
    require_directions(metrics, options, for_ledger=for_ledger)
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
            "read": options.read if declared else _with_found_item(options.read, sheets),
            "slices": tuple(dict.fromkeys((*start.slices, *options.slice))),
        }
    )
    if options.average_over and experiment.unit == "trial":
        raise InputError(
            "--average-over needs items, and these are workloads, which are never combined.",
            f"Use `--slice {options.average_over}`, or `--unit item` for a sample of tasks.",
            code="invalid-option",
        )
    if flaws := [Problem(why, ".".join(map(str, at))) for at, why in metric_flaws(experiment)]:
        raise InputError(flaws, code="invalid-option")
    if declared:
        _require_agreement(declared, experiment)
    claims = {**experiment.claims, **required_claims(experiment, options)}
    return experiment.model_copy(update={"claims": claims})


def _with_found_item(read: Read, sheets: Sequence[ArmSheet]) -> Read:
    """Declare the item's column that all the files share, so that later imports use it too."""
    key, *others = (sheet.key for sheet in sheets)
    is_shared = key != [ITEM] and all(other == key for other in others)
    return read.model_copy(update={"item": tuple(key)}) if is_shared and not read.item else read


def _average(options: Options, declared: Experiment | None) -> Average | None:
    """The average that `--average-over` asks for. It keeps declared weights for the same tag."""
    stated = declared.average if declared else None
    if options.average_over in (None, stated and stated.over):
        return stated
    return Average(over=options.average_over)


def _declared_names(
    sheets: Sequence[ArmSheet],
    options: Options,
    declared: Mapping[str, Metric],
    of_dataset: Sequence[str],
    notes: list[str],
) -> list[str]:
    """`of_dataset` are the columns that the dataset may give in place of the files."""
    if not declared:
        return []
    inputs = options.columns(declared)
    for sheet in sheets:
        lacking = {
            c: name
            for name in declared
            for c in inputs[name]
            if not (c in of_dataset or cells.find_column(sheet, c))
        }
        absent = list(dict.fromkeys(lacking.values()))
        if len(absent) == len(declared):
            headers = sheet.metrics or sheet.rows.drop(LINE).columns
            cause = f"has none of the declared metrics ({', '.join(lacking)})"
            raise InputError(
                Problem(cause, sheet.origin),
                suggest(next(iter(lacking)), headers),
                code="no-declared-metric",
            )
        if absent:
            notes.append(metrics_absent(sheet.origin, some(absent)))
    spelled = set(map(folded, declared))
    added = [name for name in options.metric_names if folded(name) not in spelled]
    for column in (column for name in added for column in inputs[name]):
        require_column(sheets, column, "--metric")
    return [*declared, *dict.fromkeys(added)]


def _require_agreement(declared: Experiment, wanted: Experiment) -> None:
    """Refuse a flag that contradicts the declaration, and so could quietly loosen it."""
    pairs: list[tuple[str, Experiment | Metric, Experiment | Metric, tuple[str, ...]]] = [
        ("", declared, wanted, ("baseline", "cluster", "average", "axis", "errors", "unit")),
        *(
            (
                f"metrics.{name}.",
                metric,
                wanted.metrics[name],
                ("better", "range", "margin", "formula", "positive", "chance"),
            )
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
        raise InputError(
            problems,
            "Leave the option out, or change the declaration.",
            code="contradicts-declaration",
        )
