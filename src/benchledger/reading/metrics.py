"""Chooses the columns that are compared, and stops where the choice would be a guess."""

from collections.abc import Iterable, Mapping, Sequence

from benchledger.core import numbers
from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.notices import Some, note, some
from benchledger.core.text import some_of
from benchledger.reading import choices, names
from benchledger.reading.columns import (
    NUMERIC,
    OF_THE_TRIAL,
    Column,
    Kind,
    describe,
    holds_numbers,
    meaning_in,
    values_of,
)
from benchledger.reading.failures import EXIT_CODES
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.mapping import score_of
from benchledger.reading.names import Meaning, Measure
from benchledger.reading.options import EVERY, Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.fields import column_problem
from benchledger.spec.formula import parse_formula
from benchledger.spec.metric import Metric
from benchledger.trials import cells, spellings
from benchledger.trials.columns import LINE, STATUS
from benchledger.trials.status import error_columns

_MOST_UNKNOWN = 6


@note
def not_compared(columns: Some) -> str:
    return f"Not compared: {columns}. Choose metrics with --metric."


@note
def not_in_every_arm(columns: Some) -> str:
    return f"Not compared, because some arms lack them: {columns}."


@note
def score_not_compared(column: str, first: float, later: float) -> str:
    return (
        f"{column} is not compared, and fell from {numbers.plain(first)} to "
        f"{numbers.plain(later)}. Add it with --metric."
    )


def require_no_longer_list(sheets: Sequence[ArmSheet], options: Options) -> None:
    """Stop if the trials may be in a nested list, unless the rows have a verdict of their own."""
    if options.metric or options.pass_ or options.directed - {EVERY}:
        return
    for sheet in sheets:
        scored, others = choices.of_nested_rows(sheet, options)
        if not (scored or others):
            continue
        own = [h for h in sheet.headers if h not in sheet.inherited and holds_numbers(sheet, h)]
        scores = [h for h in own if meaning_in([sheet], h).measure is Measure.SCORE]
        has_verdict = any(v.is_in([0.0, 1.0]).all() for h in scores for v in values_of([sheet], h))
        if has_verdict or (scores and not scored):
            continue
        columns = describe([sheet], (h for h in sheet.unused_headers() if not names.is_id(h)))
        likely, possible = choices.of_scores([sheet], columns, options)
        ranked = _ranked([sheet], [c for c in columns if c.name in own])
        here = [*likely, *_of_metrics(c.name for c in ranked)]
        is_graded = bool(likely or scores) or any(c.kind is Kind.FLAG for c in columns)
        offered = [*scored, *(here + others if is_graded else others + here), *possible]
        path = max(sheet.nested, key=lambda each: sheet.nested[each].per_row)
        cause = f"has more entries in the unread list {path} than it has rows"
        raise UndeclaredError(Problem(cause, sheet.origin), offered, sheet, code="nested-rows")


def choose_metrics(
    sheets: Sequence[ArmSheet], options: Options, notes: list[str], *, for_ledger: bool
) -> list[str]:
    """The columns to compare, the main one first."""
    if options.metric:
        return _named_metrics(sheets, options, notes)
    found, partial = _in_every_arm(sheets, options)
    meanings = {name: meaning_in(sheets, name) for name in found}
    said = {*options.directed, *options.margin, *options.range, *map(score_of, options.pass_)}
    asked = [name for name in found if names.folded(name) in set(map(names.folded, said - {EVERY}))]
    if any(sheet.metrics for sheet in sheets):
        chosen = _of_a_harness(sheets, meanings, asked, options, for_ledger=for_ledger)
        compared = found
    else:
        chosen, compared = _of_a_table(sheets, meanings, asked, partial, options, for_ledger)
    if rest := [name for name in compared if name not in chosen]:
        notes.append(not_compared(some(rest, 10)))
    if partial:
        notes.append(not_in_every_arm(some(partial, 10)))
    return chosen


def label_columns(options: Options, declared: Mapping[str, Metric]) -> set[str]:
    """The columns that formulas read as classes."""
    texts = (*options.formulas.values(), *(metric.formula for metric in declared.values()))
    return {column for text in texts if text for column in parse_formula(text).labels}


def _named_metrics(sheets: Sequence[ArmSheet], options: Options, notes: list[str]) -> list[str]:
    chosen, labels = options.metric_names, label_columns(options, {})
    for name in (column for own in options.columns({}).values() for column in own):
        require_column(sheets, name, "--metric")
        holders = [
            (s, h) for s in sheets if (h := cells.find_column(s, name)) and s.rows[h].count()
        ]
        if holders and name not in labels and not any(holds_numbers(*each) for each in holders):
            [column] = describe(sheets, [name])
            if column.kind is not Kind.TEXT and column.values:
                cause = f"{name!r} holds words, and nothing says which of them is a success"
                offered = choices.of_labels(sheets, column, options)
                sheet = holders[0][0]
                raise UndeclaredError(
                    Problem(cause, sheet.origin), offered, sheet, code="word-labels"
                )
    # An arm that fails more often can be quicker and cheaper for it.
    if not sheets[0].metrics and all(
        meaning_in(sheets, n).measure > Measure.UNKNOWN for n in chosen
    ):
        for name in (h for h in sheets[0].unused_headers() if names.meaning(h).is_share):
            means = [float(v.to_numpy().mean()) for v in values_of(sheets, name) if len(v)]
            if means and min(means) < means[0]:
                notes.insert(0, score_not_compared(name, means[0], min(means)))
    return chosen


def require_column(sheets: Sequence[ArmSheet], name: str, flag: str) -> None:
    """Require the column in at least one file of each arm."""
    for arm in dict.fromkeys(sheet.arm for sheet in sheets):
        own = [sheet for sheet in sheets if sheet.arm == arm]
        if not any(cells.find_column(sheet, name) for sheet in own):
            known = own[0].metrics if flag == "--metric" else own[0].tags
            headers = known if own[0].metrics else own[0].rows.drop(LINE).columns
            problem = Problem(f"has no column {name!r} for {flag}", own[0].origin)
            raise InputError(problem, suggest(name, headers), code="no-such-column", column=name)


def _in_every_arm(sheets: Sequence[ArmSheet], options: Options) -> tuple[list[str], list[str]]:
    """The columns with no other use that every arm has, and the metrics that only some have."""
    taken = set(map(names.folded, (*options.tags, *OF_THE_TRIAL))) - {STATUS}
    spelled: dict[str, str] = {}
    for sheet in sheets:
        errors = error_columns(sheet)
        for name in sheet.metrics or sheet.unused_headers():
            is_free = name not in errors or name in options.directed
            is_usable = column_problem(name) is None or names.folded(name) == STATUS
            if name in sheet.metrics or (is_free and is_usable and names.folded(name) not in taken):
                spelled.setdefault(names.folded(name), name)
    arms = {sheet.arm for sheet in sheets}
    found, partial = [], []
    for name in spelled.values():
        if {sheet.arm for sheet in sheets if cells.find_column(sheet, name)} == arms:
            found.append(name)
        elif meaning_in(sheets, name).measure is not Measure.UNKNOWN:
            partial.append(name)
    return found, partial


def _of_a_harness(
    sheets: Sequence[ArmSheet],
    meanings: Mapping[str, Meaning],
    asked: Sequence[str],
    options: Options,
    *,
    for_ledger: bool,
) -> list[str]:
    """A reader has marked its scores, and the side measurements that are compared on request."""
    scores = [name for name, found in meanings.items() if found.measure is Measure.SCORE]
    chosen = list(dict.fromkeys([*scores, *asked]))
    if not chosen and len(meanings) == 1:
        return list(meanings)
    if not chosen:
        sheet = next(sheet for sheet in sheets if sheet.metrics)
        cause = f"has no score that every arm has, only {some_of(map(repr, sheet.metrics), 20)}"
        problem, why = Problem(cause, sheet.origin), " ".join(sheet.notes)
        raise UndeclaredError(problem, _of_metrics(meanings), None, why, code="no-score")
    if for_ledger and EVERY not in options.directed:
        return [chosen[0], *(n for n in chosen[1:] if meanings[n].better or n in asked)]
    return chosen


def _of_a_table(
    sheets: Sequence[ArmSheet],
    meanings: Mapping[str, Meaning],
    asked: Sequence[str],
    partial: Sequence[str],
    options: Options,
    for_ledger: bool,
) -> tuple[list[str], list[str]]:
    """The columns to compare, and all those that could have been."""
    certain = [
        n for n, found in meanings.items() if found.better and _holds_trials_scores(sheets, n)
    ]
    certain.sort(key=lambda n: (meanings[n].measure, n not in asked, meanings[n].is_overlap))
    scores, speeds, costs = (
        [name for name in certain if meanings[name].measure is measure]
        for measure in (Measure.SCORE, Measure.SPEED, Measure.COST)
    )
    columns = describe(sheets, (n for n in meanings if n not in (*certain, *asked)))
    unknown = [column for column in _ranked(sheets, columns) if _may_be_an_outcome(sheets, column)]
    if not scores and len(unknown) == 1 and EVERY in options.directed:
        asked, unknown = [*asked, unknown[0].name], []
    is_deciding = for_ledger or options.require is not None
    # Word overlap must not decide alone where another column may be the verdict on the answer.
    is_weak = is_deciding and all(meanings[name].is_overlap for name in scores)
    if not asked and (not scores or (is_weak and any(c.kind is not Kind.NUMBER for c in unknown))):
        _require_a_plain_choice(sheets, columns, certain, partial, options, is_deciding)
    if not asked and list(map(names.folded, scores)) == ["score"]:
        _require_no_classifier(sheets, [*columns, *describe(sheets, scores)], scores[0])
    leading = [*scores, *asked]
    if options.require and (leading or speeds):
        costs = []
    # A bad cell in a column that nobody asked for must not stop the comparison.
    shown = [c for c in unknown if not (for_ledger or _has_bad_cells(sheets, c.name))]
    shares = [column for column in shown if column.kind in (Kind.FLAG, Kind.SHARE)]
    if len({sheet.arm for sheet in sheets}) == 1 and (leading or shares):
        shown = shares  # With one arm, nothing tells the other numbers from tags and settings.
    shown = shown[:_MOST_UNKNOWN] if shown or certain or asked else unknown[:1]
    # A time must not pass for the main result beside what may be a score.
    leading = leading or [column.name for column in shown if column.kind is not Kind.NUMBER]
    chosen = dict.fromkeys([*leading, *speeds, *costs, *(column.name for column in shown)])
    return list(chosen), [*certain, *(column.name for column in unknown)]


def _require_no_classifier(
    sheets: Sequence[ArmSheet], columns: Sequence[Column], score: str
) -> None:
    if offered := choices.of_a_classifier(
        [c for c in columns if c.kind is Kind.FLAG or c.name == score]
    ):
        cause = f"has true classes beside {score!r}, which may be a classifier's and grade nothing"
        problem, offered = Problem(cause, sheets[0].origin), [*offered, *_of_metrics([score])]
        raise UndeclaredError(problem, offered, sheets[0], code="no-score")


def _holds_trials_scores(sheets: Sequence[ArmSheet], name: str) -> bool:
    """Whether a column with a certain name has numbers that belong to single trials."""
    holders = [(s, h) for s in sheets if (h := cells.find_column(s, name))]
    if names.folded(name) == STATUS or any(header in s.inherited for s, header in holders):
        return False
    meaning = meaning_in(sheets, name)
    if meaning.is_time and not meaning.unit and describe(sheets, [name])[0].kind is Kind.TIMESTAMP:
        return False
    return any(holds_numbers(*holder) for holder in holders)


def _has_bad_cells(sheets: Sequence[ArmSheet], name: str) -> bool:
    columns = (cells.numbers(s, h) for s in sheets if (h := cells.find_column(s, name)))
    return any(values is not None and values.is_nan().any() for values in columns)


def _may_be_an_outcome(sheets: Sequence[ArmSheet], column: Column) -> bool:
    """Settings, ids, answer keys and the sizes of inputs are numbers too, but measure nothing."""
    name = column.name
    is_own = not any(name in sheet.inherited for sheet in sheets) and names.folded(name) != STATUS
    is_design = names.is_id(name) or names.is_repeat(name) or column.differs_by_arm is False
    is_own &= any(2 * s.rows[name].count() >= s.rows.height for s in sheets if name in s.rows)
    is_exit_code = names.folded(name) in EXIT_CODES
    return column.kind in NUMERIC and is_own and not (is_design or is_exit_code)


def _ranked(sheets: Sequence[ArmSheet], columns: Sequence[Column]) -> list[Column]:
    """The columns of numbers, with those that look most like a score first."""

    def place(column: Column) -> tuple[bool, ...]:
        is_score = meaning_in(sheets, column.name).measure is Measure.SCORE
        is_named_so = any(
            names.meaning(w).measure is Measure.SCORE for w in names.words(column.name)
        )
        return (
            not is_score,
            not _may_be_an_outcome(sheets, column),
            not is_named_so,
            column.kind is not Kind.FLAG,
            column.kind is not Kind.SHARE,
            column.kind is not Kind.GRADE,
        )

    return sorted((c for c in columns if c.kind in (*NUMERIC, Kind.COUNTER)), key=place)


def _of_metrics(columns: Iterable[str]) -> list[Choice]:
    return [Choice(f"If {name} is what to compare", {"metric": [name]}) for name in columns]


def _require_a_plain_choice(
    sheets: Sequence[ArmSheet],
    columns: Sequence[Column],
    certain: Sequence[str],
    partial: Sequence[str],
    options: Options,
    is_deciding: bool,
) -> None:
    """With no certain score, go on only where the numbers are all that the table offers."""
    sheet = sheets[0]
    free = [c for c in columns if not names.is_id(c.name) and not names.is_repeat(c.name)]
    numeric = _ranked(sheets, [c for c in free if names.folded(c.name) != STATUS])
    unknown = [c for c in numeric if _may_be_an_outcome(sheets, c)]
    grades = [c for c in unknown if c.kind is not Kind.NUMBER]
    words = [c for c in free if not _is_plain_status(c)]
    likely, possible = choices.of_scores(sheets, words, options)
    texts = [
        c for c in words if c.kind in (Kind.LABEL, Kind.TEXT) and c.differs_by_arm is not False
    ]
    outcomes = [c for c in texts if c.differs_by_arm]
    renamed = [name for name in partial if meaning_in(sheets, name).measure is Measure.SCORE]
    constants = [c for c in free if c.kind is Kind.CONSTANT and values_of(sheets, c.name)]
    all_true = [c.name for c in constants if c.values == ("true",) and not grades]
    if renamed:
        cause = f"has no score that every arm has: only some have {some_of(map(repr, renamed))}"
    elif (
        likely
        or all_true
        or any(c.kind is Kind.LABEL for c in outcomes)
        or not (unknown or certain)
    ):
        cause = "has no column that is plainly a score"
    elif is_deciding and (unknown or outcomes):
        what = "--require" if options.require else "an import"
        cause = f"has no column that is certainly the score, and {what} does not guess"
    elif texts and not (grades or certain):
        cause = f"has no plain score, and {unknown[0].name!r} may be only a side measurement"
    else:
        return
    in_columns = choices.of_arms_in_columns(sheet, [c.name for c in unknown], options)
    offered = [
        *choices.under_one_name(sheet, renamed, options),
        *likely,
        *(in_columns if len(sheets) == 1 else ()),
        *_of_metrics([*(c.name for c in grades), *all_true][:3]),
        *possible,
        *_of_metrics([*(c.name for c in unknown if c not in grades), *certain]),
    ]
    last_resort = _of_metrics(c.name for c in (*numeric, *constants))
    remedy = "Scores are numbers, true and false, or pass and fail."
    if len(sheet.headers) == 1 and not (numeric or constants):
        cause = "is no table of results, only lines of text"
        remedy = (
            "If a tool printed it, give the file of samples that the tool can export, such as "
            "k6's `--out json=FILE`, pyperf's `-o FILE` or criterion's `target/criterion`."
        )
    raise UndeclaredError(
        Problem(cause, sheet.origin),
        offered or last_resort,
        sheet,
        "" if offered else remedy,
        code="no-score",
    )


def _is_plain_status(column: Column) -> bool:
    """Whether it is a `status` that only says which trials finished."""
    known = {*spellings.FINISHED, *spellings.ERRORED, *spellings.SKIPPED}
    return names.folded(column.name) == STATUS and all(
        " ".join(names.words(value)) in known for value in column.values
    )
