"""Ids that pair the wrong rows: one that holds different questions, or one in two spellings."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.hashing import hash_bytes
from benchledger.core.notices import note
from benchledger.core.numbers import counted
from benchledger.reading import names
from benchledger.reading.columns import holds_numbers
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import Options
from benchledger.trials import cells
from benchledger.trials.columns import ANSWER_FIELDS, ITEM, ITEM_HASH, LINE, QUESTION_FIELDS
from benchledger.trials.sheet import Sheet

_KEYS = (
    *("gold", "gold_answer", "golden_answer", "expected", "expected_answer", "expected_output"),
    *("ground_truth", "reference", "reference_answer", "correct_answer", "target"),
)
_PROMPTS = ("prompt", "input", "instruction", "text", "task")
_QUESTIONS = tuple(name for name in QUESTION_FIELDS if name not in _PROMPTS)
_PROBES = 50
# Chinese and Japanese have no spaces, so there each character stands for a word.
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+"
_FEWEST_TO_MOVE = 8
_MOST_RESPELT = 2000
# Those of Windows, of its consoles and of Excel on a Mac.
_CODE_PAGES = ("cp1252", "latin_1", "cp437", "cp850", "mac_roman")


@note
def texts_differ(column: str, ids: int) -> str:
    return f"{column} differs between the files under {counted(ids, 'id')}."


@note
def texts_moved(column: str, ids: int) -> str:
    return f"{texts_differ(column, ids)} To pair by it, give --item {quote(column)}."


@note
def other_questions(column: str, ids: int, key: str) -> str:
    remedy = f"Only if they are the same items reworded, give --item {quote(key)}."
    return f"{texts_differ(column, ids)} {remedy}"


def with_questions(
    sheets: Sequence[ArmSheet], options: Options, notes: list[str]
) -> list[ArmSheet]:
    """Hash the questions of ids that hold different ones, so that the analysis objects.

    A prompt may be what the arms vary, and a question may be translated under an id that the user
    names. Those, and texts under any other name, count only where they turn up under other ids.
    A prompt also counts where nothing of the item is left in it.
    An answer key counts where it differs for most items.
    """
    if len(sheets) < 2 or any(s.metrics or cells.find_column(s, ITEM_HASH) for s in sheets):
        return list(sheets)
    questions = (*_QUESTIONS, *_asked_in_any_language(sheets[0]))
    others = () if options.item else _shared_texts(sheets)
    for name in dict.fromkeys((*questions, *_PROMPTS, *_KEYS, *others)):
        holders = [(s, h) for s in sheets if (h := _unused_column(s, name))]
        if len(holders) < 2 or _have_equal_columns(holders):
            continue
        (first, header), asked = holders[0], [_questions(*holder) for holder in holders]
        changed = pl.concat(_changed(asked[0], other) for other in asked[1:]).unique(ITEM)
        is_known = name in (*questions, *_PROMPTS)
        if changed.height <= (0 if is_known else asked[0].height // 2):
            continue
        is_moved = 2 * changed["other"].is_in(asked[0]["text"].implode()).sum() > changed.height
        if not (is_moved or is_known or name in _KEYS):
            continue
        # Keys such as A to D turn up everywhere, and name no item.
        is_moved = is_moved and (is_known or asked[0]["text"].is_unique().all())
        is_reworded = name in _PROMPTS and (name == "text" or not _are_unrelated(holders))
        if not is_moved and (options.item or is_reworded):
            notes.append(texts_differ(header, changed.height))
            continue
        notes.insert(
            0,
            texts_moved(header, changed.height)
            if is_moved
            else other_questions(header, changed.height, next(iter(first.key), ITEM)),
        )
        marked = {
            id(sheet): _with_hashes(sheet, column, texts, changed[ITEM])
            for (sheet, column), texts in zip(holders, asked, strict=True)
        }
        return [marked.get(id(sheet), sheet) for sheet in sheets]
    return list(sheets)


def require_one_spelling(sheets: Sequence[ArmSheet]) -> None:
    """Refuse ids such as `café` and `cafÃ©`, which would count as two different items."""
    ids = [sheet.rows[ITEM] for sheet in sheets]
    if all(ids[0].equals(other) for other in ids[1:]):
        return
    accented = [own.filter(own.str.len_bytes() != own.str.len_chars()) for own in ids]
    # An encoding garbles a whole file, so a sample of a large one shows it.
    probes = pl.concat(map(_sampled, accented)).implode()
    held = pl.concat(own.filter(own.is_in(probes)).unique(maintain_order=True) for own in accented)
    unpaired = held.unique(maintain_order=True).filter(held.unique_counts() < len(sheets))
    meant = {
        wrong: (right, how)
        for right in _sampled(unpaired)
        for wrong, how in _misspellings(right)
        if wrong != right
    }
    for sheet, own in zip(sheets, ids, strict=True) if meant else ():
        suspects = sheet.rows.filter(own.is_in(list(meant))).unique(ITEM, keep="first")
        for wrong, line in suspects.sort(LINE).select(ITEM, LINE).iter_rows():
            right, how = meant[wrong]
            holders = (s for s, its in zip(sheets, ids, strict=True) if right in its)
            other = next((s for s in holders if wrong not in s.rows[ITEM]), None)
            if other and right not in own:
                cause = f"the id {wrong!r} is {right!r} of {other.origin}, {how}"
                raise InputError(
                    Problem(f"{cause}, so the two do not pair", sheet.origin, line),
                    "Spell the ids alike, and save the files as UTF-8. One damaged byte garbles a "
                    f"whole file: `grep -naxv '.*' {quote(sheet.origin)}` shows its line.",
                    code="ids-misspelt",
                )


def _sampled(ids: pl.Series) -> pl.Series:
    return ids.gather_every(1 + len(ids) // _MOST_RESPELT)


def _misspellings(text: str) -> Iterator[tuple[str, str]]:
    """What becomes of an id on its way through other programs, and how."""
    yield unicodedata.normalize("NFKC", text), "with other characters that look the same"
    yield text.encode("unicode_escape").decode(), "with escapes for its characters"
    yield json.dumps(text)[1:-1], "with escapes for its characters"
    for mark in "?\ufffd":
        yield re.sub(r"[^ -~]", mark, text), "with characters lost to a wrong encoding"
    for form in {text, unicodedata.normalize("NFD", text)}:
        for page in _CODE_PAGES:
            # As every cell is, it is trimmed and has plain spaces.
            garbled = form.encode().decode(page, "replace").replace("\xa0", " ").strip()
            yield unicodedata.normalize("NFC", garbled), "garbled by a wrong encoding"


def _asked_in_any_language(sheet: ArmSheet) -> Iterator[str]:
    """One-word headers whose cells end in question marks."""
    for header in sheet.unused_headers():
        is_plain = len(names.words(header)) == 1 and header.lower() not in _PROMPTS
        if is_plain and header.lower() not in ANSWER_FIELDS:
            texts = sheet.rows[header].head(_PROBES).cast(pl.String)
            if texts.str.contains(r"[?\x{ff1f}]\s*$").sum() >= 0.8 * len(texts):
                yield header


def _shared_texts(sheets: Sequence[ArmSheet]) -> Iterator[str]:
    """Columns that have another text for each item, and the same texts in the first two arms."""
    first = sheets[0]
    other = next((sheet for sheet in sheets if sheet.arm != first.arm), sheets[1])
    for header in first.unused_headers():
        if header not in other.headers or first.rows[header].dtype != pl.String:
            continue
        ours, theirs = (sheet.rows[header].head(_PROBES) for sheet in (first, other))
        if ours.n_unique() < max(_FEWEST_TO_MOVE, first.rows[ITEM].head(_PROBES).n_unique()):
            continue
        is_text = theirs.dtype == pl.String and ours.str.contains(r"\p{L}").all()
        if is_text and names.item_rank(header) in (None, 2):
            found = other.rows[header].filter(other.rows[header].is_in(ours.implode()))
            if found.n_unique() >= 0.9 * ours.n_unique():
                yield header


def _unused_column(sheet: ArmSheet, name: str) -> str | None:
    """Under that name, or nested, as `doc.question` is."""
    nested = (header for header in sheet.unused_headers() if header.endswith(f".{name}"))
    header = cells.find_column(sheet, name) or next(nested, None)
    return (
        None if header in sheet.uses or header is None or holds_numbers(sheet, header) else header
    )


def _have_equal_columns(holders: Sequence[tuple[ArmSheet, str]]) -> bool:
    first, *others = (sheet.rows.select(ITEM, text=header) for sheet, header in holders)
    return all(first.equals(other) for other in others)


def _questions(sheet: Sheet, header: str) -> pl.DataFrame:
    """Each item's text, whatever its case, spacing and punctuation."""
    text = cells.texts(sheet, header).str.to_lowercase().str.replace_all(r"[\s.,;:!?'\"`…]+", "")
    rows = pl.DataFrame({ITEM: sheet.rows[ITEM], "text": text}).drop_nulls()
    return rows.group_by(ITEM).agg(pl.col("text").min())


def _changed(first: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The items whose text differs by more than being cut short or wrapped in a template."""
    ours, theirs = pl.col("text"), pl.col("other")

    def holds(outer: pl.Expr, inner: pl.Expr) -> pl.Expr:
        return (inner.str.len_chars() >= 20) & outer.str.contains(inner, literal=True)

    both = first.join(other.rename({"text": "other"}), on=ITEM).filter(ours != theirs)
    return both.filter(~holds(ours, theirs) & ~holds(theirs, ours))


def _are_unrelated(holders: Sequence[tuple[ArmSheet, str]]) -> bool:
    """Whether the texts lack each item's distinctive words, which another template would keep."""
    (first, header), *others = holders
    probes = first.rows[ITEM].head(_PROBES)
    ours = _own_words(first, header, probes)
    for sheet, column in others:
        theirs = _own_words(sheet, column, probes)
        pairs = [(ours[item], theirs[item]) for item in ours.keys() & theirs.keys()]
        apart = sum(3 * len(a & b) < min(len(a), len(b)) for a, b in pairs)
        if len(pairs) >= _FEWEST_TO_MOVE and 2 * apart > len(pairs):
            return True
    return False


def _own_words(sheet: Sheet, header: str, items: pl.Series) -> dict[str, set[str]]:
    """By item, the words that few of the others have."""
    rows = sheet.rows.filter(pl.col(ITEM).is_in(items.implode())).unique(ITEM, keep="first")
    texts = rows.select(ITEM, pl.col(header).cast(pl.String).str.to_lowercase()).drop_nulls()
    said = {item: set(re.findall(_WORD, text)) for item, text in texts.iter_rows()}
    uses = Counter(word for each in said.values() for word in each)
    own = {item: {w for w in each if 4 * uses[w] <= len(said)} for item, each in said.items()}
    return {item: each for item, each in own.items() if each}


def _with_hashes(sheet: ArmSheet, header: str, texts: pl.DataFrame, items: pl.Series) -> ArmSheet:
    changed = texts.filter(pl.col(ITEM).is_in(items.implode()))
    hashes = {item: hash_bytes(text.encode()) for item, text in changed.iter_rows()}
    column = pl.col(ITEM).replace_strict(hashes, default=None, return_dtype=pl.String)
    sheet = replace(sheet, rows=sheet.rows.with_columns(column.alias(ITEM_HASH)))
    return sheet.using(header, "condition", "each item's content")
