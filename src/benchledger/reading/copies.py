"""Finds rows and files that only repeat others, and would falsely suggest that there is no noise.

A deterministic benchmark also repeats itself. So equal content is treated as a copy only where it
could not have come out equal twice, as with a clock's readings. Otherwise it gets a caveat.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from benchledger.reading.names import folded, meaning, words
from benchledger.reading.sheets import ArmSheet, Context
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.sheet import Sheet

_ROW_NUMBERS = ("", "index", "unnamed_0", "row")
_DIGITS_THAT_SURVIVE_SAVING = 9
_FEWEST_BEYOND_CHANCE = 8
_COPIES = "__copies__"


def has_clock(sheet: Sheet) -> bool:
    """Whether the sheet holds measured times, which no rerun would repeat exactly."""
    times = (h for h in sheet.rows.columns if meaning(h).is_time or words(h)[-1] == "timestamp")
    # A time with no direction, such as `audio_seconds`, may describe the item.
    clocks = (h for h in times if meaning(h).better or sheet.workloads or not meaning(h).unit)
    return any(sheet.rows[header].n_unique() > 2 for header in clocks)


def have_same_content(first: Sequence[Sheet], second: Sequence[Sheet]) -> bool:
    """Whether two runs agree in their shared columns, whatever the rows' order and spelling."""
    spelt = [{folded(h): h for h in sheet.rows.columns if h != LINE} for sheet in (*first, *second)]
    shared = [n for n in spelt[0] if n not in _ROW_NUMBERS and all(n in own for own in spelt)]
    if not shared or sum(s.rows.height for s in first) != sum(s.rows.height for s in second):
        return False
    tables = [
        pl.DataFrame({name: _comparable(sheet, own[name]) for name in shared})
        for sheet, own in zip((*first, *second), spelt, strict=True)
    ]
    ours, theirs = tables[: len(first)], tables[len(first) :]
    return pl.concat(ours).sort(pl.all()).equals(pl.concat(theirs).sort(pl.all()))


def _comparable(sheet: Sheet, header: str) -> pl.Series:
    if (values := cells.numbers(sheet, header)) is None:
        return cells.texts(sheet, header)
    return values.round_sig_figs(_DIGITS_THAT_SURVIVE_SAVING).cast(pl.String)


def written_once(sheet: ArmSheet, context: Context) -> ArmSheet:
    """Leave out the copies if a table holds every row several times, and they cannot be repeats."""
    tally = _tally(sheet)
    if tally is None or (times := math.gcd(*tally[_COPIES].unique())) == 1:
        return sheet
    varied = tally[ITEM].is_duplicated().sum()
    if varied < _FEWEST_BEYOND_CHANCE and (varied or not has_clock(sheet)):
        return sheet
    said = f"{sheet.origin} holds every row {times} times, so the copies are left out."
    context.note("rows-copied", said, file=sheet.origin, times=times)
    alike = tally.drop(_COPIES).columns
    is_kept = pl.int_range(pl.len()).over(alike) < pl.len().over(alike) // times
    return replace(sheet, rows=sheet.rows.filter(is_kept))


def has_indistinct_repeats(sheet: Sheet) -> bool:
    """Whether most items have several rows, and nothing at all tells those rows apart."""
    tally = _tally(sheet)
    if tally is None or tally.height == 1 or tally[ITEM].is_duplicated().any():
        return False
    return 2 * (tally[_COPIES] > 1).sum() >= tally.height


def _tally(sheet: Sheet) -> pl.DataFrame | None:
    """Count each distinct row of a plain table. None if three sample items show no equal rows."""
    if sheet.metrics:
        return None
    numbers = (header for header in sheet.rows.columns if folded(header) in _ROW_NUMBERS)
    rows = sheet.rows.drop(LINE, *(h for h in numbers if sheet.rows[h].is_unique().all()))
    probes = rows.filter(pl.col(ITEM).is_in(rows[ITEM].gather([0, len(rows) // 2, -1]).implode()))
    return rows.group_by(rows.columns).len(_COPIES) if probes.is_duplicated().any() else None
