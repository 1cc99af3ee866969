"""Makes a run's trials from its outputs: answers joined with grades, then repeats and shards."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import polars as pl

from benchledger.core.errors import InputError, Problem, RunError
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.ledger.artifacts import files_under, keep_artifacts
from benchledger.ledger.outputs import Output
from benchledger.ledger.records import ArtifactFolder, OutputRecord, RunRecord
from benchledger.ledger.round import Run, declared_trials, no_trials
from benchledger.ledger.spending import Spending, total
from benchledger.plans.plan import Plan
from benchledger.reading.mapping import labels_scored
from benchledger.reading.registry import files_left_out
from benchledger.runner.rows_file import Amounts
from benchledger.spec.experiment import COST, Experiment
from benchledger.spec.functions import function_in
from benchledger.trials import cells
from benchledger.trials.columns import (
    ANSWER_HASH,
    ERROR,
    FINISH_REASON,
    ITEM,
    JUDGE_COST,
    MODEL,
    OK,
    REASON,
    REPEAT,
    SKIPPED,
    STATUS,
    UNGRADED,
)
from benchledger.trials.conditions import without_paths
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.sheet import Sheet, merged_facts

_NOT_GRADED = "`grade` wrote no row"
_OF_THE_SYSTEM = (MODEL, FINISH_REASON, ANSWER_HASH)
_GRADE = "__grade__"

PAIRS, DISAGREEING = "judged_pairs", "disagreeing_pairs"
"""Columns of the grades that `pairwise` gives, whose sums are fields of the run's record."""


@dataclass(frozen=True)
class FinishedRun:
    record: RunRecord
    trials: pl.DataFrame
    """As `declared_trials` gives them."""
    outputs: list[Output]
    notes: list[str]


def finish_run(experiment: Experiment, record: RunRecord, outputs: Sequence[Output]) -> FinishedRun:
    """Adds to `record` what the outputs tell of the run."""
    outputs = sorted(outputs, key=lambda output: (output.record.repeat, output.record.shard))
    repeats = list(dict.fromkeys(output.record.repeat for output in outputs))
    written = [output for output in outputs if not output.record.skipped]
    found: dict[str, object]
    if written:
        facts = _facts(written)
        trials, attempts, span = _trials(experiment, outputs, repeats, facts.attempts)
        stated = facts.attempts and facts.attempts * len(repeats)
        found = {
            "attempts": attempts * len(repeats),
            "harness": facts.model_copy(update={"attempts": stated}),
            "spent": total(spending_of(experiment, output) for output in written),
            "spent_on_grading": total(_on_grading(experiment, output) for output in written),
            **{name: _count(written, name) for name in (PAIRS, DISAGREEING)},
        }
    else:
        trials, span = no_trials(experiment), 1
        found = {"status": SKIPPED, "reason": outputs[0].record.reason, "attempts": len(repeats)}
    outputs = [_noted(o, first_repeat=repeats.index(o.record.repeat) * span) for o in outputs]
    found["outputs"] = tuple(output.record for output in outputs)
    notes = [note for output in written for note in _notes(experiment, record.arm, output)]
    return FinishedRun(record.model_copy(update=found), trials, outputs, _of_whole_run(notes))


def _of_whole_run(notes: Sequence[Note]) -> list[str]:
    """A batch or a shard may lack some labels, so keep the note that names a column's most."""
    on_labels = [note for note in notes if note.code == labels_scored.code]
    on_labels.sort(key=lambda n: (n.fields["others"]["count"], n.fields["passing"]["count"]))
    fullest = {note.fields["column"]: note for note in on_labels}
    return [*(note for note in notes if note not in on_labels), *fullest.values()]


def _count(outputs: Sequence[Output], name: str) -> int:
    rows = (sheet.rows for output in outputs for sheet in output.grade_sheets)
    return sum(int(own[name].cast(pl.Float64).sum()) for own in rows if name in own)


def as_finished(experiment: Experiment, run: Run) -> FinishedRun:
    """Give a run from the ledger the shape of one that has just ended."""
    trials = pl.concat([no_trials(experiment), run.trials], how="diagonal")
    return FinishedRun(run.record, trials, [], [])


def _noted(output: Output, **fields: object) -> Output:
    return replace(output, record=output.record.model_copy(update=fields))


def _facts(outputs: Sequence[Output]) -> HarnessFacts:
    facts = merged_facts([_portable(s) for o in outputs for s in o.sheets or o.grade_sheets])
    if any(output.grades and output.sheets for output in outputs):
        return facts.model_copy(update={"judge": None, "headlines": ()})  # Of scores now replaced.
    return facts


def _portable(sheet: Sheet) -> Sheet:
    """Every execution has folders of its own, so a path that a harness records tells nothing."""
    parts = ("settings", "prompting", "conditions")
    kept = {part: without_paths(getattr(sheet.facts, part)) for part in parts}
    return replace(sheet, facts=sheet.facts.model_copy(update=kept))


def _trials(
    experiment: Experiment, outputs: Sequence[Output], repeats: list[int], stated: int | None
) -> tuple[pl.DataFrame, int, int]:
    """The trials, the attempts planned in one repeat, and the span of numbers that each takes.

    Every repeat gets the same span, so that a gap stays where it was.
    """
    written = [(o.record, trials_of(experiment, o)) for o in outputs if not o.record.skipped]
    # A timing tool picks each workload's own count, so only the least can be called planned.
    planned = stated or min(min(table[ITEM].unique_counts()) for _, table in written)
    span = max(planned, *(max(table[REPEAT]) + 1 for _, table in written))
    seen = sorted({item for _, table in written for item in table[ITEM].unique()})
    skips = [output.record for output in outputs if output.record.skipped]
    tables = written + [(skip, _skipped(experiment, skip, seen, planned)) for skip in skips]
    numbered = []
    for index, repeat in enumerate(repeats):
        shards = [table for record, table in tables if record.repeat == repeat]
        _refuse_overlap(shards)
        numbered += [table.with_columns(pl.col(REPEAT) + index * span) for table in shards]
    return pl.concat(numbered), planned, span


def _skipped(
    experiment: Experiment, record: OutputRecord, seen: list[str], attempts: int
) -> pl.DataFrame:
    rows = pl.DataFrame({ITEM: record.items or seen}).join(
        pl.DataFrame({REPEAT: range(attempts)}), how="cross"
    )
    marks = {STATUS: pl.lit(SKIPPED), REASON: pl.lit(record.reason, pl.String)}
    return pl.concat([no_trials(experiment), rows.with_columns(**marks)], how="diagonal")


def _refuse_overlap(shards: list[pl.DataFrame]) -> None:
    items = pl.concat([table[ITEM].unique() for table in shards])
    if twice := items.filter(items.is_duplicated()).unique().sort().to_list():
        raise RunError(
            f"More than one shard reported {some_of(twice)}.",
            "The command must attempt only the rows in the file that BENCH_ITEMS names.",
            code="shards-overlap",
        )


def trials_of(experiment: Experiment, output: Output) -> pl.DataFrame:
    """One output's trials, with the scores of `grade` where it has been graded."""
    if not output.grades:
        return _typed(experiment, output.sheets)
    grades = _typed(experiment, output.grade_sheets)
    declared = [*experiment.number_columns, *experiment.kept_tags]
    if not output.sheets:
        # A model, a finish reason or an answer in the grader's rows would be the judge's.
        judges = (pl.lit(None, grades.schema[name]).alias(name) for name in _OF_THE_SYSTEM)
        trials = grades.with_columns(c for c in judges if c.meta.output_name() not in declared)
        return _with_failed_grades(experiment, trials, pl.col(STATUS) == ERROR, declared)
    graded = _graded_columns(experiment, output)
    try:
        answers = _typed(experiment, output.sheets)
    except InputError:  # The command's `answer` may be text, and the metric of that name a score.
        answers = _typed(experiment, [_without(sheet, graded) for sheet in output.sheets])
    return _joined(experiment, answers, grades, graded, output.grade_sheets[0].origin)


def _typed(experiment: Experiment, sheets: Sequence[Sheet]) -> pl.DataFrame:
    """An item that stands in several of an execution's files was attempted several times."""
    columns = no_trials(experiment).columns
    tables = [declared_trials(sheet, experiment, ITEM).select(columns) for sheet in sheets]
    if len(tables) == 1:
        return tables[0]
    rows = pl.concat(table.sort(REPEAT, maintain_order=True) for table in tables)
    return rows.with_columns(pl.int_range(pl.len()).over(ITEM).alias(REPEAT))


def _has(sheets: Sequence[Sheet], name: str) -> bool:
    return any(cells.find_column(sheet, name) for sheet in sheets)


def _without(sheet: Sheet, names: Sequence[str]) -> Sheet:
    columns = filter(None, (cells.find_column(sheet, name) for name in names))
    return replace(sheet, rows=sheet.rows.drop(*columns))


def _graded_columns(experiment: Experiment, output: Output) -> list[str]:
    """Where both commands write a column, `grade` has the last word, except on cost and time."""
    timings = [name for name, metric in experiment.metrics.items() if metric.is_timing]
    own = [name for name in (*experiment.spending_metrics, *timings) if _has(output.sheets, name)]
    names = (*experiment.number_columns, *experiment.kept_tags)
    return [name for name in names if name not in own and _has(output.grade_sheets, name)]


def _joined(
    experiment: Experiment,
    answers: pl.DataFrame,
    grades: pl.DataFrame,
    graded: Sequence[str],
    origin: str,
) -> pl.DataFrame:
    key = [ITEM, REPEAT]
    if unanswered := grades.join(answers, on=key, how="anti")[ITEM].unique().sort().to_list():
        raise InputError(
            Problem(f"has more rows of {some_of(unanswered)} than there are answers", origin),
            "`grade` must write one row for each row in BENCH_IN.",
            code="more-grades-than-answers",
        )
    theirs = grades.select(*key, *(pl.col(c).alias(_GRADE + c) for c in (STATUS, REASON, *graded)))
    answered = pl.col(STATUS) == OK
    verdict = pl.col(_GRADE + STATUS)
    why = pl.when(verdict.is_null()).then(pl.lit(_NOT_GRADED)).otherwise(_GRADE + REASON)
    failed = answered & (verdict.fill_null(ERROR) == ERROR)
    # A trial that broke has no score, whatever `grade` made of it. Grading it still had a cost.
    scores = _scores_among(experiment, graded)
    joined = answers.join(theirs, on=key, how="left", maintain_order="left").with_columns(
        failed.alias(UNGRADED),
        pl.when(answered).then(verdict).otherwise(STATUS).alias(STATUS),
        pl.when(answered).then(why).otherwise(REASON).alias(REASON),
        *(pl.when(answered | (c not in scores)).then(_GRADE + c).alias(c) for c in graded),
    )
    return _with_failed_grades(experiment, joined, pl.col(UNGRADED), graded).select(answers.columns)


def _scores_among(experiment: Experiment, columns: Sequence[str]) -> list[str]:
    scores = experiment.number_columns.keys() - {*experiment.spending_metrics}
    return [name for name in columns if name in scores]


def _with_failed_grades(
    experiment: Experiment, trials: pl.DataFrame, failed: pl.Expr, graded: Sequence[str]
) -> pl.DataFrame:
    """A grader's failure is no error of the arm: flag the trial, and leave its scores empty."""
    return trials.with_columns(
        pl.when(failed).then(True).alias(UNGRADED),
        pl.when(failed).then(pl.lit(OK)).otherwise(STATUS).alias(STATUS),
        *(pl.when(~failed).then(name).alias(name) for name in _scores_among(experiment, graded)),
    )


def spending_of(experiment: Experiment, output: Output) -> Spending:
    """On the answers and on grading them."""
    own = _amounts(output.sheets, experiment)
    return total([_sums(own), _on_grading(experiment, output)])


def copyable_amounts(experiment: Experiment, output: Output) -> Amounts:
    """Return the costs in the answers' rows, which a grading command may copy into its own.

    A function is given only the answer, so every cost that it reports is its own.
    """
    return Counter() if function_in(experiment.grade) else _amounts(output.sheets, experiment)


def _on_grading(experiment: Experiment, output: Output) -> Spending:
    copied = copyable_amounts(experiment, output) if output.grades else Counter()
    return total(_sums(_amounts(sheets, experiment) - copied) for _, sheets in output.grades)


def _sums(amounts: Amounts) -> Spending:
    return total({metric: amount * n} for (metric, _, amount), n in amounts.items())


def _amounts(sheets: Sequence[Sheet], experiment: Experiment) -> Amounts:
    found: Amounts = Counter()
    sources = {JUDGE_COST: COST} | {metric: metric for metric in experiment.spending_metrics}
    for (name, metric), sheet in product(sources.items(), sheets):
        column = cells.find_column(sheet, name)
        if column and (values := cells.numbers(sheet, column)) is not None:
            rows = pl.DataFrame([cells.texts(sheet, ITEM), values.fill_nan(None)])
            found.update((metric, item, n) for item, n in rows.drop_nulls().iter_rows())
    return found


def _notes(experiment: Experiment, arm: str, output: Output) -> Iterator[Note]:
    sheets = [*output.sheets, *output.grade_sheets]
    for column in experiment.expected_columns:
        # A dataset may give the actual classes.
        if not (_has(sheets, column) or (experiment.dataset and column in experiment.kept_tags)):
            yield Note(
                f"{arm} wrote no column {column!r}, so that metric is unmeasured there.",
                "column-absent",
                {"arm": arm, "column": column},
            )
    if experiment.unit == "item" and any(
        s.workloads and s.rows[ITEM].n_unique() > 1 for s in sheets
    ):
        yield Note(
            "These are timings of several fixed workloads: declare `unit: trial`.",
            "several-workloads",
        )
    folders = (output.folder, *(out for out, _ in output.grades))
    ours = re.compile("|".join(re.escape(str(folder)) for folder in folders))
    for said in (Note.of(each) for sheet in sheets for each in sheet.notes):
        if said.code != files_left_out.code:  # Those files are kept all the same, as artifacts.
            fields = {
                key: ours.sub("BENCH_OUT", v) if isinstance(v, str) else v
                for key, v in said.fields.items()
            }
            yield Note(f"{arm}: {ours.sub('BENCH_OUT', said)}", said.code, fields | {"arm": arm})


def keep_outputs(root: Path, round_id: str, plan: Plan, run: FinishedRun) -> RunRecord:
    """Makes artifacts of the outputs that no round holds yet, and says in the record where."""
    position = run.record.position
    planned = plan.schedule[position - 1]
    together = plan.declaration.order == "together"
    first = next(r for r in plan.schedule if r.block == planned.block) if together else planned
    files: dict[str, Path] = {}

    def kept(folder: Path, path: str, holder: int) -> ArtifactFolder:
        if holder == position:
            files.update({path + name: file for name, file in files_under(folder)})
        return ArtifactFolder(round=round_id, run=holder, path=path)

    records = []
    for output, path in zip(run.outputs, _paths([o.record for o in run.outputs]), strict=True):
        own = path + ("answers/" if plan.declaration.grade else "")
        answers = output.record.answers or kept(output.folder, own, first.position)
        grades = output.record.grades + tuple(
            kept(out, f"{path}grades{f'-{n + 1}' if n else ''}/", position)
            for n, (out, _) in enumerate(output.grades)
            if n >= len(output.record.grades)
        )
        records.append(output.record.model_copy(update={"answers": answers, "grades": grades}))
    artifacts = keep_artifacts(root, round_id, planned, files)
    return run.record.model_copy(update={"outputs": tuple(records), "artifacts": artifacts})


def _paths(records: Sequence[OutputRecord]) -> Iterator[str]:
    """A folder for each, named only by what tells them apart."""
    places = [(record.repeat, record.shard) for record in records]
    differs = [len(set(values)) > 1 for values in zip(*places, strict=True)]
    differs.append(len(set(places)) < len(places))
    parts: Counter[tuple[int, int]] = Counter()
    for place in places:
        names = (f"repeat-{place[0]}/", f"shard-{place[1]}/", f"part-{parts[place]}/")
        parts[place] += 1
        yield "".join(name for name, is_needed in zip(names, differs, strict=True) if is_needed)
