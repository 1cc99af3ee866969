"""Which columns are the metrics, and which of them leads."""

import math
from collections.abc import Mapping, Sequence
from shlex import quote

import polars as pl

from benchledger.core import numbers
from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.text import some_of
from benchledger.reading import column_names
from benchledger.reading.column_names import Kind, meaning, word_set
from benchledger.reading.columns import (
    PLAIN_GAP,
    answers_and_keys,
    describes_the_items,
    holds_numbers,
    meaning_in,
    spelt_alike,
    values_of,
)
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import EVERY, Options
from benchledger.reading.plain.json_document import ROW_FOR_EACH
from benchledger.spec.fields import column_problem
from benchledger.trials import cells
from benchledger.trials.columns import LINE
from benchledger.trials.sheet import Sheet
from benchledger.trials.status import error_columns

_LEADING = (Kind.SCORE, Kind.LABEL, Kind.UNKNOWN, Kind.SPEED, Kind.COST, Kind.SPREAD)
_FAULT_MESSAGES = word_set("error errors err failure")
_SAMPLE = 2000
_MOST_GRADES = 12
_TOP_MARK = 10
_OUT_OF = r"^\s*[\d.]+\s*(?:/|of|out of)\s*\d+\s*$"
_FEWEST_TO_FALL = 5
_GRADE_THEM = "Add a column that grades each answer, such as `correct` or `abs_error`."


def choose_metrics(
    sheets: Sequence[ArmSheet], options: Options, notes: list[str], alerts: list[str]
) -> list[str]:
    """The main metric first: a score, if there is any."""
    if options.metric:
        for name in options.metric:
            require_column(sheets, name, "--metric")
        alerts += _losses_behind(sheets, options.metric)
        return list(dict.fromkeys(options.metric))
    named = {*options.lower_is_better, *options.higher_is_better, *options.margin, *options.range}
    asked = {column_names.folded(name) for name in named - {EVERY}}
    found = _in_every_arm(sheets, options, asked, notes)
    kinds = {name: meaning_in(sheets, name).kind for name in found}
    if not asked and all(k is Kind.UNKNOWN for k in kinds.values()):
        _require_no_lists_of_samples(sheets, found)
    usual = _usual(sheets, kinds, options)
    chosen = [name for name in found if name in usual or column_names.folded(name) in asked]
    if not chosen and len(found) != 1:
        raise _undecided(sheets, found)
    chosen = chosen or found
    scores = [name for name in chosen if kinds[name] is Kind.SCORE]
    is_plain = not any(sheet.metrics for sheet in sheets)
    verdicts = _verdicts(sheets, kinds) if is_plain else []
    chosen.sort(
        key=lambda name: (
            name not in verdicts,
            column_names.is_bare_error(name) and any(meaning(n).is_time for n in kinds),
            _LEADING.index(kinds[name]),
            is_plain and name in scores and column_names.precedence(name, scores),
        )
    )
    others = [name for name in found if name not in chosen]
    if others:
        notes.append(f"Not compared: {some_of(others, 10)}. Choose metrics with --metric.")
    is_weak = all(kinds[n] in (Kind.COST, Kind.SPEED) or column_names.is_overlap(n) for n in chosen)
    if is_weak:
        _require_no_worse_answers(sheets, options, alerts)
        _require_no_unread_score(sheets, chosen, options, alerts)
    if options.require:
        unread = [
            name
            for name in others
            if kinds[name] is Kind.UNKNOWN
            and (_has_values_of_a_score(sheets, name) or (is_weak and _has_grades(sheets, name)))
        ]
        _require_no_unread_loss(sheets, unread)
    return chosen


def require_column(sheets: Sequence[ArmSheet], name: str, flag: str) -> None:
    """In at least one file of each arm."""
    for arm in dict.fromkeys(sheet.arm for sheet in sheets):
        own = [sheet for sheet in sheets if sheet.arm == arm]
        if not any(cells.find_column(sheet, name) for sheet in own):
            known = own[0].metrics if flag == "--metric" else own[0].tags
            headers = known if own[0].metrics else own[0].rows.drop(LINE).columns
            cause = f"has no column {name!r} for {flag}"
            raise InputError(Problem(cause, own[0].origin), suggest(name, headers))


def _in_every_arm(
    sheets: Sequence[ArmSheet], options: Options, asked: set[str], notes: list[str]
) -> list[str]:
    spelled: dict[str, str] = {}
    for sheet in sheets:
        for name in sheet.metrics or _measurements(sheet, options, asked):
            spelled.setdefault(column_names.folded(name), name)
    arms = {sheet.arm for sheet in sheets}
    for key, name in list(spelled.items()):
        is_label = key not in asked and meaning_in(sheets, name).kind is Kind.LABEL
        if is_label and (len(arms) == 1 or describes_the_items(sheets, name)):
            del spelled[key]
    holders = {
        name: {sheet.arm for sheet in sheets if cells.find_column(sheet, name)}
        for name in spelled.values()
    }
    partial = [f"{n} (only in {some_of(sorted(a))})" for n, a in holders.items() if a != arms]
    if partial and len(partial) == len(holders):
        raise InputError(
            f"The arms have no metric in common: {some_of(partial, 10)}.",
            "Give the column one name, and one unit, in every file.",
        )
    if partial:
        notes.append(f"Not compared: {some_of(partial, 10)}.")
    return [name for name, holding in holders.items() if holding == arms]


def _measurements(sheet: ArmSheet, options: Options, asked: set[str]) -> list[str]:
    """A label counts where its name leaves a verdict possible, until its values say otherwise."""
    taken = {*map(column_names.folded, options.tags)}
    errors = error_columns(sheet)

    def may_measure(header: str) -> bool:
        kind, is_asked = meaning_in([sheet], header).kind, column_names.folded(header) in asked
        is_open = _is_bare_verdict(header) and header not in sheet.meanings
        is_other = kind is Kind.SPREAD or (kind is Kind.LABEL and not is_open)
        return is_asked or not (is_other or header in errors)

    return [
        header
        for header in sheet.unused_headers()
        if column_names.folded(header) not in taken
        and column_problem(header) is None
        and may_measure(header)
        and holds_numbers(sheet, header)
    ]


def _is_bare_verdict(header: str) -> bool:
    """`label` is a score where it depends on the arm, and otherwise the answer key."""
    said = column_names.words(header)
    return said[-1] == "label" and not {"predicted", "pred", "output", "model"} & set(said)


def _usual(sheets: Sequence[ArmSheet], kinds: Mapping[str, Kind], options: Options) -> list[str]:
    """A harness marks its side measurements. In a plain table, known names are the metrics."""
    hinted = {name for sheet in sheets for name in sheet.metrics}

    def of(*wanted: Kind) -> list[str]:
        return [name for name, kind in kinds.items() if kind in wanted]

    gains, costs = of(Kind.SCORE, Kind.SPEED), [n for n in of(Kind.COST) if n not in hinted]
    if of(Kind.SCORE):
        is_enough = options.require and not all(map(column_names.is_bare_error, gains))
        return [*_verdicts(sheets, kinds), *gains, *([] if is_enough else costs)]
    # A time beside a score of unknown name must not pass for the main result.
    unknown = [
        name
        for name in of(Kind.UNKNOWN, Kind.LABEL)
        if not column_names.is_count(name)
        and not describes_the_items(sheets, name)
        and (not gains or _has_values_of_a_score(sheets, name))
    ]
    if len(unknown) > 1:
        return []
    return [*unknown, *gains, *([] if gains and options.require else costs)]


def _verdicts(sheets: Sequence[ArmSheet], kinds: Mapping[str, Kind]) -> list[str]:
    """Beside stand-ins alone, a column such as `judge` or `label` is the real score."""
    scores = [name for name, kind in kinds.items() if kind is Kind.SCORE]
    if not scores or not all(map(column_names.is_stand_in, scores)):
        return []
    return [
        name
        for name, kind in kinds.items()
        if kind in (Kind.UNKNOWN, Kind.LABEL)
        and column_names.may_be_verdict(name)
        and not describes_the_items(sheets, name)
    ]


def _has_values_of_a_score(sheets: Sequence[Sheet], name: str) -> bool:
    columns = values_of(sheets, name)
    return all(c.is_between(0, 1).all() for c in columns) and any(c.n_unique() > 1 for c in columns)


def _has_grades(sheets: Sequence[Sheet], name: str) -> bool:
    """Marks out of 5 or 10, which vary within each file as a setting does not."""
    columns = values_of(sheets, name)
    are_marks = (c.is_between(0, _TOP_MARK).all() and c.n_unique() > 1 for c in columns)
    return not column_names.is_count(name) and all(are_marks)


def _require_no_unread_score(
    sheets: Sequence[ArmSheet], chosen: Sequence[str], options: Options, alerts: list[str]
) -> None:
    """Costs or word overlap alone say little where the files hold a verdict as well."""
    for sheet in (sheet for sheet in sheets if not sheet.metrics):
        for header in (*sheet.unused_headers(), *sheet.left_out):
            if header in (*chosen, *options.tags) or not _looks_like_a_score(sheets, sheet, header):
                continue
            cause = f"{header!r} looks like a score, and cannot be compared"
            remedy = (
                "Write it in every file as numbers, or as true and false. To do without it, "
                "name the metrics with --metric."
            )
            if options.require:
                raise InputError(Problem(cause, sheet.origin), remedy)
            alerts.append(f"{Problem(cause, sheet.origin)}. {remedy}")
            return


def _require_no_worse_answers(
    sheets: Sequence[ArmSheet], options: Options, alerts: list[str]
) -> None:
    """Wrong answers can come quicker, and no column need say that they are wrong."""
    for answer, key in answers_and_keys(sheets):
        if loss := _worsening(sheets, answer, key):
            cause = f"No score is compared, and {loss}."
            remedy = f"{_GRADE_THEM} To do without it, name the metrics with --metric."
            if options.require:
                raise InputError(cause, remedy)
            alerts.append(f"{cause} {remedy}")
            return


def _worsening(sheets: Sequence[ArmSheet], answer: str, key: str) -> str | None:
    """In words, if the answers plainly equal their key less often, or lie further from it."""
    agreement, closeness = [], []
    for sheet in sheets:
        given, right = (cells.find_column(sheet, name) for name in (answer, key))
        if given and right:
            is_equal = spelt_alike(sheet, given) == spelt_alike(sheet, right)
            agreement.append(is_equal.fill_null(False))
            ours, theirs = (cells.numbers(sheet, header) for header in (given, right))
            if ours is not None and theirs is not None:
                closeness.append(-(ours - theirs).abs().drop_nulls().drop_nans())
    for what, values in {
        f"the share of trials whose {answer} equals {key}": agreement,
        f"the mean distance of {answer} from {key}": closeness,
    }.items():
        if values and (fall := _fall(values)):
            before, after = (numbers.plain(abs(mean)) for mean in fall)
            return f"{what} went from {before} to {after}"
    return None


def _looks_like_a_score(sheets: Sequence[ArmSheet], sheet: ArmSheet, header: str) -> bool:
    if meaning_in([sheet], header).kind is Kind.SCORE:
        return not column_names.has_word(header, _FAULT_MESSAGES)
    is_named_so = column_names.may_be_verdict(header)
    if header in sheet.left_out:
        return is_named_so
    if not is_named_so and (
        meaning(header).kind is not Kind.UNKNOWN or holds_numbers(sheet, header)
    ):
        return False
    texts = sheet.rows[header].head(_SAMPLE).cast(pl.String)
    if is_named_so and texts.str.contains(r"^\s*\{").any():
        return True  # A judge's whole reply, as JSON.
    if 2 * texts.str.contains(_OUT_OF).sum() > len(texts) and texts.n_unique() > 1:
        return not describes_the_items(sheets, header)
    is_graded = 1 < texts.n_unique() <= min(_MOST_GRADES, len(texts) // 2)
    if not is_graded or describes_the_items(sheets, header):
        return False
    return is_named_so or any(_has_moved(_shares(sheets, header, t)) for t in texts.unique())


def _shares(sheets: Sequence[Sheet], name: str, text: str | None) -> list[pl.Series]:
    columns = (s.rows[c].head(_SAMPLE) for s in sheets if (c := cells.find_column(s, name)))
    return [column.cast(pl.String).eq_missing(text).cast(pl.Float64) for column in columns]


def _has_moved(columns: Sequence[pl.Series]) -> bool:
    """Among values that every file has, unlike the names of two machines' workers."""
    return all(column.sum() for column in columns) and bool(_fall(columns))


def _fall(columns: Sequence[pl.Series]) -> tuple[float, float] | None:
    """The means of the first column and of a later one that plainly lies below it."""
    first, *others = (column.to_numpy() for column in columns)
    for other in (other for other in others if other.size and first.size >= _FEWEST_TO_FALL):
        error = math.sqrt(first.var() / first.size + other.var() / other.size)
        if first.mean() - other.mean() > PLAIN_GAP * error:
            return first.mean(), other.mean()
    return None


def _require_no_unread_loss(sheets: Sequence[ArmSheet], unread: Sequence[str]) -> None:
    """A requirement must not pass over a likely score that plainly fell."""
    for name in unread:
        if fall := _fall(values_of(sheets, name)):
            raise InputError(
                f"{name} looks like a score and went from {numbers.plain(fall[0])} to "
                f"{numbers.plain(fall[1])}, but its name does not say which way is better.",
                f"Give `--higher-is-better {quote(name)}` or `--lower-is-better {quote(name)}`, "
                "or name all that --require covers with --metric.",
            )


def _losses_behind(sheets: Sequence[ArmSheet], chosen: Sequence[str]) -> list[str]:
    """An arm that fails more often can be the quicker and the cheaper for it."""
    if any(meaning_in(sheets, name).kind not in (Kind.COST, Kind.SPEED) for name in chosen):
        return []
    first = sheets[0]
    if first.metrics or len({sheet.arm for sheet in sheets}) < len(sheets):
        return []
    shares = (h for h in first.unused_headers() if column_names.is_share(h))
    falls = (
        (name, _fall(values_of(sheets, name)))
        for name in shares
        if meaning(name).better == "higher" and holds_numbers(first, name)
    )
    return [
        f"{name} is not compared, and fell from {numbers.plain(fall[0])} to "
        f"{numbers.plain(fall[1])}. Add it with `--metric {quote(name)}`."
        for name, fall in falls
        if fall
    ]


def _require_no_lists_of_samples(sheets: Sequence[ArmSheet], found: Sequence[str]) -> None:
    """Beside `timings: [...]`, numbers of unknown name are the settings that they were taken at."""
    sheet = sheets[0]
    lists = [] if sheet.metrics else list(filter(column_names.names_samples, sheet.left_out))
    if lists and not any(_has_values_of_a_score(sheets, name) for name in found):
        cause = f"has its measurements in lists, under {lists[0]!r}, and lists are not read"
        raise InputError(Problem(cause, sheet.origin), ROW_FOR_EACH)


def _undecided(sheets: Sequence[ArmSheet], found: Sequence[str]) -> InputError:
    sheet = sheets[0]
    if found and sheet.metrics:
        # The harness marked all of them as side measurements, and its reader may know why.
        cause = f"has no score, only {some_of(map(repr, found), 20)}"
        otherwise = f"To compare one of those, give `--metric {quote(found[0])}`."
        return InputError(Problem(cause, sheet.origin), " ".join([*sheet.notes, otherwise]))
    if found:
        # Any one of them as an example would be a guess, and guesses get followed.
        cause = f"has no plain score, and {some_of(map(repr, found), 20)} could each be the metric"
        remedy = "Choose with --metric COLUMN, and add --lower-is-better if less is better."
        return InputError(Problem(cause, sheet.origin), remedy)
    if pair := next(answers_and_keys(sheets), None):
        cause = f"has answers in {pair[0]!r} and their key in {pair[1]!r}, but no score"
        remedy = f"{_GRADE_THEM} If it is a score, give `--metric {quote(pair[0])}`."
        return InputError(Problem(cause, sheet.origin), remedy)
    headers = some_of(map(repr, sheet.headers.values()), 20)
    if len(sheet.headers) == 1 and not any(holds_numbers(sheet, h) for h in sheet.headers):
        return InputError(
            Problem(f"is no table of results, only lines of text below {headers}", sheet.origin),
            "If a tool printed it, give the file of samples that the tool can export, such as "
            "k6's `--out json=FILE`, pyperf's `-o FILE` or criterion's `target/criterion`.",
        )
    return InputError(
        Problem(f"has no column of scores, among {headers}", sheet.origin),
        "Name it with --metric COLUMN. Scores are numbers, true and false, or pass and fail.",
    )
