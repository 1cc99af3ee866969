"""Escapes users' text for a terminal, Markdown, LaTeX or a spreadsheet, and formats lists."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|{}&~#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_DIGITS = re.compile(r"(\d+(?:\.\d+)?)", re.ASCII)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {character: f"\\{character}" for character in "%_&#{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\`{}",
    '"': "''",
    "“": "``",
    # After a line break, LaTeX would read these as its options.
    **{character: f"{{{character}}}" for character in "[*"},
}
_LATEX_MATHS = {"<": "<", ">": ">", "|": "|", "−": "-", "→": r"\to", "×": r"\times", "·": r"\cdot"}
_LATEX_MATHS |= {"≤": r"\le", "≥": r"\ge", "±": r"\pm", "≈": r"\approx", "µ": r"\mu"}
_LATEX_MATHS |= {
    letter: "\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
# Outside mathematics, a small TeX installation has `$` only as a bitmap.
_LATEX_MATHS |= {"Δ": r"\Delta", "Σ": r"\Sigma", "$": r"\$"}
_LATEX |= {character: rf"\ensuremath{{{maths}}}" for character, maths in _LATEX_MATHS.items()}


def printable(text: str) -> str:
    """Spell out control characters other than tab and newline, for printing to a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def markdown_text(text: str) -> str:
    """Escape text as one line that no Markdown dialect reads as markup, even in a table."""
    line = " ".join(printable(text).split())
    return _MARKDOWN.sub(lambda match: f"&#{ord(match[0])};", line)


def latex_text(text: str) -> str:
    """Escape text as one line of LaTeX, with true minus signs and quotation marks."""
    line = " ".join(printable(text).split()).replace(" -> ", " → ")
    line = re.sub(r"(?<![^\s\[(])-(?=\d)", "−", line)
    line = re.sub(r'(?<![^\s\[(])"', "“", line)
    return re.sub("-(?=-)", "-{}", line.translate(str.maketrans(_LATEX)))


def spreadsheet_text(text: str) -> str:
    """Escape a CSV cell that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def natural_order(text: str) -> tuple[bool, float, list[str | float], str]:
    """Return a sort key that puts numbers first, and `size 8` before `size 32`."""
    if _NUMBER.fullmatch(text):
        return False, float(text), [], text
    # Splitting leaves text at the even places and digits at the odd ones.
    parts = _DIGITS.split(text)
    return True, 0, [float(part) if at % 2 else part for at, part in enumerate(parts)], text


def some_of(names: Iterable[str], most: int = 5) -> str:
    """List the first few names, as `a, b, c and 12 more`."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def joined(separator: str, *parts: str | None) -> str:
    """Join the parts that are neither empty nor None."""
    return separator.join(filter(None, parts))


def grouped(values: Iterable[Value], key: Callable[[Value], Key]) -> dict[Key, list[Value]]:
    """Group values by a key, keeping the order in which they first appear."""
    groups: dict[Key, list[Value]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return groups


def number_markdown(text: str) -> str:
    """Escape a formatted number for Markdown, leaving its brackets and arrow readable."""
    escaped = markdown_text(text.replace(" -> ", " → "))
    # A unit is the user's text, and only `](` or `][` would make a link of brackets.
    if "](" in text or "][" in text:
        return escaped
    return escaped.replace("&#91;", "[").replace("&#93;", "]")
