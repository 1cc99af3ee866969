"""Checks the totals that a file states beside its rows, as when it lists only the failures."""

import math
import re
from collections.abc import Sequence
from itertools import permutations

from benchledger.core import numbers
from benchledger.core.notices import note
from benchledger.reading import choices, names
from benchledger.reading.columns import values_of
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.trials import cells

_NUMBER_OF_ROWS = re.compile(
    r"n|count|total|total_count|(?:n|num|total)_(?:items|samples|questions|examples|tasks|cases)"
)
_MOST_TOTALS = 30
_ROUNDING = 0.0051


@note
def contradicted_total(file: str, name: str, stated: float, found: float) -> str:
    return (
        f"{file} states that {name} is {numbers.plain(stated)}, but its rows give "
        f"{numbers.plain(found)}. It may list only some of the trials."
    )


def check_totals(
    sheets: Sequence[ArmSheet], options: Options, alerts: list[str], *, is_declared: bool
) -> None:
    """Stop at a contradiction. Once the metrics are declared, only warn of it."""
    for sheet in sheets:
        if options.rows or options.query or not sheet.stated:
            continue
        stated = _stated_numbers(sheet)
        found = _short_count(sheet, stated) or _other_mean(sheet, stated)
        if found is None:
            continue
        said = contradicted_total(sheet.origin, found[0], stated[found[0]], found[1])
        if is_declared:
            alerts.append(said)
            continue
        scores = [h for h in sheet.headers if names.meaning(h).better and values_of([sheet], h)]
        as_they_are = [Choice("If the rows are right", {"metric": scores})] if scores else []
        unlisted = _with_unlisted_items(sheets, stated[found[0]], options)
        offered = unlisted if _has_one_verdict(sheet) else as_they_are
        remedy = "" if offered else "Export a row for every trial, whether it passed or failed."
        raise UndeclaredError(said, offered, sheet, remedy, code=said.code, **said.fields)


def _stated_numbers(sheet: ArmSheet) -> dict[str, float]:
    found = {n: float(v) for n, v in sheet.stated.items() if re.fullmatch(r"\d{1,12}(\.\d+)?", v)}
    return dict(list(found.items())[:_MOST_TOTALS])


def _verdicts(sheet: ArmSheet) -> list[str]:
    columns = ((h, values_of([sheet], h)) for h in sheet.headers if not names.is_id(h))
    return [h for h, found in columns if found and found[0].is_in([0.0, 1.0]).all()]


def _has_one_verdict(sheet: ArmSheet) -> bool:
    """Whether no column tells passes from failures, so that all the rows are one or the other."""
    return all(values_of([sheet], header)[0].n_unique() == 1 for header in _verdicts(sheet))


def _short_count(sheet: ArmSheet, stated: dict[str, float]) -> tuple[str, float] | None:
    """A stated number of trials that is greater than the number of rows."""
    rows = sheet.rows.height
    totals = {name: total for name, total in stated.items() if total > rows and total % 1 == 0}
    if _verdicts(sheet) and _has_one_verdict(sheet):
        for total, other in permutations(stated, 2):
            whole, part = stated[total], stated[other]
            shares = (part, 1 - part) if part < 1 else ()
            if total in totals and rows in (whole - part, *(round(whole * s) for s in shares)):
                return total, rows
    counts = [name for name in stated if _NUMBER_OF_ROWS.fullmatch(_own_name(name))]
    if counts and all(name in totals for name in counts if name.count(".") <= 1):
        return next(((name, rows) for name in counts if name.count(".") <= 1), None)
    return None


def _own_name(dotted: str) -> str:
    return names.folded(dotted.rpartition(".")[2])


def _other_mean(sheet: ArmSheet, stated: dict[str, float]) -> tuple[str, float] | None:
    """A stated `accuracy` that none of the rows' scores comes to, however gaps are counted."""
    name = next((n for n in stated if _own_name(n) == "accuracy" and n.count(".") <= 1), None)
    scores = [h for h in _verdicts(sheet) if names.meaning(h).is_share]
    means = [
        float(values.sum()) / size
        for header in scores
        for values in values_of([sheet], header)
        for size in (len(values), sheet.rows.height)
    ]
    figures = [value / scale for value in stated.values() for scale in (1, 100)]
    agrees = any(math.isclose(m, f, abs_tol=_ROUNDING) for m in means for f in figures)
    return (name, means[0]) if name and means and not agrees else None


def _with_unlisted_items(
    sheets: Sequence[ArmSheet], total: float, options: Options
) -> list[Choice]:
    """Where the ids are numbered, the items that a file does not list can be restored."""
    sheet = sheets[0]
    key = min(
        filter(names.item_rank, sheet.headers), key=lambda h: names.item_rank(h) or 0, default=""
    )
    key = cells.find_column(sheet, "item") or key
    if not key or any(key not in each.headers for each in sheets):
        return []
    ids = [re.fullmatch(r"(.*?)(0|[1-9]\d*)", i or "") for s in sheets for i in cells.texts(s, key)]
    parts = [(found[1], int(found[2])) for found in ids if found]
    stems, last = {stem for stem, _ in parts}, max((number for _, number in parts), default=0)
    if len(parts) < len(ids) or len(stems) != 1 or last > total or total % 1:
        return []
    first, column = int(last == total), choices.column(sheet, key)
    listed = f"SELECT {column}::TEXT FROM file WHERE {column} IS NOT NULL"
    offered = []
    for rows, test in (("failures", "NOT IN"), ("passes", "IN")):
        query = (
            f"SELECT {choices.text(next(iter(stems)))} || range AS item, item {test} ({listed}) "
            f"AS passed FROM range({first}, {int(total) + first})"
        )
        offered.append(Choice(f"If it lists only the {rows}", {"query": query, "item": ()}))
    passes = any(values_of([sheet], header)[0].max() for header in _verdicts(sheet))
    return offered[1:] if passes else offered[:1]
