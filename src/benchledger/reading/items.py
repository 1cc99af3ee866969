"""Which column names the items. A wrong one pairs the wrong rows, so doubt is a refusal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.text import some_of
from benchledger.reading import column_names
from benchledger.reading.aggregates import require_trials
from benchledger.reading.columns import holds_numbers
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import Options
from benchledger.spec.experiment import DATASET_TAG
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.sheet import Sheet
from benchledger.trials.table import WORKLOAD

_SAMPLE = 2000
_MAY_NAME_ITEMS = ("text", "reference", "message", "comment", "type")


def with_items(
    sheets: Sequence[ArmSheet], options: Options, notes: list[str], prefixes: Mapping[str, str]
) -> list[ArmSheet]:
    """Each sheet with its ids as text in ITEM. `options.item` is for plain tables.

    `prefixes` go before the ids, by dataset, where those of a suite use the same ones.
    """
    if _time_one_command_each(sheets):
        notes.append("Each file times one command, so they are compared as one workload.")
        item = pl.lit(WORKLOAD).alias(ITEM)
        return [replace(sheet, rows=sheet.rows.with_columns(item)) for sheet in sheets]
    plain = [sheet for sheet in sheets if not sheet.metrics]
    keys = iter(_keys(plain, options, notes))
    return [
        sheet if sheet.metrics else _keyed(sheet, next(keys), options, notes, prefixes)
        for sheet in sheets
    ]


def _time_one_command_each(sheets: Sequence[ArmSheet]) -> bool:
    """Whether each arm times a single command, which is then what differs between them."""
    if not all(sheet.arms_by for sheet in sheets):
        return False
    commands = {(sheet.arm, item) for sheet in sheets for item in sheet.rows[ITEM].unique()}
    arms, items = ({pair[side] for pair in commands} for side in (0, 1))
    return len(commands) == len(arms) == len(items) > 1


def _keys(sheets: Sequence[Sheet], options: Options, notes: list[str]) -> list[Sequence[str]]:
    if options.item or not sheets:
        return [options.item] * len(sheets)
    found = [_candidates(sheet, options) for sheet in sheets]
    shared = [name for name in found[0] if all(_among(name, names) for names in found)]
    if shared:
        keys = [_choose(sheets, shared)] * len(sheets)
    elif options.unit == "trial" and not any(found):
        return [()] * len(sheets)
    else:
        keys = [_choose([sheet], names) for sheet, names in zip(sheets, found, strict=True)]
    for sheet, key in zip(sheets, keys, strict=True):
        require_trials(sheet, _header(sheet, key), is_alone=len(sheets) == 1)
    chosen = " and ".join(map(repr, dict.fromkeys(keys)))
    if chosen.lower() != repr(ITEM):
        notes.append(f"Items are named by {chosen}. Choose another column with --item.")
    return [(key,) for key in keys]


def _among(name: str, names: Sequence[str]) -> bool:
    return column_names.folded(name) in map(column_names.folded, names)


def _candidates(sheet: Sheet, options: Options) -> list[str]:
    taken = [*filter(None, [options.arm]), *options.metric]
    headers = [h for h in sheet.rows.columns if h != LINE and not _among(h, taken)]
    named = [header for header in headers if column_names.item_rank(header) is not None]
    if any(column_names.item_rank(header) == 0 for header in named):
        return named
    if len(named) > 1 and _numbers_repeats(sheet):
        # Where items are repeated, an id that is new on every row names trials.
        named = [header for header in named if not _is_unique(sheet, header)] or named
    if named:
        return named
    sample = replace(sheet, rows=sheet.rows.head(_SAMPLE))
    unique = [h for h in headers if cells.numbers(sample, h) is None and _is_unique(sheet, h)]
    plain = [header for header in unique if not column_names.is_label(header)]
    return (
        [header for header in plain if column_names.is_about_items(header)]
        or plain
        or [header for header in unique if column_names.words(header)[-1] in _MAY_NAME_ITEMS]
    )


def _numbers_repeats(sheet: Sheet) -> bool:
    repeats = (h for h in sheet.rows.columns if column_names.folded(h) in column_names.REPEATS)
    return any(1 < sheet.rows[header].n_unique() < sheet.rows.height for header in repeats)


def _is_unique(sheet: Sheet, header: str) -> bool:
    return sheet.rows[header].drop_nulls().n_unique() == sheet.rows.height


def _choose(sheets: Sequence[Sheet], names: Sequence[str]) -> str:
    if not names:
        # Any of them could be given to --item next.
        for header in (h for h in sheets[0].rows.columns if _may_name_rows(sheets[0], h)):
            require_trials(sheets[0], header, is_alone=len(sheets) == 1)
        headers = some_of((repr(h) for h in sheets[0].rows.columns if h != LINE), 20)
        raise InputError(
            Problem(
                f"has no column that plainly names the items, among {headers}", sheets[0].origin
            ),
            "Name it with --item COLUMN, repeated where several columns name an item together. "
            "For samples of one workload, give --unit trial.",
        )
    surest = min(column_names.item_rank(name) or 0 for name in names)
    best = [name for name in names if (column_names.item_rank(name) or 0) == surest]
    if len(best) == 1:
        return best[0]
    ids = [pl.DataFrame({name: _ids(sheet, [name]) for name in best}) for sheet in sheets]
    if len(ids) > 1:
        best = [n for n in best if ids[0][n].is_in(ids[1][n].implode()).any()] or best
    rows = pl.concat(ids).select(best).unique()
    if all(rows[name].n_unique() == rows.height for name in best):
        return best[0]  # Any of them pairs the same rows.
    raise InputError(
        Problem(f"{' and '.join(map(repr, best))} could each name the items", sheets[0].origin),
        f"Choose one with --item, such as `--item {quote(best[0])}`. Repeat it to join several.",
    )


def _may_name_rows(sheet: Sheet, header: str) -> bool:
    is_text = not column_names.is_quotation(header) and not holds_numbers(sheet, header)
    return header != LINE and (is_text or column_names.names_systems(header))


def _ids(sheet: Sheet, key: Sequence[str]) -> pl.Series:
    if not key:
        return pl.repeat(WORKLOAD, sheet.rows.height, eager=True)
    texts = [cells.texts(sheet, _header(sheet, name)) for name in key]
    return (
        texts[0] if len(texts) == 1 else pl.select(pl.concat_str(texts, separator="/")).to_series()
    )


def _header(sheet: Sheet, name: str) -> str:
    if column := cells.find_column(sheet, name):
        return column
    headers = [header for header in sheet.rows.columns if header != LINE]
    if same := [h for h in headers if column_names.folded(h) == column_names.folded(name)]:
        return same[0]
    cause = f"has no column {name!r} to name the items"
    raise InputError(Problem(cause, sheet.origin), suggest(name, headers))


def _with_prefixes(sheet: Sheet, ids: pl.Series, prefixes: Mapping[str, str]) -> pl.Series:
    if not prefixes or set(ids.str.extract(r"^([^/]*/)")) <= set(prefixes.values()):
        return ids
    remedy = f"The datasets use the same ids, so each row must name its own: {some_of(prefixes)}."
    if (header := cells.find_column(sheet, DATASET_TAG)) is None:
        raise InputError(Problem(f"has no column {DATASET_TAG!r}", sheet.origin), remedy)
    known = {name.lower(): prefix for name, prefix in prefixes.items()}
    own = cells.texts(sheet, header).str.to_lowercase().replace_strict(known, default=None)
    if problems := cells.problems_where(sheet, header, own.is_null(), lambda _: "names no dataset"):
        raise InputError(problems, remedy)
    return own + ids


def _keyed(
    sheet: ArmSheet,
    key: Sequence[str],
    options: Options,
    notes: list[str],
    prefixes: Mapping[str, str],
) -> ArmSheet:
    ids, headers = _ids(sheet, key), [_header(sheet, name) for name in key]
    for header in headers if ids.has_nulls() else ():
        empty = cells.texts(sheet, header).is_null()
        if problems := cells.problems_where(sheet, header, empty, lambda _: "names no item"):
            raise InputError(problems, "Give every row its item.")
    ids = _with_prefixes(sheet, ids, prefixes)
    if column := _telling_column(sheet, ids, [*headers, *filter(None, [options.arm])]):
        cause = f"rows of one item differ in {column!r}"
        if not options.item:
            joined = " ".join(f"--item {quote(name)}" for name in (column, *key))
            pooled = f", and if they are repeats, `--item {quote(key[0])}`" if key else ""
            raise InputError(
                Problem(cause, sheet.origin),
                f"If it names arms, give `--arm {quote(column)}`; if it is part of an item's name, "
                f"`{joined}`{pooled}.",
            )
        notes.append(f"{sheet.origin}: {cause}, and count as repeats. For arms: --arm {column}.")
    # A key such as `trial` or `attempt` has been used, and must not number the repeats as well.
    used = [h for h in headers if h != ITEM and not _among(h, options.tags)]
    for header in headers:
        sheet = sheet.using(header, "item")
    return replace(sheet, rows=sheet.rows.with_columns(ids.alias(ITEM)).drop(_repeat_like(used)))


def _repeat_like(headers: Sequence[str]) -> list[str]:
    return [header for header in headers if column_names.folded(header) in column_names.REPEATS]


def _telling_column(sheet: Sheet, ids: pl.Series, taken: Sequence[str]) -> str | None:
    """A column that looks like an arm or a group, and takes several values within most items."""
    headers = [h for h in sheet.rows.columns if column_names.may_split_items(h) and h not in taken]
    headers = [h for h in headers if not cells.is_constant(sheet.rows[h].cast(pl.String))]
    if not headers or ids.hash().n_unique() == len(ids):
        return None
    for header in headers:
        pairs = pl.DataFrame({ITEM: ids, "value": sheet.rows[header]}).drop_nulls().unique()
        if 2 * pairs[ITEM].is_duplicated().sum() > pairs.height:
            return header
    return None
