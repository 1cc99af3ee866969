"""Proposes ways to read a table whose meaning is not certain.

A proposal decides nothing: it is printed as a command for the user to choose.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

import polars as pl

from benchledger.core.text import some_of
from benchledger.reading import names
from benchledger.reading.columns import (
    NUMERIC,
    Column,
    Kind,
    describe,
    sampled,
    values_of,
)
from benchledger.reading.mapping import as_labels
from benchledger.reading.names import Measure, meaning
from benchledger.reading.sheets import ArmSheet, Sheets
from benchledger.reading.stops import Choice
from benchledger.trials import cells, spellings
from benchledger.trials.columns import STATUS

_PASSING = {*spellings.TRUE, "right", "good", "ok"} - {"y"}
_GRADES = (*spellings.PASSED, *spellings.FAILED, *"✅✓✔❌✗✘")
_VERDICT = rf"(?i)^\W*(?:{'|'.join((*spellings.PASSED, *spellings.FAILED))})\W+\w"
_PASS = f"(?i)^[^a-z]*({'|'.join(spellings.PASSED)})"
_LONGEST_KEY = 4
_MOST_PAIRED = 25
_MOST_APART = 4
"""How many times larger one arm's column may be than another's, to be proposed beside it."""
_LEAST_AGREEMENT = 0.2
_LEAST_BALANCE = 2 / 3


def by_query(condition: str, columns: str, rest: str = "", **options: object) -> Choice:
    return Choice(condition, {"query": f"SELECT {columns} FROM file {rest}".strip(), **options})


def by_replacing(condition: str, sheet: ArmSheet, name: str, sql: str, **options: object) -> Choice:
    """Propose a query that replaces one column with the value of an expression."""
    return by_query(condition, f"* REPLACE ({sql} AS {sheet.sql(name)})", "", **options)


def literal(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def formula(function: str, columns: Iterable[str]) -> str:
    arguments = (name if name.isidentifier() else f'"{name}"' for name in columns)
    return f"{function}({', '.join(arguments)})"


def without_empty(sheet: ArmSheet, header: str) -> Choice:
    condition = f"If the rows with no {header} are not trials"
    return by_query(condition, "*", f"WHERE {sheet.sql(header)} IS NOT NULL")


def of_metrics(columns: Iterable[str]) -> list[Choice]:
    return [Choice(f"If {name} is what to compare", {"metric": [name]}) for name in columns]


def of_items(sheet: ArmSheet, *, has_arms: bool) -> Iterator[Choice]:
    """Propose item ids for a table without any: its settings, a column, or the rows' order."""
    free = (h for h in sheet.unused_headers() if not sheet.rows[h].has_nulls())
    columns = describe([sheet], (h for h in free if not (names.is_repeat(h) or meaning(h).better)))
    is_timed = not has_score(sheet.headers) and any(meaning(h).is_time for h in sheet.headers)
    # A column whose values all occur about equally often was set, and not measured.
    key: list[str] = []
    for column in sorted(
        columns, key=lambda c: (c.kind is Kind.FLAG, -sheet.rows[c.name].n_unique())
    ):
        counts = sheet.rows[column.name].unique_counts().to_list()
        is_even = len(counts) > 1 and 1 < min(counts) >= max(counts) * _LEAST_BALANCE
        is_new = not key or sheet.rows.n_unique([*key, column.name]) > sheet.rows.n_unique(key)
        if column.kind is Kind.FLAG:  # Unlike a setting, an outcome is only even by chance.
            pairs = sheet.rows.n_unique([*key, column.name])
            is_even = len(key) > 0 and pairs == sheet.rows.height == 2 * sheet.rows.n_unique(key)
        if is_even and is_new and column.kind is not Kind.TIMESTAMP:
            key.append(column.name)
    has_verdict = any(column.kind is Kind.FLAG for column in describe([sheet], sheet.headers))
    is_rerun = is_timed or (
        any(map(names.is_repeat, sheet.headers)) and len(key) == 1 and not has_verdict
    )
    is_sampled = is_rerun and key and sheet.rows.n_unique(key) < sheet.rows.height
    unit = {"unit": "trial"} if is_sampled else {}
    labels = {column.name for column in columns if column.kind in (Kind.LABEL, Kind.FLAG)}
    for arm in [name for name in reversed(key) if name in labels and not has_arms][:2]:
        if (rest := [name for name in key if name != arm]) or unit:
            yield Choice(f"If each {arm} is an arm", {"arm": arm, "item": rest, **unit})
    if key:
        yield Choice(f"If an item is named by {' and '.join(key)}", {"item": key, **unit})
    for name in [c.name for c in columns if c.kind in (Kind.TEXT, Kind.COUNTER)][:2]:
        yield Choice(f"If {name} names the items", {"item": [name]})
    # Tables usually begin with the columns that tell their rows apart.
    leading: list[str] = []
    for name in (column.name for column in columns[:_LONGEST_KEY]):
        if sheet.rows.n_unique([*leading, name]) > (sheet.rows.n_unique(leading) if leading else 1):
            leading.append(name)
    is_measured = len(leading) < 2 or sheet.rows[leading[-1]].n_unique() > sheet.rows.height // 2
    if not is_measured and set(leading) != set(key) and sheet.rows[leading].is_unique().all():
        yield Choice(f"If an item is named by {' and '.join(leading)}", {"item": leading})
    condition = "If each row is an item, in the same order in every file"
    by_row = by_query(condition, "row_number() OVER () AS item, *")
    samples = Choice("If the rows are samples of one fixed workload", {"unit": "trial"})
    yield from [samples, by_row] if is_timed else [by_row, samples]


def has_score(headers: Iterable[str]) -> bool:
    return any(meaning(header).measure is Measure.SCORE for header in headers)


def of_nested_rows(sheet: ArmSheet, *, is_queried: bool) -> tuple[list[Choice], list[Choice]]:
    """Propose nested lists with more entries than the table has rows: scored ones, and the rest."""
    scored, others = list[Choice](), list[Choice]()
    for path, found in sheet.nested.items():
        if found.per_row > 1 and found.has_verdicts and path.count("[]") <= 2:
            last = f"*, {path.removesuffix('[]').rpartition('[].')[2]}[-1] AS passed"
            scored.append(by_query(f"If the last entry of {path} is the verdict", last))
        if found.per_row > 1 and not is_queried:
            choice = Choice(f"If the trials are in {path}", {"rows": path, "item": ()})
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
        likely.append(_unpivoted(sheets[0], {"correct": answers}, test))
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
    offered = (list(filter(_sounds_like_a_pass, possible)) or possible)[:3]
    return [Choice(f"If {v!r} in {name} is a success", {"pass_": {name: [v]}}) for v in offered]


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
        is_key = may_be_key if key.differs_by_arm is None else not key.differs_by_arm
        share = (labels[answer] == labels[key]).sum() / len(labels[key])
        if is_key and answer.differs_by_arm is not False and _LEAST_AGREEMENT <= share < 1:
            found.setdefault(frozenset((answer, key)), (float(share), answer, key))
    ranked = sorted(found.values(), key=lambda p: (not names.is_answer_key(p[2].name), -p[0]))
    return [pair[1:] for pair in ranked]


def of_arms_in_columns(sheet: ArmSheet, main: str | None) -> list[Choice]:
    """Propose that a table has a column for each arm, of which `main` may be one.

    The names may share a metric, as `old.f1` and `new.f1` do, or be only the arms' names.
    """
    columns = describe([sheet], sheet.unused_headers() if sheet.key else ())
    graded = [c.name for c in columns if set(map(str.lower, c.values)) & set(_GRADES)]
    measured = [c.name for c in columns if c.name in graded or values_of([sheet], c.name)]
    by_metric: dict[str, dict[str, str]] = defaultdict(dict)
    for header in measured:
        if split := _arm_and_metric(header):
            by_metric[split[1]][split[0]] = header
    metrics = [metric for metric, arms in by_metric.items() if len(arms) > 1]
    metrics.sort(key=lambda metric: meaning(metric).measure)
    metrics.sort(key=lambda metric: (not meaning(metric).better, -len(by_metric[metric])))
    is_unknown = main is not None and not meaning(main).better and main not in graded
    has_main = any(main in by_metric[metric].values() for metric in metrics)
    if has_score(metrics) or has_main or (is_unknown and metrics and meaning(metrics[0]).is_time):
        shared = (m for m in metrics if by_metric[metrics[0]].keys() <= by_metric[m].keys())
        return [_unpivoted(sheet, {metric: by_metric[metric] for metric in shared})]
    if len(graded) > 1 and main in (None, *graded):
        # Any other word, such as `pending`, marks a trial that has no verdict.
        used = sorted({v.lower() for c in columns for v in c.values} & set(_GRADES))
        verdict = f"if(lower(passed) IN ({', '.join(map(literal, used))}), passed, NULL) AS passed"
        return [_unpivoted(sheet, {"passed": {sheet.headers[h]: h for h in graded}}, verdict)]
    if main is None or not is_unknown:
        return []
    free = [c for c in columns if c.kind in NUMERIC and not names.is_answer_key(c.name)]
    sizes = {c.name: values_of([sheet], c.name)[0].abs().to_numpy().mean() for c in free}

    def are_alike(first: Column, other: Column) -> bool:
        if _is_a_time(first.name) or _is_a_time(other.name):
            return _is_a_time(first.name) and _is_a_time(other.name)
        kinds, ratio = {first.kind, other.kind}, sizes[other.name] / (sizes[first.name] or 1)
        is_same_kind = len(kinds) == 1 or kinds == {Kind.GRADE, Kind.NUMBER}
        is_near = kinds <= {Kind.FLAG, Kind.SHARE} or 1 / _MOST_APART <= ratio <= _MOST_APART
        return is_same_kind and is_near and meaning(first.name) == meaning(other.name)

    for first in sorted(free, key=lambda c: (c.name != main, not _is_a_time(c.name))):
        if len(alike := [column.name for column in free if are_alike(first, column)]) > 1:
            return [_unpivoted(sheet, {"value": {sheet.headers[h]: h for h in alike}})]
    return []


def _is_a_time(header: str) -> bool:
    return meaning(header).is_time or meaning(names.words(header)[-1]).is_time


def _unpivoted(sheet: ArmSheet, by_metric: dict[str, dict[str, str]], sql: str = "") -> Choice:
    """Propose a row for each item and arm. `by_metric` has each metric's column in each arm."""
    main, arms = next(iter(by_metric.items()))
    common = set.intersection(*(set(arm.split(".")) for arm in arms))
    listed = ", ".join(
        f"({', '.join(sheet.sql(headers[arm]) for headers in by_metric.values())}) AS "
        + literal(".".join(part for part in arm.split(".") if part not in common) or arm)
        for arm in arms
    )
    values, metric = ", ".join(map(sheet.sql, by_metric)), () if meaning(main).better else [main]
    unpivot = f"UNPIVOT INCLUDE NULLS (({values}) FOR arm IN ({listed}))"
    condition = f"If {some_of(arms.values(), 3)} measure one thing in different arms"
    return by_query(condition, f"{_key(sheet)}, arm, {sql or values}", unpivot, metric=metric)


def _arm_and_metric(header: str) -> tuple[str, str] | None:
    """Split a header that begins or ends with a known metric, or else at its last dot or word."""
    if "." not in header and meaning(header).better:
        return None
    ends = [(header[: cut.start()], header[cut.end() :]) for cut in re.finditer(r"[._ -]", header)]
    for arm, metric in (*ends, *(pair[::-1] for pair in reversed(ends))):
        if arm and "." not in metric and meaning(metric).better:
            return arm, names.folded(metric)
    ends = [pair for pair in ends if header[len(pair[0])] == "."] or ends
    return (ends[-1][0], names.folded(ends[-1][1])) if ends else None


def of_other_readings(
    sheets: Sheets, metrics: Sequence[str], *, is_named: bool
) -> Iterator[Choice]:
    """Propose other meanings for a plain table that was read without an error."""
    sheet, main = sheets[0], metrics[0]
    if len(sheets) == 1:
        yield from of_arms_in_columns(sheet, cells.find_column(sheet, main) or main)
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
    elif not is_named and meaning(main) == names.Meaning() and values_of(sheets, main):
        values = pl.concat(values_of(sheets, main))
        if values.is_between(1, 2).all() and {1, 2} <= set(values.round(2)):
            condition = f"If {main} says whether side 1 or side 2 won, for side 2's share of wins"
            yield by_replacing(condition, sheet, main, f"{sheet.sql(main)} - 1", metric=[main])
