"""Failures that hide among scores: a -1, a flag such as `parse_error`, an empty cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError
from benchledger.core.numbers import counted
from benchledger.core.units import known_unit
from benchledger.reading import column_names
from benchledger.reading.column_names import JUDGES, Kind, folded, word_set, words
from benchledger.reading.columns import holds_numbers, meaning_in
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import EVERY, Options
from benchledger.spec.metric import Metric
from benchledger.trials import cells, numerals, spellings
from benchledger.trials.columns import OK, REASON, STATUS
from benchledger.trials.status import NO_ERROR, error_columns

Range = tuple[float, float]

_LOW_SENTINELS = (-1.0, -2.0, -3.0, -9.0, -99.0, -100.0, -999.0, -9999.0)
_HIGH_SENTINELS = (999.0, 9999.0, 99999.0)
_MOST_CODES = 3
_LARGEST_GRADE = 10
_MANY_TICKS = 20
_FEWEST_PLACEHOLDERS = 3
_SIGNED = word_set(
    "reward return delta diff difference change gain margin advantage preference sentiment "
    "correlation cosine spearman pearson kappa mcc r2"
)
_BROKE = word_set("error errors errored err exception failed failure fail timeout invalid fallback")
_WORKED = word_set("ok success succeeded valid")
_PARSING = word_set("parse parsing parser extraction")
_GRADING = JUDGES | _PARSING | {"judging", "grading", "scoring", "eval", "evaluation"}
_JUDGED = JUDGES | word_set("score rating grade")
_RUNNING = word_set("is has had api http request network connection infra llm")
_OTHER_FLAGS = word_set("errored crashed timeout timed_out timedout rate_limited")
_MESSAGES = word_set("err err_msg error_msg error_code traceback")
_UNGRADED = word_set("unparseable unparsable unparsed unscored ungraded skipped")
_GRADED = word_set("parseable parsable scored graded")
_OF_HTTP = word_set("http response")
_WHOLE_TIMES = word_set("latency duration elapsed runtime time total wall e2e response")
_EXPLANATIONS = word_set("reason reasoning explanation rationale comment feedback")
_GRADER_BROKE = (
    r"^\W*(?:(?:judge|judging|grader|grading|scoring|eval|evaluation|evaluator)[ _]"
    r"(?:error|failed|failure)\s*(?:[:(\].]|$)"
    r"|(?:failed to|could not|unable to) parse (?:the )?(?:judge|grader|evaluat|verdict))"
)
_CALL_BROKE = (
    r"^(?:gen|generation|api|llm|request|network|connection|provider|rate[ _]?limit)[ _]?"
    r"(?:error|failed|failure)\s*(?::|$)"
)
_BROKE_AT_ONCE = r"^\W*(?:\w*(?:error|exception)\s*(?::|$)|(?:failed to|could not) parse)"
_BROKEN_STATE = r"^(?:parse|parsing|api|judge|grader|http|network)[ _](?:error|failed|failure)$"
_AS_IF_UNSCORED = "as if they could not be scored."
ADVICE = "If they are failed trials, give --empty fail."


def with_flags(
    sheets: Sequence[ArmSheet], options: Options, declared: Mapping[str, Metric]
) -> list[ArmSheet]:
    """Sets aside the columns that flag a broken trial, unless they were asked for as metrics."""
    asked = set(map(folded, (*options.metric, *options.tags, *declared)))
    asked |= set(map(folded, (*options.lower_is_better, *options.higher_is_better)))

    def flagged(sheet: ArmSheet) -> ArmSheet:
        headers = [] if sheet.metrics else sheet.unused_headers()
        flags = [h for h in headers if folded(h) not in asked and _raised(sheet, h) is not None]
        is_alone = not flags or not any(_may_score(sheet, h) for h in headers if h not in flags)
        if not flags or (is_alone and not options.metric and not declared):
            return sheet
        for header in flags:
            fate = "its scores are unmeasured" if _voids_scores(header) else "it errored"
            sheet = sheet.using(header, "status", f"where it flags a trial, {fate}")
        of_running = {h: _raised(sheet, h) for h in flags if not _voids_scores(h)}
        return _errored_where(sheet, of_running) if of_running else sheet

    return [flagged(sheet) for sheet in sheets]


def _may_score(sheet: ArmSheet, header: str) -> bool:
    if column_names.may_be_verdict(header) or meaning_in([sheet], header).kind is Kind.SCORE:
        return True
    is_unknown = column_names.meaning(header).kind is Kind.UNKNOWN
    values = cells.numbers(sheet, header) if is_unknown else None
    return values is not None and values.n_unique() > 1 and values.is_between(0, 1).all()


def _is_of_grading(header: str) -> bool:
    return column_names.has_word(header, _GRADING | _UNGRADED | _GRADED)


def _voids_scores(header: str) -> bool:
    return _is_of_grading(header) or words(header)[-1] in _EXPLANATIONS


def _raised(sheet: ArmSheet, header: str) -> pl.Series | None:
    """The rows that a column flags. None for another column, such as a model's `syntax_error`."""
    *stage, last = [w for w in words(header) if w not in ("flag", "message", "msg")] or [""]
    names_stage = not _GRADING.isdisjoint(stage) or (bool(stage) and _RUNNING.issuperset(stage))
    name = folded(header).removeprefix("is_")
    if last in _EXPLANATIONS:
        return _explained_as_broken(sheet, header)
    if last == "status" and not _GRADING.isdisjoint(stage):
        return _broken_states(cells.words(sheet, header))
    is_inverse = name in _GRADED or (last in _WORKED and not _PARSING.isdisjoint(stage))
    has_messages = name in _MESSAGES or (names_stage and last in _BROKE)
    if not (is_inverse or has_messages or name in _OTHER_FLAGS | _UNGRADED):
        return None
    if (values := cells.numbers(sheet, header)) is not None and not values.is_nan().any():
        if last == "code" or (has_messages and _are_http_errors(values)):
            return (values != 0).fill_null(False)
        is_flag = values.is_in([0.0, 1.0]).all()
        return (values == int(not is_inverse)).fill_null(False) if is_flag else None
    if is_inverse or not has_messages:
        return None
    return (~cells.words(sheet, header).is_in(NO_ERROR)).fill_null(False)


def _broken_states(states: pl.Series) -> pl.Series:
    """`failed` is a verdict beside `passed`, and a breakdown beside `ok`."""
    seen = states.drop_nulls().unique()
    is_finished = seen.is_in(spellings.FINISHED).any() and not seen.is_in(spellings.PASSED).any()
    broken = [*spellings.ERRORED, *seen.filter(seen.str.contains(_BROKEN_STATE))]
    return states.is_in([*broken, *["failed", "failure"] * is_finished]).fill_null(False)


def _are_http_errors(values: pl.Series) -> bool:
    codes = values.filter(values != 0)
    return not codes.is_empty() and (codes.is_between(400, 599) & (codes % 1 == 0)).all()


def _explained_as_broken(sheet: ArmSheet, header: str) -> pl.Series | None:
    """A script that catches an exception writes a 0, and the message for a reason."""
    of_status = folded(header) == REASON and cells.find_column(sheet, STATUS)
    if of_status or sheet.rows[header].dtype != pl.String:
        return None
    patterns = [_GRADER_BROKE, _BROKE_AT_ONCE if _is_of_grading(header) else _CALL_BROKE]
    rows = sheet.rows[header].str.contains(f"(?i){'|'.join(patterns)}").fill_null(False)
    return rows if rows.any() else None


def _errored_where(sheet: ArmSheet, flags: Mapping[str, pl.Series | None]) -> ArmSheet:
    """A message under `error.NAME` is what the table of trials takes for an error."""
    messages = {
        f"error.{h}": pl.when(rows).then(pl.lit(h)) for h, rows in flags.items() if rows is not None
    }
    return replace(sheet, rows=sheet.rows.with_columns(**messages))


def without_false_scores(
    sheets: Sequence[ArmSheet],
    names: Sequence[str],
    options: Options,
    declared: Mapping[str, Metric],
    alerts: list[str],
) -> list[ArmSheet]:
    """What stands in for a score that could not be had becomes an empty cell."""
    sheets = list(sheets)
    # Beside a score, an exit code is as likely that of the answer's own program.
    are_costs = all(meaning_in(sheets, name).kind in (Kind.COST, Kind.SPEED) for name in names)
    for name in names:
        headers = {
            index: header
            for index, sheet in enumerate(sheets)
            if not sheet.metrics and (header := cells.find_column(sheet, name))
        }
        values = {i: cells.parse_numbers(sheets[i], h)[numerals.VALUE] for i, h in headers.items()}
        kind = meaning_in(sheets, name).kind
        bounds = _given_range(name, kind, options, declared)
        found = _sentinels(name, kind, pl.concat(values.values()), bounds, alerts) if values else []
        if kind is Kind.SCORE and not options.metric and not declared:
            _require_no_doubtful_flag(
                {i: sheets[i] for i in headers}, name, values, options, alerts
            )
        for index, header in headers.items():
            sheet = sheets[index]
            causes = {f"is {sentinel:g}": values[index] == sentinel for sentinel in found}
            if kind in (Kind.SCORE, Kind.UNKNOWN):
                causes |= _grading_flags(sheet)
            for code, rows in _bad_exits(sheet).items() if are_costs else ():
                causes[f"comes with a failing {code}"] = rows
                sheet = sheet.using(code, "status", "where it fails, the trial errored")
                sheet = _errored_where(sheet, {code: rows}) if folded(code) != STATUS else sheet
            for cause, rows in causes.items():
                if count := int((rows & values[index].is_not_null()).sum()):
                    blanked = pl.when(~rows.fill_null(False)).then(pl.col(header)).alias(header)
                    sheet = replace(sheet, rows=sheet.rows.with_columns(blanked))
                    told = f"{sheet.arm}: {name} {cause} in {counted(count, 'trial')}"
                    advice = ADVICE * (kind not in (Kind.COST, Kind.SPEED))  # They have no worst.
                    fate = "failed" if options.empty else f"unmeasured. {advice}".strip()
                    alerts.append(f"{told}, which is no score: read as {fate.rstrip('.')}.")
            sheets[index] = sheet
    return sheets


def _require_no_doubtful_flag(
    sheets: Mapping[int, ArmSheet],
    name: str,
    scores: Mapping[int, pl.Series],
    options: Options,
    alerts: list[str],
) -> None:
    """`judge_ok` may be the judge's verdict, or say that it answered. The figures cannot tell."""
    if not column_names.has_word(name, _JUDGED) or column_names.is_stand_in(name):
        return
    for index, sheet in sheets.items():
        for header in sheet.headers:
            *stage, last = words(header)
            if last not in _WORKED or _GRADING.isdisjoint(stage) or folded(header) == folded(name):
                continue
            if header in sheet.uses and sheet.uses[header].role == "status":
                continue
            if (flags := cells.numbers(sheet, header)) is None:
                continue
            filled = scores[index].filter(flags == 0).drop_nulls()
            if len(filled) < _FEWEST_PLACEHOLDERS or filled.n_unique() > 1:
                continue
            if scores[index].filter(flags == 1).n_unique() <= 1:
                continue  # It only repeats the score.
            cause = (
                f"{sheet.arm}: {name} is {filled[0]:g} in all {len(filled)} trials where {header} "
                f"is false, {_AS_IF_UNSCORED}"
            )
            remedy = (
                "If so, rename that column to `graded`. "
                f"Only if they are real scores, give `--metric {quote(name)}`."
            )
            if options.require:
                raise InputError(cause, remedy)
            alerts.append(f"{cause} {remedy}")


def refuse_doubtful_flags(alerts: Sequence[str]) -> None:
    """An alert is said once, and the ledger would keep the scores without it."""
    if doubt := next((alert for alert in alerts if _AS_IF_UNSCORED in alert), None):
        raise InputError(doubt)


def _grading_flags(sheet: ArmSheet) -> dict[str, pl.Series]:
    flags = (h for h, use in sheet.uses.items() if use.role == "status" and _voids_scores(h))
    found = ((h, _raised(sheet, h)) for h in flags if h not in error_columns(sheet))
    return {f"is flagged by {header}": rows for header, rows in found if rows is not None}


def _bad_exits(sheet: ArmSheet) -> dict[str, pl.Series]:
    """A crash or a refused request is over quickly. HTTP's codes are good from 100 to 399."""
    found = {}
    for header in (h for h in sheet.headers if column_names.is_exit_code(h) or folded(h) == STATUS):
        if holds_numbers(sheet, header) and (codes := cells.numbers(sheet, header)) is not None:
            is_http = codes.is_between(200, 204).any() or column_names.has_word(header, _OF_HTTP)
            is_good = codes.is_between(100, 399) if is_http and codes.max() else codes == 0
            found[header] = (~is_good).fill_null(False)
    return found


def _given_range(
    name: str, kind: Kind, options: Options, declared: Mapping[str, Metric]
) -> Range | None:
    given = {key if key == EVERY else folded(key): value for key, value in options.range.items()}
    for key in (folded(name), *[EVERY] * (kind is not Kind.COST)):
        if key in given:
            return given[key] or (-float("inf"), float("inf"))
    return declared[name].range if name in declared else None


def _sentinels(
    name: str, kind: Kind, values: pl.Series, bounds: Range | None, alerts: list[str]
) -> list[float]:
    """Round numbers that lie apart from all the others, where no score could."""
    found = _apart(name, kind, values)
    if bounds or not found:
        return [each for each in found if bounds and not bounds[0] <= each <= bounds[1]]
    others = values.filter(~values.is_in(found))
    if others.is_empty():
        return []
    has_fractions = (others % 1 != 0).any()
    if column_names.has_word(name, _SIGNED):
        if has_fractions and (others <= 1).all():
            alerts.append(
                f"{name} is {found[0]:g} in some trials, and else from 0 to 1. If that marks a "
                f"trial that could not be scored, give `--range {quote(f'{name}=0:1')}`."
            )
        return []
    if column_names.is_share(name) or kind is Kind.COST or has_fractions:
        return found
    if found != [-1]:
        return found if min(map(abs, found)) > _LARGEST_GRADE else []  # Or grades from -2 to 2.
    if (others > 1).any():
        return found
    if (others == 1).all():
        return []  # Losses and wins.
    as_failure, as_score = (f"`--range {quote(f'{name}={low}:1')}`" for low in (0, -1))
    raise InputError(
        f"{name} is -1 in {counted(int((values == -1).sum()), 'trial')}, and else 0 or 1.",
        f"If -1 marks a trial that could not be scored, give {as_failure}. "
        f"Only if it is a real score, give {as_score}.",
    )


def _apart(name: str, kind: Kind, values: pl.Series) -> list[float]:
    least, most = values.min(), values.max()
    if not isinstance(least, float) or not isinstance(most, float):
        return []
    if least < 0:
        negative = values.filter(values < 0).unique().sort(descending=True)
        is_usual = len(negative) <= _MOST_CODES and negative.is_in(_LOW_SENTINELS).all()
        if is_usual and (len(negative) == 1 or most <= 1):
            return negative.to_list()
    if kind is Kind.SCORE and most in _HIGH_SENTINELS:
        return [most] if (values.filter(values != most) <= 100).all() else []
    is_whole_time = all(word in _WHOLE_TIMES or known_unit(word) for word in words(name))
    if least == 0 and is_whole_time and column_names.meaning(name).is_time:
        # No whole trial takes no time, unless the clock is too coarse for the quickest.
        times = values.filter(values > 0)
        step = 1 if (times % 1 == 0).all() else 0.01
        return [0.0] if len(times) and (times >= _MANY_TICKS * step).all() else []
    return []


def with_empty_as_failed(
    trials: pl.DataFrame, sheet: ArmSheet, metrics: Mapping[str, Metric]
) -> pl.DataFrame:
    """`--empty fail`: a trial that ended with no score takes the worst one."""
    main = next(iter(metrics))
    for name, metric in metrics.items():
        is_empty = trials[name].is_null() & (trials[STATUS] == OK)
        if not is_empty.any() or cells.find_column(sheet, name) is None:
            continue
        if metric.range and metric.direction and not metric.is_timing:
            worst = metric.range[metric.direction == "lower"]
            trials = trials.with_columns(pl.when(is_empty).then(worst).otherwise(name).alias(name))
        elif name == main and metric.is_timing:
            raise InputError(
                f"--empty fail needs the worst possible {name}, and a timing has none.",
                "Leave the option out, and give those trials the `status` `error`.",
            )
        elif name == main:
            raise InputError(
                f"--empty fail needs the worst possible {name}, and it has no range.",
                f"Give it with --range {quote(f'{name}=LOW:HIGH')}, or leave the option out.",
            )
    return trials


def advice_on_empty(tables: Sequence[pl.DataFrame], name: str, metric: Metric) -> list[str]:
    empty = sum(
        int((t[name].is_null() & (t[STATUS] == OK)).sum()) for t in tables if t[name].has_nulls()
    )
    if not empty or metric.range is None or metric.is_timing or metric.where:
        return []
    return [f"{name} is empty in {counted(empty, 'trial')}. {ADVICE}"]
