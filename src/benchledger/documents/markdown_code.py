"""Finds the code in Markdown, where look-ups and markers are only examples."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline

COMMENT = re.compile(r"<!--.*?-->", re.S)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@lru_cache(maxsize=64)
def without_code(text: str) -> str:
    """Replace each character of code with a NUL, so that offsets and line numbers stay valid."""
    if "`" not in text and "~~~" not in text:
        return text
    return blanked(text, _code_ranges(text.replace("\ufeff", " ")))


def blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Replace the characters in each span with NULs, apart from line ends."""
    for start, end in spans:
        text = text[:start] + re.sub(r"[^\r\n]", "\0", text[start:end]) + text[end:]
    return text


def line_at(text: str, offset: int) -> int:
    return 1 + len(re.findall(r"\r\n?|\n", text[:offset]))


def _code_ranges(text: str) -> Iterator[tuple[int, int]]:
    """Locate the code. An unclosed fence is ignored, or a typo would hide every later number."""
    offsets = [0, *accumulate(map(len, _LINE.findall(text)))]
    parser, seen = _parser(), None
    for token in parser.parse(text):
        # Each cell of a table's row has the lines of the whole row.
        if token.type not in ("fence", "inline") or token.map is None or token.map == seen:
            continue
        first, after = seen = token.map
        start, end = offsets[first], offsets[after]
        if token.type == "fence" and len(_LINE.findall(token.content)) == after - first - 2:
            yield start, end
        elif "`" in text[start:end]:
            spans = parser.inline.parse(text[start:end], parser, {}, [])
            yield from ((start + s.meta["start"], start + s.meta["end"]) for s in spans if s.meta)


@cache
def _parser() -> "MarkdownIt":
    """Build a parser that does not take indented text for code, since admonitions are indented."""
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import backtick

    def located_span(state: "StateInline", silent: bool) -> bool:
        start, before = state.pos, len(state.tokens)
        matched = backtick(state, silent)
        if len(state.tokens) > before:
            state.tokens[-1].meta = {"start": start, "end": state.pos}
        return matched

    blocks = ["fence", "blockquote", "list", "heading", "hr", "table"]
    parser = MarkdownIt("zero", {"maxNesting": 100}).enable([*blocks, "escape", "backticks"])
    parser.inline.ruler.at("backticks", located_span)
    parser.core.ruler.enableOnly(["normalize", "block"])
    return parser
