"""Fills templates, escaping every value so that it is plain text in both Markdown and HTML."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from benchledger.core.phrases import subject
from benchledger.core.text import counted, markdown_text
from benchledger.gate.rulebook import RULES
from benchledger.report.result_view import state
from benchledger.site import addresses, glossary

File = tuple[str, bytes]

_TOP = "\x00"
"""A placeholder for the path to the site's root, until the page's address is known."""
_GLOSSARY = "statistics.html"
# Search drops the tags, so without a space after these the words would run together.
_CELL_END = re.compile(r'</d[td]>|(?=<span class="bl-note">)')


def text(value: object) -> Markup:
    return value if isinstance(value, Markup) else _escaped("" if value is None else str(value))


@lru_cache(maxsize=4096)
def _escaped(plain: str) -> Markup:
    return Markup(markdown_text(plain).replace('"', "&#34;"))


def code_spans(sentence: str) -> Markup:
    """Escape a sentence, and turn what it has in backticks into `<code>`."""
    return Markup(re.sub("&#96;(.+?)&#96;", r"<code>\1</code>", str(text(sentence))))


def lines(code: str) -> Markup:
    """Escape code for `<pre>`, keeping its indentation but using one line of the page's source."""
    indented = ("&#32;" * (len(x) - len(x.lstrip())) + str(text(x)) for x in code.split("\n"))
    return Markup("&#10;".join(indented))


def link(address: str) -> Markup:
    """Turn an address relative to the site's root into a link from the current page."""
    path, mark, query = address.partition("?rows=")
    return Markup(_TOP + quote(path, safe="/#") + mark + query)


def day(moment: date | None) -> str:
    return f"{moment.day} {moment:%B %Y}" if moment else ""


def page(template: str, address: str, **values: object) -> File:
    """Render a page. Its template sets `title`, and may override the other keys below."""
    module = _JINJA.get_template(f"{template}.md.jinja").make_module(values)
    keys: dict[str, Any] = {"searchable": True, "contents": True, "boost": 1, "card": {}}
    keys |= vars(module)
    header = {
        "title": text(keys["title"]),
        "search": {"exclude": not keys["searchable"], "boost": keys["boost"]},
        "hide": [] if keys["contents"] else ["toc"],
        "open_graph": {name: text(value) for name, value in keys["card"].items()},
    }
    markdown = front_matter(header) + _body(str(module), address) + "\n"
    return addresses.source(address), markdown.encode()


def fragment(template: str, address: str, **values: object) -> str:
    """Render a part of the page at `address`."""
    return _body(_JINJA.get_template(f"{template}.md.jinja").render(values), address)


def _body(rendered: str, address: str) -> str:
    # Templates are indented for their readers, and Markdown would take that for code.
    body = "\n".join(line.strip() for line in rendered.split("\n"))
    body = body if address == _GLOSSARY else glossary.explained(body, link(_GLOSSARY))
    return _CELL_END.sub(r"\g<0> ", body).replace(_TOP, "../" * address.count("/"))


def front_matter(keys: Mapping[str, object]) -> str:
    """Write each value as JSON, which YAML reads. A date stays a date."""
    dumps = partial(json.dumps, ensure_ascii=False, default=str)
    pairs = (f"{dumps(k)}: {v if isinstance(v, date) else dumps(v)}" for k, v in keys.items())
    return "\n".join(["---", *pairs, "---", ""])


def minute(moment: datetime | None, *, with_day: bool = True) -> str:
    if moment is None:
        return "unknown"
    utc = moment.astimezone(UTC)
    return f"{day(utc)}, {utc:%H:%M} UTC" if with_day else f"{utc:%H:%M:%S} UTC"


_JINJA = Environment(
    loader=PackageLoader("benchledger.site"),
    autoescape=True,
    finalize=text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    optimized=False,  # Folding constants takes longer than it saves in one build.
)
_FILTERS = (code_spans, lines, link, day, minute, state, counted, subject, json.dumps)
_JINJA.filters |= {each.__name__: each for each in _FILTERS} | {"thousands": "{:,}".format}
_JINJA.globals |= {"at": addresses, "glossary": glossary, "built_in_rules": RULES}
