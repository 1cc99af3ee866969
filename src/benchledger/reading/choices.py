"""Proposes ways to read a table whose meaning is not certain.

A proposal decides nothing: it is printed as a command for the user to choose.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

import polars as pl

from benchledger.reading import names, wide
from benchledger.reading.columns import (
    NUMERIC,
    Column,
    Kind,
    describe,
    sampled,
    values_of,
)
from benchledger.reading.mapping import as_labels
from benchledger.reading.names import has_score, meaning
from benchledger.reading.sheets import ArmSheet, Context, Sheets
from benchledger.reading.stops import Choice, by_query, literal
from benchledger.trials import cells, spellings
from benchledger.trials.columns import ITEM, STATUS

_PASSING = {*spellings.TRUE, "right", "good", "ok"} - {"y"}
_VERDICT = rf"(?i)^\W*(?:{'|'.join((*spellings.PASSED, *spellings.FAILED))})\W+\w"
_PASS = f"(?i)^[^a-z]*({'|'.join(spellings.PASSED)})"
_BY_ROW = "row_number() OVER () AS item, *"
_LONGEST_KEY = 4
_MOST_VALUES = 12
"""The most values that a column has, if it is proposed as the arms or as a category."""
_MOST_METRICS = 12
_MOST_PAIRED = 25
_LEAST_AGREEMENT = 0.2
_LEAST_BALANCE = 2 / 3


def by_replacing(condition: str, sheet: ArmSheet, name: str, sql: str, **options: object) -> Choice:
    """Propose a query that replaces one column with the value of an expression."""
    return by_query(condition, f"* REPLACE ({sql} AS {sheet.sql(name)})", "", **options)


def formula(function: str, columns: Iterable[str]) -> str:
    arguments = (name if name.isidentifier() else f'"{name}"' for name in columns)
    return f"{function}({', '.join(arguments)})"


def without_empty(sheet: ArmSheet, header: str) -> Choice:
    condition = f"If the rows with no {header} are not trials"
    return by_query(condition, "*", f"WHERE {sheet.sql(header)} IS NOT NULL")


def of_metrics(columns: Iterable[str]) -> list[Choice]:
    return [Choice(f"If {name} is what to compare", {"metric": [name]}) for name in columns]


def of_all(columns: Sequence[str]) -> list[Choice]:
    every = Choice("If all its numbers are to be compared", {"metric": columns[:_MOST_METRICS]})
    return [every] if len(columns) > 1 else []


def of_items(sheet: ArmSheet, *, has_arms: bool) -> list[Choice]:
    """Propose item ids for a table without any: its settings, a column, or the rows' order."""
    rows, repeats = sheet.rows, [header for header in sheet.headers if names.is_repeat(header)]
    free = (h for h in sheet.unused_headers() if not rows[h].has_nulls())
    columns = describe([sheet], (h for h in free if not (h in repeats or meaning(h).better)))
    key = _settings(rows, columns, repeats)
    is_unique = bool(key) and rows.n_unique(key) == rows.height
    is_timed = not has_score(sheet.headers) and any(meaning(h).is_time for h in sheet.headers)
    has_verdict = any(column.kind is Kind.FLAG for column in describe([sheet], sheet.headers))
    is_rerun = is_timed or (repeats and len(key) == 1 and not has_verdict)
    unit = {"unit": "trial"} if is_rerun and not is_unique else {}
    # Labels with few values are the likeliest settings to be arms.
    arms = [c for c in columns if c.name in key and rows[c.name].n_unique() <= _MOST_VALUES]
    arms.sort(key=lambda c: (c.kind not in (Kind.LABEL, Kind.FLAG), len(c.values)))
    by_key = [
        Choice(f"If each {arm.name} is an arm", {"arm": arm.name, "item": rest, **unit})
        for arm in ([] if has_arms else arms[:3])
        if (rest := [name for name in key if name != arm.name]) or unit
    ]
    if key:
        by_key.append(Choice(f"If an item is named by {' and '.join(key)}", {"item": key, **unit}))
    texts = [column.name for column in columns if column.kind in (Kind.TEXT, Kind.COUNTER)]
    by_text = [Choice(f"If {name} names the items", {"item": [name]}) for name in texts[:2]]
    by_row = by_query("If each row is an item, in the same order in every file", _BY_ROW)
    samples = (
        [] if key else [Choice("If the rows are samples of one fixed workload", {"unit": "trial"})]
    )
    if is_timed:
        return [*by_key, *by_text, *samples, by_row]
    if is_unique or repeats or has_arms or not key:
        return [*by_key, *by_text, by_row, *samples]
    return [by_row, *by_key, *by_text]


def _settings(rows: pl.DataFrame, columns: Sequence[Column], repeats: Sequence[str]) -> list[str]:
    """Find the columns that were set and not measured, and so tell the rows apart."""

    def groups(*headers: str) -> int:
        return rows.n_unique(sorted(set(headers))) if headers else 1

    key: list[str] = []
    for column in sorted(columns, key=lambda c: (c.kind is Kind.FLAG, -groups(c.name))):
        counts = rows[column.name].unique_counts().to_list()
        is_even = 1 < min(counts) >= max(counts) * _LEAST_BALANCE
        if column.kind is Kind.FLAG:  # Unlike a setting, an outcome is only even by chance.
            is_even = groups(*key, column.name) == rows.height == 2 * groups(*key) > 2
        is_new = groups(*key, column.name) > groups(*key)
        if is_even and is_new and column.kind is not Kind.TIMESTAMP:
            key.append(column.name)
    # Where some combinations were not run, the settings are uneven, but still tell all rows apart.
    whole = list(key)
    for name in (column.name for column in columns if column.kind is not Kind.FLAG):
        is_new = groups(*whole, *repeats, name) > groups(*whole, *repeats)
        if is_new and groups(name) <= rows.height // 2 and len(whole) < _LONGEST_KEY:
            whole.append(name)
    return sorted(whole if groups(*whole, *repeats) == rows.height else key, key=rows.columns.index)


def of_nested_rows(sheet: ArmSheet, *, is_queried: bool) -> tuple[list[Choice], list[Choice]]:
    """Propose nested lists with more entries than the table has rows: scored ones, and the rest."""
    scored, others = list[Choice](), list[Choice]()
    for path, found in sheet.nested.items():
        if found.per_row > 1 and found.has_verdicts and path.count("[]") <= 2:
            last = f"*, {path.removesuffix('[]').rpartition('[].')[2]}[-1] AS passed"
            scored.append(by_query(f"If the last entry of {path} is the verdict", last))
        if found.per_row > 1 and not is_queried:
            # A list of plain numbers has one field, which is named after the list.
            is_plain = found.fields == (path.removesuffix("[]").rpartition(".")[2],)
            options = {"rows": path, "item": (), "metric": found.fields if is_plain else ()}
            choice = Choice(f"If the trials are in {path}", options)
            (scored if has_score(found.fields) else others).append(choice)
    return scored, others


def of_scores(sheets: Sheets, columns: Sequence[Column]) -> tuple[list[Choice], list[Choice]]:
    """Propose scores that are made from other columns: the likely ones, and the possible."""
    pairs = _answers_and_keys(sheets, columns)
    likely, possible = list(_verdicts_in_text(sheets[0], columns)), list[Choice]()
    for column in columns:
        # The share of one predicted class is no score.
        is_class = any(column in pair and names.is_answer_key(pair[1].name) for pair in pairs)
        if column.kind is Kind.LABEL and column.differs_by_arm is not False and not is_class:
            is_likely = has_score([column.name]) or any(map(_sounds_like_a_pass, column.values))
            (likely if is_likely else possible).extend(of_labels(sheets[0], column))
    answers = {c.name: c.name for c in columns if pairs and (c, pairs[0][1]) in pairs}
    if len(answers) > 1 and len(sheets) == 1 and sheets[0].key:
        right = f"lower(trim({sheets[0].sql(pairs[0][1].name)}::TEXT))"
        test = f"coalesce(lower(trim(correct::TEXT)) = {right}, false) AS correct"
        likely.append(wide.unpivoted(sheets[0], {"correct": answers}, test))
    for answer, key in pairs[:2]:
        form = "{}" if answer.kind in NUMERIC and key.kind in NUMERIC else "lower(trim({}::TEXT))"
        test = " = ".join(form.format(sheets[0].sql(each.name)) for each in (answer, key))
        condition = f"If a trial is right where {answer.name} equals {key.name}"
        correct = f"*, coalesce({test}, false) AS correct"
        likely.append(by_query(condition, correct, metric=["correct"]))
        if key.kind in (Kind.LABEL, Kind.FLAG):
            f1 = formula("macro_f1", [answer.name, key.name])
            likely.append(Choice("If they are classes, for their mean F1", {"metric": [f1]}))
    return [*likely, *of_a_classifier(columns)], possible


def of_a_classifier(columns: Sequence[Column]) -> list[Choice]:
    """Propose an AUC for scores beside the true classes, such as `y_score` and `y_true`."""
    for key, score in permutations(columns, 2):
        is_key = key.kind is Kind.FLAG and not key.differs_by_arm and names.is_answer_key(key.name)
        if is_key and score.kind is Kind.SHARE and score.differs_by_arm is not False:
            condition = f"If {score.name} is a classifier's score for the class in {key.name}"
            return [Choice(condition, {"metric": [formula("auc", [score.name, key.name])]})]
    return []


def of_labels(sheet: ArmSheet, labels: Column) -> list[Choice]:
    """Propose `--pass` for the commonest labels, or a division for marks such as `4/5`."""
    name = labels.name
    if all(re.fullmatch(r"[\d.]+\s*/\s*\d+", value) for value in labels.values):
        share = " / ".join(f"split_part({sheet.sql(name)}, '/', {n})::DOUBLE" for n in (1, 2))
        condition = f"If {name} is a mark out of a total"
        return [by_replacing(condition, sheet, name, share, metric=[name])]
    possible = [label for label in labels.values if label.lower() not in spellings.FAILED]
    likely = list(filter(_sounds_like_a_pass, possible))
    offered = [[label] for label in (likely or possible)[:3]]
    if len(likely) > 1:
        offered.insert(1, likely)
    return [
        Choice(f"If {' or '.join(map(repr, each))} in {name} is a success", {"pass_": {name: each}})
        for each in offered
    ]


def _sounds_like_a_pass(label: str) -> bool:
    return names.words(label)[0] in _PASSING and len(names.words(label)) <= 2


def of_statuses(sheets: Sheets, *, has_metric: bool) -> list[Choice]:
    """Propose meanings for a `status` column whose words are not the usual ones."""
    [status], sheet = describe(sheets, [STATUS]), sheets[0]
    passes = [] if has_metric else of_labels(sheet, status)[:2]
    others = [by_query("If it says nothing of broken trials", f"* EXCLUDE ({sheet.sql(STATUS)})")]
    if done := ", ".join(literal(v) for v in status.values if v.lower() in spellings.FINISHED):
        test = f"if({sheet.sql(STATUS)} IN ({done}), 'ok', 'error')"
        others.append(by_replacing(f"If all but {done} are broken trials", sheet, STATUS, test))
    has_failures = any(value.lower() in spellings.FAILED for value in status.values)
    return passes + others if has_failures and not has_score(sheet.headers) else others + passes


def _verdicts_in_text(sheet: ArmSheet, columns: Sequence[Column]) -> Iterator[Choice]:
    """Propose a score for text such as `[PASS] the answer`, in one column or one for each arm."""
    found = [
        sheet.sql(column.name)
        for column in columns
        if 2 * sum(bool(re.match(_VERDICT, value)) for value in column.values) > len(column.values)
    ]
    if len(found) > 1 and sheet.key:
        test = f"{_key(sheet)}, arm, regexp_matches(verdict, {literal(_PASS)}) AS passed"
        unpivot = f"UNPIVOT (verdict FOR arm IN ({', '.join(found)}))"
        yield by_query("If each column of verdicts is an arm", test, unpivot)
    for name in found:
        test = f"*, regexp_matches({name}, {literal(_PASS)}) AS passed"
        yield by_query(f"If {name} begins with the verdict", test)


def under_one_name(sheet: ArmSheet, scores: Sequence[str]) -> list[Choice]:
    if len(scores) < 2 or not sheet.key:
        return []
    either = f"{_key(sheet)}, COLUMNS(lambda name: name IN ({', '.join(map(literal, scores))}))"
    return [by_query("If they are one score under different names", f"{either} AS score")]


def _key(sheet: ArmSheet) -> str:
    return ", ".join(map(sheet.sql, sheet.key))


def _answers_and_keys(sheets: Sheets, columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    """Find the columns that often, but not always, equal a key. Pair each with its key."""
    samples = sampled(sheets)
    labels = {
        column: as_labels(pl.concat(cells.texts(sheet, column.name) for sheet in samples))
        for column in columns
        if column.kind in (*NUMERIC, Kind.LABEL, Kind.TEXT) and not meaning(column.name).better
        if all(column.name in sheet.rows for sheet in samples)
    }
    found: dict[frozenset[Column], tuple[float, Column, Column]] = {}
    keys_last = sorted(list(labels)[:_MOST_PAIRED], key=lambda c: names.is_answer_key(c.name))
    for answer, key in permutations(keys_last, 2):
        # Two flags or two grades often agree, without one being the other's key.
        may_be_key = key.kind not in NUMERIC or names.is_answer_key(key.name)
        may_be_key |= key.differs_by_arm is False and key.kind is answer.kind
        is_key = may_be_key and not key.differs_by_arm
        share = (labels[answer] == labels[key]).sum() / len(labels[key])
        if is_key and answer.differs_by_arm is not False and _LEAST_AGREEMENT <= share < 1:
            found.setdefault(frozenset((answer, key)), (float(share), answer, key))
    ranked = sorted(found.values(), key=lambda p: (not names.is_answer_key(p[2].name), -p[0]))
    return [pair[1:] for pair in ranked]


def of_other_readings(sheets: Sheets, main: str, context: Context) -> Iterator[Choice]:
    """Propose other meanings for a plain table that was read without an error."""
    sheet, options = sheets[0], context.options
    if len(sheets) == 1:
        if not (options.item or options.unit) and _may_be_categories(sheet):
            yield by_query(f"If each row is an item, and {sheet.key[0]} only groups them", _BY_ROW)
        yield from wide.of_arms_in_columns(sheet, cells.find_column(sheet, main) or main)
    if (rate := names.folded(main)) in ("wer", "cer") and values_of([sheet], main):
        keys = filter(names.is_answer_key, sheet.unused_headers())
        for key in [sheet.sql(header) for header in keys if not values_of([sheet], header)][:1]:
            length = f"len({key})" if rate == "cer" else f"len(split(trim({key}), ' '))"
            yield by_query(
                f"This is the mean of the items' {main}. For the rate of the whole corpus",
                f"*, {length} AS length, {sheet.sql(main)} * length AS edits",
                metric=[f"corpus_{rate}=ratio(edits, length)"],
                lower_is_better=[f"corpus_{rate}"],
            )
    elif not options.metric and meaning(main) == names.Meaning() and values_of(sheets, main):
        values = pl.concat(values_of(sheets, main))
        if values.is_between(1, 2).all() and {1, 2} <= set(values.round(2)):
            condition = f"If {main} says whether side 1 or side 2 won, for side 2's share of wins"
            yield by_replacing(condition, sheet, main, f"{sheet.sql(main)} - 1", metric=[main])


def _may_be_categories(sheet: ArmSheet) -> bool:
    """Whether a column that is not surely an id has a few values, and no column counts repeats."""
    if len(sheet.key) != 1 or names.item_rank(sheet.key[0]) in (0, 1):
        return False
    rows = sheet.rows
    repeats = filter(names.is_repeat, rows.columns)
    is_numbered = any(1 < rows[header].n_unique() < rows.height for header in repeats)
    return not is_numbered and rows[ITEM].n_unique() <= min(_MOST_VALUES, rows.height // 2)
