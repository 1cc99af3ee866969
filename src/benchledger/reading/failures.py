"""Finds failures that hide among the scores: a -1, a flag such as `parse_error`, an empty cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError
from benchledger.core.notices import note
from benchledger.core.numbers import counted
from benchledger.reading import choices, names
from benchledger.reading.columns import (
    OF_THE_TRIAL,
    holds_numbers,
    meaning_in,
    sampled,
    spelt_alike,
)
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.names import Meaning, Measure, folded, word_set
from benchledger.reading.options import EVERY, Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.metric import Metric
from benchledger.trials import cells, numerals, spellings
from benchledger.trials.columns import ERROR, OK, REASON, STATUS
from benchledger.trials.status import NO_ERROR, error_columns

Range = tuple[float, float]

ERRORED = word_set("errored is_error has_error api_error timed_out error_msg traceback")
"""Columns that mark a trial as errored."""
UNGRADED = word_set("parse_error judge_error judge_failed grader_error eval_error skipped")
"""Columns that mark a score as not a real one. `graded` marks the others."""
EXIT_CODES = word_set("exit_code returncode return_code status_code http_status")

_LOW_SENTINELS = (-1.0, -2.0, -3.0, -9.0, -99.0, -100.0, -999.0, -9999.0)
_HIGH_SENTINELS = (999.0, 9999.0, 99999.0)
_LARGEST_GRADE = 10
_FEWEST_PLACEHOLDERS = 3
_AN_ERROR = rf"(?i)^\W*(?:\w*(?:{'|'.join(spellings.ERRORED)}))\s*(?::|$)"


@note
def not_scores(
    arm: str, metric: str, sign: str, trials: int, as_failed: bool, is_cost: bool
) -> str:
    fate = "failed" if as_failed else "unmeasured"
    advice = "" if as_failed or is_cost else " If they are failed trials, give --empty fail."
    said = f"{arm}: {metric} {sign} in {counted(trials, 'trial')}"
    return f"{said}, which is no score: read as {fate}.{advice}"


@note
def may_be_sentinel(metric: str, value: float) -> str:
    return (
        f"{metric} is {value:g} in some trials, and otherwise never below 0. If that marks a trial "
        f"that could not be scored, give its real range with --range {quote(metric)}=LOW:HIGH."
    )


@note
def may_be_placeholders(
    arm: str, metric: str, score: float, trials: int, column: str, value: str
) -> str:
    return (
        f"{arm}: {metric} is {score:g} in all {trials:,} trials where {column} is {value!r}, "
        "as if they could not be scored."
    )


@note
def empty_scores(metric: str, trials: int) -> str:
    said = f"{metric} is empty in {counted(trials, 'trial')}"
    return f"{said}. If they are failed trials, give --empty fail."


def with_flags(sheets: Sequence[ArmSheet], named: Sequence[str]) -> list[ArmSheet]:
    """Set aside the columns that flag a broken trial, unless they are among the `named` metrics."""
    asked = set(map(folded, named))
    marked = []
    for sheet in sheets:
        for header in () if sheet.metrics else sheet.unused_headers():
            if folded(header) not in asked and (rows := _flagged(sheet, header)) is not None:
                has_errored = folded(header) in ERRORED
                fate = "it errored" if has_errored else "its scores are unmeasured"
                sheet = sheet.using(header, "status", f"where it flags a trial, {fate}")
                sheet = _errored_where(sheet, header, rows) if has_errored else sheet
        marked.append(sheet)
    return marked


def _flagged(sheet: ArmSheet, header: str) -> pl.Series | None:
    """The rows that a column flags, or None if it is not one of the flags."""
    if folded(header) not in (*ERRORED, *UNGRADED, "graded"):
        return None
    is_raised = ~cells.words(sheet, header).is_in(NO_ERROR)
    return (~is_raised if folded(header) == "graded" else is_raised).fill_null(False)


def _errored_where(sheet: ArmSheet, header: str, rows: pl.Series) -> ArmSheet:
    """The table of trials takes a message in a column `error.NAME` for an error."""
    message = pl.when(rows).then(pl.lit(header)).alias(f"error.{header}")
    return replace(sheet, rows=sheet.rows.with_columns(message))


def without_false_scores(
    sheets: Sequence[ArmSheet],
    metrics: Sequence[str],
    options: Options,
    declared: Mapping[str, Metric],
    alerts: list[str],
) -> list[ArmSheet]:
    """Empty each cell that stands in for a score that could not be had, and say so."""
    sheets = list(sheets)
    meanings = {name: meaning_in(sheets, name) for name in metrics}
    # Beside a score, an exit code is as likely that of the answer's own program.
    are_costs = all(m.measure > Measure.UNKNOWN or m.unit for m in meanings.values())
    for name, meaning in meanings.items():
        plain = ((i, cells.find_column(s, name)) for i, s in enumerate(sheets) if not s.metrics)
        headers = {index: header for index, header in plain if header}
        values = {i: cells.parse_numbers(sheets[i], h)[numerals.VALUE] for i, h in headers.items()}
        if not values or (
            meaning.better is None
            and name not in (metrics[0], *options.metric, *options.directed, *declared)
        ):
            continue
        is_cost = meaning.measure > Measure.UNKNOWN
        bounds = _given_range(name, meaning, options, declared)
        sentinels = _sentinels(name, meaning, pl.concat(values.values()), bounds, options, alerts)
        for index, header in headers.items():
            sheet = sheets[index]
            signs = {f"is {sentinel:g}": values[index] == sentinel for sentinel in sentinels}
            signs |= {} if is_cost else dict(_ungraded(sheet))
            for code, rows in _bad_exits(sheet) if are_costs else ():
                signs[f"comes with a failing {code}"] = rows
                sheet = sheet.using(code, "status", "where it fails, the trial errored")
                sheet = _errored_where(sheet, code, rows) if folded(code) != STATUS else sheet
            for sign, rows in signs.items():
                if count := int((rows & values[index].is_not_null()).sum()):
                    blanked = pl.when(~rows.fill_null(False)).then(pl.col(header)).alias(header)
                    sheet = replace(sheet, rows=sheet.rows.with_columns(blanked))
                    alerts.append(
                        not_scores(sheet.arm, name, sign, count, bool(options.empty), is_cost)
                    )
            sheets[index] = sheet
    return sheets


def _ungraded(sheet: ArmSheet) -> Iterator[tuple[str, pl.Series]]:
    for header, use in sheet.uses.items():
        is_of_grading = use.role == "status" and folded(header) not in ERRORED
        if is_of_grading and (rows := _flagged(sheet, header)) is not None:
            yield f"is flagged by {header}", rows


def _bad_exits(sheet: ArmSheet) -> Iterator[tuple[str, pl.Series]]:
    """A crash or a refused request is over quickly. HTTP's codes are good from 100 to 399."""
    for header in (h for h in sheet.headers if folded(h) in (*EXIT_CODES, STATUS)):
        if header in sheet.rows and holds_numbers(sheet, header):
            codes = cells.parse_numbers(sheet, header)[numerals.VALUE]
            is_http = codes.is_between(200, 204).any() or folded(header) == "http_status"
            is_good = codes.is_between(100, 399) if is_http else codes == 0
            yield header, (~is_good).fill_null(False)


def _given_range(
    name: str, meaning: Meaning, options: Options, declared: Mapping[str, Metric]
) -> Range | None:
    given = {key if key == EVERY else folded(key): value for key, value in options.range.items()}
    for key in [folded(name)] if meaning.measure is Measure.COST else [folded(name), EVERY]:
        if key in given:
            return given[key] or (-float("inf"), float("inf"))
    return declared[name].range if name in declared else None


def _sentinels(
    name: str,
    meaning: Meaning,
    values: pl.Series,
    bounds: Range | None,
    options: Options,
    alerts: list[str],
) -> list[float]:
    """The round numbers that lie apart from all the others, where no score could."""
    found = _apart(meaning, values)
    if bounds or not found:
        return [each for each in found if bounds and not bounds[0] <= each <= bounds[1]]
    others = values.filter(~values.is_in(found))
    if others.is_empty():
        return []
    has_fractions, is_far = (others % 1 != 0).any(), min(map(abs, found)) > _LARGEST_GRADE
    if folded(name) == "reward":  # A penalty of -1 is usual.
        if has_fractions and (others <= 1).all():
            alerts.append(may_be_sentinel(name, found[0]))
        return []
    if meaning.is_share or meaning.measure is Measure.COST or has_fractions or is_far:
        return found
    if found != [-1] or (others == 1).all():
        return []  # Grades from -2 to 2, or losses and wins.
    if (others > 1).any():
        return found
    cause = f"{name} is -1 in {counted(int((values == -1).sum()), 'trial')}, and otherwise 0 or 1."
    offered = [
        Choice(condition, {"range": {**options.range, name: (low, 1)}})
        for condition, low in (("If -1 marks a trial with no score", 0), ("If -1 is a score", -1))
    ]
    raise UndeclaredError(cause, offered, code="minus-one", metric=name)


def _apart(meaning: Meaning, values: pl.Series) -> list[float]:
    least, most = values.min(), values.max()
    if not isinstance(least, float) or not isinstance(most, float):
        return []
    if least < 0:
        negative = values.filter(values < 0).unique().sort(descending=True)
        if negative.is_in(_LOW_SENTINELS).all() and (len(negative) == 1 or most <= 1):
            return negative.to_list()
    if meaning.measure is Measure.SCORE and most in _HIGH_SENTINELS:
        return [most] if (values.filter(values != most) <= 100).all() else []
    return []


def check_placeholders(
    sheets: Sequence[ArmSheet], name: str, options: Options, alerts: list[str], *, stop: bool
) -> None:
    """Warn where one value of another column always comes with the main metric's lowest score.

    A script that catches an exception often writes a 0 and a flag. But the flag may also be a
    reason for a real 0, and the figures cannot tell.
    """
    if sheets[0].metrics or meaning_in(sheets, name).measure > Measure.UNKNOWN:
        return
    for sheet in sampled(sheets):
        if not (header := cells.find_column(sheet, name)):
            continue
        scores = cells.parse_numbers(sheet, header)[numerals.VALUE]
        for column, value, trials in _with_only_the_lowest(sheet, header, scores):
            lowest = float(scores.drop_nulls().sort()[0])
            said = may_be_placeholders(sheet.arm, name, lowest, trials, column, value)
            if not stop:
                alerts.append(said)
                return
            test = f"{choices.column(sheet, column)}::TEXT IS DISTINCT FROM {choices.text(value)}"
            score = choices.column(sheet, header)
            query = choices.select(options, f"* REPLACE (if({test}, {score}, NULL) AS {score})")
            offered = [
                Choice("If those trials were not scored", {"query": query, "metric": [name]}),
                Choice("If they are real scores", {"metric": [name]}),
            ]
            raise UndeclaredError(said, offered, code=said.code, **said.fields)


def _with_only_the_lowest(
    sheet: ArmSheet, metric: str, scores: pl.Series
) -> Iterator[tuple[str, str, int]]:
    """Each column, and value of it, under which every trial has the lowest score."""
    is_lowest = scores.rank("min").eq_missing(1)
    # Where the scores are passes and fails, any check on the answer implies a fail.
    is_graded = scores.drop_nulls().n_unique() > _FEWEST_PLACEHOLDERS
    ignored = {metric, *error_columns(sheet), *(n for n in OF_THE_TRIAL if n != REASON)}
    for header in sheet.unused_headers() if is_lowest.sum() >= _FEWEST_PLACEHOLDERS else ():
        if header in ignored or header not in sheet.rows or names.mentions_a_measure(header):
            continue
        texts = spelt_alike(sheet, header)
        suspects = texts.filter(is_lowest & ~texts.is_in(texts.filter(~is_lowest).implode()))
        if (common := suspects.drop_nulls().mode().sort()).is_empty() or is_lowest.all():
            continue
        trials, is_flag = int((suspects == common[0]).sum()), texts.n_unique() == 2
        is_error = common.str.contains(_AN_ERROR)[0]
        if trials >= _FEWEST_PLACEHOLDERS and (is_error or (is_graded and is_flag)):
            yield (
                header,
                cells.as_tag(cells.texts(sheet, header)).filter(texts == common[0])[0],
                trials,
            )


def with_empty_as_failed(
    trials: pl.DataFrame, sheet: ArmSheet, metrics: Mapping[str, Metric]
) -> pl.DataFrame:
    """Apply `--empty fail`: a trial that ended with no score takes the worst one."""
    main = next(iter(metrics))
    for name, metric in metrics.items():
        columns = metric.columns(name)
        if not all(cells.find_column(sheet, column) for column in columns):
            continue
        lacks = pl.any_horizontal(pl.col(columns).is_null()) & (pl.col(STATUS) == OK)
        is_empty = trials.select(lacks).to_series()
        if not is_empty.any():
            continue
        if metric.formula:  # Its estimator knows what a failed trial counts as.
            failed = (
                pl.when(is_empty).then(pl.lit(ERROR)).otherwise(STATUS).cast(trials[STATUS].dtype)
            )
            trials = trials.with_columns(failed.alias(STATUS))
        elif metric.worst_and_best:
            worst = metric.worst_and_best[0]
            trials = trials.with_columns(pl.when(is_empty).then(worst).otherwise(name).alias(name))
        elif name == main:
            if metric.is_relative:
                lack, remedy = "a timing has none", "Leave the option out."
            elif metric.range is None:
                lack, remedy = "it has no range", f"Give it with --range {quote(name)}=LOW:HIGH."
            else:
                lack, remedy = (
                    "it has no direction",
                    "Give --higher-is-better or --lower-is-better.",
                )
            cause = f"--empty fail needs the worst possible {name}, and {lack}."
            raise InputError(cause, remedy, code="no-worst-score", metric=name)
    return trials


def advice_on_empty(tables: Sequence[pl.DataFrame], name: str, metric: Metric) -> list[str]:
    gaps = (t for t in tables if name in t and t[name].has_nulls())
    empty = sum(int((t[name].is_null() & (t[STATUS] == OK)).sum()) for t in gaps)
    if not empty or metric.worst_and_best is None or metric.where:
        return []
    return [empty_scores(name, empty)]
