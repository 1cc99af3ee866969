"""Finds ids that pair the wrong rows: an id with two questions, or an id in two spellings."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import permutations
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError
from benchledger.core.hashing import hash_bytes
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.reading import names
from benchledger.reading.columns import SAMPLE, holders, holds_numbers
from benchledger.reading.sheets import ArmSheet, Context, Sheets
from benchledger.reading.stops import Choice
from benchledger.trials import cells
from benchledger.trials.columns import ANSWER_FIELDS, ITEM, ITEM_HASH, QUESTION_FIELDS

_PROMPTS = ("prompt", "input", "instruction", "text", "task")
"""Question fields that may include a template, which may be what the arms vary."""
_KEY = r"(?:gold|golden|expected|reference|target|ground_truth)(?:_answer|_output)?|correct_answer"
_PROBES = 50
_FEWEST_TO_MOVE = 8
_CODE_PAGES = ("cp1252", "latin_1", "cp437", "cp850", "mac_roman")
"""The encodings of Windows, of its consoles, and of Excel on a Mac."""


def with_questions(sheets: Sheets, context: Context) -> Sheets:
    """Hash the texts of ids that hold different questions, so that the result is invalid.

    That needs texts that have moved to other ids or, unless `--item` vouches for the ids, another
    question or mostly other answer keys. A prompt that differs may be only reworded, and warns.
    """
    if len(sheets) < 2 or any(s.metrics or cells.find_column(s, ITEM_HASH) for s in sheets):
        return sheets
    for name in sheets[0].unused_headers():
        found, role = holders(sheets, name), _role_of_text(sheets, name)
        columns = [sheet.rows.select(ITEM, text=header) for sheet, header in found]
        if role is None or all(columns[0].equals(other) for other in columns[1:]):
            continue
        texts = [_texts_by_item(*holder) for holder in found]
        changed = pl.concat(_changed(texts[0], other) for other in texts[1:]).unique(ITEM)
        if changed.height <= (0 if role in ("question", "prompt") else texts[0].height // 2):
            continue
        # Keys such as A to D turn up under other ids by chance.
        is_moved = 2 * changed["other"].is_in(texts[0]["text"].implode()).sum() > changed.height
        is_moved &= role != "key" or texts[0]["text"].is_unique().all()
        if role == "other" and (context.options.item or not is_moved):
            continue
        said = f"{name} differs between the files under {counted(changed.height, 'id')}."
        fields, key = {"column": name, "ids": changed.height}, sheets[0].key or [ITEM]
        reworded = f"{said} Only if they are the same items reworded, give --item {quote(key[0])}."
        if is_moved or not (context.options.item or role == "prompt"):
            said = f"{said} To pair by it, give --item {quote(name)}." if is_moved else reworded
            code = "texts-moved" if is_moved else "other-questions"
            context.notes.insert(0, Note(said, code, fields))
            return [_with_hashes(sheet, name, changed[ITEM]) for sheet in sheets]
        if context.options.item:
            context.note("texts-differ", said, **fields)
        else:
            offered = [Choice("If they are the same items reworded", {"item": key})]
            context.warn("texts-differ", reworded, offered, stop=context.is_deciding, **fields)
    return sheets


def _role_of_text(sheets: Sheets, header: str) -> str | None:
    """Say whether a column holds each item's question, prompt or key, or other text of its own."""
    sheet, name = sheets[0], names.folded(header.rpartition(".")[2])
    if header not in sheet.rows or name in ANSWER_FIELDS or holds_numbers(sheet, header):
        return None
    if name in QUESTION_FIELDS:
        return "prompt" if name in _PROMPTS else "question"
    if re.fullmatch(_KEY, name):
        return "key"
    texts = sheet.rows[header].head(_PROBES).cast(pl.String)
    if "_" not in name and texts.str.contains(r"[?\x{ff1f}]\s*$").sum() >= 0.8 * len(texts):
        return "question"
    is_own = texts.n_unique() >= max(_FEWEST_TO_MOVE, sheet.rows[ITEM].head(_PROBES).n_unique())
    others = (s.rows[h].cast(pl.String) for s, h in holders(sheets[1:], header))
    found = (each.filter(each.is_in(texts.implode())).n_unique() for each in others)
    is_shared = is_own and max(found, default=0) >= 0.9 * texts.n_unique()
    return "other" if is_shared and names.item_rank(header) in (None, 2) else None


def _texts_by_item(sheet: ArmSheet, header: str) -> pl.DataFrame:
    """Each item's text, without its letter case, spacing and punctuation."""
    text = cells.texts(sheet, header).str.to_lowercase().str.replace_all(r"[\s.,;:!?'\"`…]+", "")
    rows = pl.DataFrame({ITEM: sheet.rows[ITEM], "text": text}).drop_nulls()
    return rows.group_by(ITEM).agg(pl.col("text").min())


def _changed(first: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Find the items whose text differs by more than being cut short or put in a template."""
    both = first.join(other.rename({"text": "other"}), on=ITEM)
    for outer, inner in permutations(map(pl.col, ("text", "other"))):
        is_inside = (inner.str.len_chars() >= 20) & outer.str.contains(inner, literal=True)
        both = both.filter((outer != inner) & ~is_inside)
    return both


def _with_hashes(sheet: ArmSheet, name: str, items: pl.Series) -> ArmSheet:
    if (header := cells.find_column(sheet, name)) is None:
        return sheet
    texts = _texts_by_item(sheet, header).filter(pl.col(ITEM).is_in(items.implode()))
    hashes = {item: hash_bytes(text.encode()) for item, text in texts.iter_rows()}
    column = pl.col(ITEM).replace_strict(hashes, default=None, return_dtype=pl.String)
    return sheet.with_column(ITEM_HASH, column).using(header, "condition", "each item's content")


def require_one_spelling(sheets: Sheets) -> None:
    """Refuse ids such as `café` and `cafÃ©`, which would count as two different items."""
    ids = [sheet.rows[ITEM] for sheet in sheets]
    if all(ids[0].equals(other) for other in ids[1:]):
        return
    for source, own in zip(sheets, ids, strict=True):
        accented = own.filter(own.str.len_bytes() != own.str.len_chars())
        # An encoding garbles a whole file, so a sample of a large one shows it.
        probes = accented.gather_every(1 + len(accented) // SAMPLE).unique()
        for sheet, other in zip(sheets, ids, strict=True) if len(probes) else ():
            unpaired = probes.filter(~probes.is_in(other.implode()))
            meant = {wrong: right for right in unpaired for wrong in _misspellings(right)}
            if meant and (rows := other.is_in(list(meant)) & ~other.is_in(own.implode())).any():
                wrong = other[index := rows.arg_true()[0]]
                cause = f"the id {wrong!r} is {meant[wrong]!r} of {source.origin}, spelt otherwise"
                remedy = (
                    "Spell the ids alike, and save the files as UTF-8. One damaged byte garbles a "
                    f"whole file: `grep -naxv '.*' {quote(sheet.origin)}` shows its line."
                )
                problem = cells.problem_at(sheet, index, None, cause)
                raise InputError(problem, remedy, code="ids-misspelt")


def _misspellings(text: str) -> Iterator[str]:
    """Yield what escaping, or a wrong encoding, can make of an id."""
    yield unicodedata.normalize("NFKC", text)
    yield from (text.encode("unicode_escape").decode(), json.dumps(text)[1:-1])
    yield from (re.sub(r"[^ -~]", mark, text) for mark in "?\ufffd")
    for form in {text, unicodedata.normalize("NFD", text)}:
        for page in _CODE_PAGES:
            garbled = form.encode().decode(page, "replace").replace("\xa0", " ").strip()
            yield unicodedata.normalize("NFC", garbled)
