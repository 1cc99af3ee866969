"""Proposes declarations for a table whose meaning is open, from the shape of its values.

A proposal decides nothing: it is printed as a command for the user to choose.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations

import polars as pl

from benchledger.reading import names
from benchledger.reading.columns import (
    NUMERIC,
    Column,
    Kind,
    describe,
    holds_numbers,
    sampled,
    spelt_alike,
    values_of,
)
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.mapping import as_labels
from benchledger.reading.names import Measure
from benchledger.reading.options import Options
from benchledger.reading.stops import EVERY_ROW, Choice
from benchledger.trials import cells, spellings
from benchledger.trials.columns import STATUS
from benchledger.trials.table import REPEAT_COLUMNS

_PASSING = {*spellings.TRUE, "right", "good", "ok"} - {"y"}
_VERDICT = rf"(?i)^\W*(?:{'|'.join((*spellings.PASSED, *spellings.FAILED))})\W+\w"
_PASS = "(?i)^[^a-z]*(pass|correct|resolved|solved)"
_OUT_OF = r"^\s*[\d.]+\s*/\s*\d+\s*$"
_KEY_WORDS = ("gold", "true", "truth", "ground", "expected", "label", "target", "reference")
_MOST_LABELS_OFFERED = 3
_MOST_COLUMNS_PAIRED = 25
_LEAST_AGREEMENT = 0.2
_LEAST_BALANCE = 2 / 3


def select(options: Options, columns: str, rest: str = "") -> str:
    """A query over the file, or over the result of the query that was already given."""
    given = options.query or EVERY_ROW
    source = "file" if given == EVERY_ROW else f"({given.strip().rstrip(';')})"
    return f"SELECT {columns} FROM {source} {rest}".strip()


def column(sheet: ArmSheet, header: str) -> str:
    """A column as SQL names it, in quotes only where it needs them."""
    from benchledger.shell.sql import quoted

    spelt = sheet.headers.get(cells.find_column(sheet, header) or header, header)
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", spelt, re.ASCII) and spelt.lower() not in _keywords()
    return spelt if is_plain else quoted(spelt)


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


@cache
def _keywords() -> frozenset[str]:
    from benchledger.shell.sql import connect

    with connect() as database:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"
        return frozenset(word for (word,) in database.execute(query).fetchall())


def without_empty(sheet: ArmSheet, header: str, options: Options) -> Choice:
    query = select(options, "*", f"WHERE {column(sheet, header)} IS NOT NULL")
    return Choice(f"If the rows with no {header} are not trials", {"query": query})


def of_items(sheet: ArmSheet, options: Options, *, has_arms: bool) -> list[Choice]:
    """A crossed design, columns that could name the items, and the two ways to do without one."""
    headers = (
        h for h in sheet.unused_headers() if not (names.is_repeat(h) or names.meaning(h).better)
    )
    columns = [c for c in describe([sheet], headers) if not sheet.rows[c.name].has_nulls()]
    is_scored = any(names.meaning(h).measure is Measure.SCORE for h in sheet.headers)
    numbered = select(options, "row_number() OVER () AS item, *")
    by_row = Choice("If each row is an item, in the same order in every file", {"query": numbered})
    samples = Choice("If the rows are samples of one fixed workload", {"unit": "trial"})
    found = [c.name for c in columns if c.kind in (Kind.TEXT, Kind.COUNTER)]
    is_timed = not is_scored and any(names.meaning(h).is_time for h in sheet.headers)
    return [
        *_crossed_design(sheet, columns, has_arms=has_arms, is_timed=is_timed),
        *(Choice(f"If {name} names the items", {"item": [name]}) for name in found[:2]),
        *([samples, by_row] if is_timed else [by_row, samples]),
    ]


def _crossed_design(
    sheet: ArmSheet, columns: Sequence[Column], *, has_arms: bool, is_timed: bool
) -> Iterator[Choice]:
    """Columns whose values all occur about equally often were set, and not measured."""
    factors: list[Column] = []
    for each in sorted(columns, key=lambda c: -sheet.rows[c.name].n_unique()):
        counts = sheet.rows[each.name].unique_counts().to_list()
        is_even = len(counts) > 1 and 1 < min(counts) >= max(counts) * _LEAST_BALANCE
        taken = [factor.name for factor in factors]
        is_new = not taken or sheet.rows.n_unique([*taken, each.name]) > sheet.rows.n_unique(taken)
        if is_even and is_new and each.kind not in (Kind.FLAG, Kind.TIMESTAMP):
            factors.append(each)
    key = [factor.name for factor in factors]
    is_sampled = is_timed and key and sheet.rows.n_unique(key) < sheet.rows.height
    unit = {"unit": "trial"} if is_sampled else {}
    for arm in [] if has_arms else [f.name for f in reversed(factors) if f.kind is Kind.LABEL][:2]:
        if (rest := [name for name in key if name != arm]) or unit:
            yield Choice(f"If each {arm} is an arm", {"arm": arm, "item": rest, **unit})
    if key:
        yield Choice(f"If an item is named by {' and '.join(key)}", {"item": key, **unit})


def of_nested_rows(sheet: ArmSheet, options: Options) -> tuple[list[Choice], list[Choice]]:
    """The lists that are longer than the table: those with a certain score, and the others."""
    scored: list[Choice] = []
    others: list[Choice] = []
    for path, found in sheet.nested.items():
        if found.per_row > 1 and found.has_verdicts and path.count("[]") <= 2:
            last = select(
                options, f"*, {path.removesuffix('[]').rpartition('[].')[2]}[-1] AS passed"
            )
            scored.append(Choice(f"If the last entry of {path} is the verdict", {"query": last}))
        if found.per_row > 1 and not options.query:
            has_score = any(names.meaning(f).measure is Measure.SCORE for f in found.fields)
            declared = {"rows": path, "item": ()}
            (scored if has_score else others).append(
                Choice(f"If the trials are in {path}", declared)
            )
    return scored, others


def of_scores(
    sheets: Sequence[ArmSheet], columns: Sequence[Column], options: Options
) -> tuple[list[Choice], list[Choice]]:
    """Ways to make a score of columns that are not numbers: the likely ones, and the possible."""
    likely = [*_verdicts_in_text(sheets[0], columns, options)]
    possible: list[Choice] = []
    for each in columns:
        if each.kind is Kind.LABEL and each.differs_by_arm is not False:
            is_score = names.meaning(each.name).measure is Measure.SCORE
            is_likely = is_score or any(map(_sounds_like_a_pass, each.values))
            (likely if is_likely else possible).extend(of_labels(sheets, each, options))
    likely += [*_answers_and_keys(sheets, columns, options), *of_a_classifier(columns)]
    return likely, possible


def of_a_classifier(columns: Sequence[Column]) -> list[Choice]:
    """Scores beside the true classes, such as `y_score` and `y_true`. Their mean says nothing."""
    return [
        Choice(
            f"If {score.name} is a classifier's score for the class in {key.name}",
            {"metric": [f"auc({argument(score.name)}, {argument(key.name)})"]},
        )
        for key, score in permutations(columns, 2)
        if key.kind is Kind.FLAG and not key.differs_by_arm and _is_named_a_key(key)
        if score.kind is Kind.SHARE and score.differs_by_arm is not False
    ][:1]


def argument(name: str) -> str:
    """A column as a formula names it."""
    return name if name.isidentifier() else f'"{name}"'


def of_corpus_rate(sheets: Sequence[ArmSheet], metric: str, options: Options) -> list[Choice]:
    """An error rate is usually reported as all the edits over the length of all the references."""
    sheet, rate = sheets[0], names.folded(metric)
    references = [h for h in sheet.unused_headers() if names.words(h)[0] in ("ref", *_KEY_WORDS)]
    texts = [h for h in references if not holds_numbers(sheet, h)]
    if rate not in ("wer", "cer") or not texts or options.formulas:
        return []
    reference = column(sheet, texts[0])
    length = f"len({reference})" if rate == "cer" else f"len(split(trim({reference}), ' '))"
    query = select(options, f"*, {length} AS length, {column(sheet, metric)} * length AS edits")
    declared = {"query": query, "metric": [f"corpus_{rate}=ratio(edits, length)"]}
    declared["lower_is_better"] = [f"corpus_{rate}"]
    return [Choice(f"This is the mean of the items' {metric}. For the whole corpus's", declared)]


def of_two_sides(sheets: Sequence[ArmSheet], metric: str, options: Options) -> list[Choice]:
    """Values that run from 1 to 2 may number the winner of a pair, and not measure anything."""
    found = values_of(sheets, metric)
    if not found or options.metric or names.meaning(metric) != names.Meaning():
        return []
    values = pl.concat(found)
    if not (values.is_between(1, 2).all() and {1, 2} <= set(values.round(2))):
        return []
    spelt = column(sheets[0], metric)
    query = select(options, f"* REPLACE ({spelt} - 1 AS {spelt})")
    condition = f"If {metric} says whether side 1 or side 2 won, for side 2's share of wins"
    return [Choice(condition, {"query": query, "metric": [metric]})]


def of_labels(sheets: Sequence[ArmSheet], labels: Column, options: Options) -> list[Choice]:
    """`--pass` for the commonest labels, or a division for marks such as `4/5`."""
    name = labels.name
    if all(re.match(_OUT_OF, value) for value in labels.values):
        got, most = (f"split_part({column(sheets[0], name)}, '/', {n})::DOUBLE" for n in (1, 2))
        query = select(options, f"* REPLACE ({got} / {most} AS {column(sheets[0], name)})")
        return [Choice(f"If {name} is a mark out of a total", {"query": query, "metric": [name]})]
    possible = [label for label in labels.values if label.lower() not in spellings.FAILED]
    offered = list(filter(_sounds_like_a_pass, possible)) or possible
    return [
        Choice(f"If {label!r} in {name} is a success", {"pass_": {**options.pass_, name: [label]}})
        for label in offered[:_MOST_LABELS_OFFERED]
    ]


def of_statuses(sheets: Sequence[ArmSheet], options: Options) -> list[Choice]:
    """Readings of a `status` column whose words are not the usual ones."""
    [status] = describe(sheets, [STATUS])
    name = column(sheets[0], STATUS)
    finished = ", ".join(map(text, (v for v in status.values if v.lower() in spellings.FINISHED)))
    broke = f"* REPLACE (if({name} IN ({finished}), 'ok', 'error') AS {name})"
    ignored = Choice(
        "If it says nothing of broken trials", {"query": select(options, f"* EXCLUDE ({name})")}
    )
    errors = Choice(f"If all but {finished} are broken trials", {"query": select(options, broke)})
    passes = [] if options.metric else of_labels(sheets, status, options)[:2]
    others = [ignored, *([errors] if finished else [])]
    is_scored = any(names.meaning(h).measure is Measure.SCORE for h in sheets[0].headers)
    has_failures = any(value.lower() in spellings.FAILED for value in status.values)
    return [*passes, *others] if has_failures and not is_scored else [*others, *passes]


def of_repeated_numbers(sheet: ArmSheet, options: Options) -> list[Choice]:
    """An item has two rows with one repeat number, as when a run was started again."""
    numbers = [column(sheet, h) for h in sheet.headers if cells.fold(h) in REPEAT_COLUMNS]
    every = select(options, f"* EXCLUDE ({', '.join(numbers)})")
    return [Choice("If every row is a trial of its own", {"query": every})]


def _sounds_like_a_pass(label: str) -> bool:
    return names.words(label)[0] in _PASSING and len(names.words(label)) <= 2


def _verdicts_in_text(
    sheet: ArmSheet, columns: Sequence[Column], options: Options
) -> Iterator[Choice]:
    """Text such as `[PASS] the answer`, in one column or in one for each arm."""
    found = [
        each.name
        for each in columns
        if each.kind in (Kind.LABEL, Kind.TEXT, Kind.CONSTANT)
        and sum(bool(re.match(_VERDICT, value)) for value in each.values) > len(each.values) / 2
    ]
    if len(found) > 1 and sheet.key:
        test = f"{_key(sheet)}, arm, regexp_matches(verdict, {text(_PASS)}) AS passed"
        listed = ", ".join(column(sheet, name) for name in found)
        query = select(options, test, f"UNPIVOT (verdict FOR arm IN ({listed}))")
        yield Choice("If each column of verdicts is an arm", {"query": query})
    for name in found:
        query = select(
            options, f"*, regexp_matches({column(sheet, name)}, {text(_PASS)}) AS passed"
        )
        yield Choice(f"If {name} begins with the verdict", {"query": query})


def under_one_name(sheet: ArmSheet, scores: Sequence[str], options: Options) -> list[Choice]:
    if len(scores) < 2 or not sheet.key:
        return []
    either = f"COLUMNS(lambda name: name IN ({', '.join(map(text, scores))}))"
    query = select(options, f"{_key(sheet)}, {either} AS score")
    return [Choice("If they are one score under different names", {"query": query})]


def _key(sheet: ArmSheet) -> str:
    return ", ".join(column(sheet, header) for header in sheet.key)


def _answers_and_keys(
    sheets: Sequence[ArmSheet], columns: Sequence[Column], options: Options
) -> Iterator[Choice]:
    """A column that often, but not always, equals another that is the same in every arm."""
    kinds = (*NUMERIC, Kind.LABEL, Kind.TEXT)
    varied = [c for c in columns if c.kind in kinds and not names.meaning(c.name).better]
    varied = varied[:_MOST_COLUMNS_PAIRED]
    samples = sampled(sheets)
    labels = {
        each.name: as_labels(pl.concat(spelt_alike(sheet, each.name) for sheet in samples))
        for each in varied
        if all(each.name in sheet.rows.columns for sheet in samples)
    }
    found: dict[frozenset[str], tuple[float, str, str]] = {}
    for answer, key in permutations((c for c in varied if c.name in labels), 2):
        if answer.differs_by_arm is False or key.differs_by_arm:
            continue
        # Two flags or two grades often agree, without one being the other's key.
        if key.differs_by_arm is None and key.kind in NUMERIC and not _is_named_a_key(key):
            continue
        given, right = labels[answer.name], labels[key.name]
        if _LEAST_AGREEMENT <= (share := int((given == right).sum()) / len(given)) < 1:
            found.setdefault(frozenset((answer.name, key.name)), (-share, answer.name, key.name))
    for _, given_in, right_in in sorted(found.values())[:2]:
        ours, theirs = (column(sheets[0], name) for name in (given_in, right_in))
        is_text = any(c.kind not in NUMERIC for c in varied if c.name in (given_in, right_in))
        if is_text:
            ours, theirs = (f"lower(trim({each}::TEXT))" for each in (ours, theirs))
        query = select(options, f"*, coalesce({ours} = {theirs}, false) AS correct")
        yield Choice(
            f"If a trial is right where {given_in} equals {right_in}",
            {"query": query, "metric": ["correct"]},
        )


def _is_named_a_key(key: Column) -> bool:
    return names.has_word(key.name, _KEY_WORDS)


def of_arms_in_columns(sheet: ArmSheet, headers: Sequence[str], options: Options) -> list[Choice]:
    """Columns such as `old.correct` and `new.correct`, `correct_old`, or `bfs_ms` and `dfs_ms`."""
    by_arm: dict[str, dict[str, str]] = defaultdict(dict)
    for header in headers:
        if split := _arm_and_metric(header):
            by_arm[split[0]][split[1]] = header
    metrics = [metric for own in by_arm.values() for metric in own]
    metrics.sort(key=lambda metric: names.meaning(metric).measure)
    shared = [metric for metric in metrics if metrics.count(metric) > 1]
    main = min(shared, key=lambda m: (not names.meaning(m).better, -metrics.count(m)), default="")
    arms = {arm: own for arm, own in by_arm.items() if main in own}
    if len(arms) < 2 or not sheet.key:
        return []
    shared = [m for m in dict.fromkeys(metrics) if all(m in own for own in arms.values())]
    common = set.intersection(*(set(arm.split(".")) for arm in arms))
    listed = ", ".join(
        f"({', '.join(column(sheet, own[metric]) for metric in shared)}) AS "
        + text(".".join(part for part in arm.split(".") if part not in common) or arm)
        for arm, own in arms.items()
    )
    values = ", ".join(shared)
    unpivot = f"UNPIVOT INCLUDE NULLS (({values}) FOR arm IN ({listed}))"
    query = select(options, f"{_key(sheet)}, arm, {values}", unpivot)
    declared = {"query": query, "metric": () if names.meaning(main).better else [main]}
    return [Choice(f"If each column of {main} is an arm", declared)]


def of_other_readings(
    sheets: Sequence[ArmSheet], metrics: Sequence[str], options: Options
) -> list[Choice]:
    """What else a plain table that was read without a stop may mean."""
    sheet, main = sheets[0], metrics[0]
    if sheet.metrics:
        return []
    found = [*of_corpus_rate(sheets, main, options), *of_two_sides(sheets, main, options)]
    if len(sheets) > 1:
        return found
    # Only a few columns of unknown meaning are compared, but no arm may be left out.
    splits = {h: split[1] for h in sheet.unused_headers() if (split := _arm_and_metric(h))}
    compared = {splits[h] for h in metrics if h in splits and names.meaning(splits[h]).better}
    measured = [h for h, metric in splits.items() if metric in compared and holds_numbers(sheet, h)]
    return [*of_arms_in_columns(sheet, measured, options), *found]


def _arm_and_metric(header: str) -> tuple[str, str] | None:
    """Split a header that begins or ends with a certain name, or else at its last word."""
    cuts = [found.start() for found in re.finditer(r"[._ -]", header)]
    ends = ((header[:at], header[at + 1 :]) for at in cuts)
    starts = ((header[at + 1 :], header[:at]) for at in reversed(cuts))
    if "." not in header and names.meaning(header).better:
        return None
    for arm, metric in (*ends, *starts):
        if arm and "." not in metric and names.meaning(metric).better:
            return arm, names.folded(metric)
    return (header[: cuts[-1]], names.folded(header[cuts[-1] + 1 :])) if cuts else None
