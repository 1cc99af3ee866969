"""Fills templates so that every value stays text, in Markdown and in HTML alike."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from benchledger.core import numbers
from benchledger.core.text import markdown_text
from benchledger.report.result_view import state
from benchledger.site import addresses, glossary

File = tuple[str, bytes]

# Stands for the way up to the site's top until the page is known. `text` never lets it through.
_TOP = "\x00"
_GLOSSARY = "statistics.html"
# Search drops the tags, so without a space their words would run together.
_CELL_END = re.compile(r'</d[td]>|(?=<span class="bl-note">)')


@dataclass(frozen=True)
class Page:
    file: File
    body: str
    """The page's Markdown, without front matter."""
    title: str
    tab: int | None
    """The page's position among the tabs, if it has one."""


def text(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    return _escaped("" if value is None else str(value))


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


def page(template: str, address: str, **values: object) -> Page:
    """A template sets `title`, and may set `tab`, `contents`, `searchable`, `boost` and `card`."""
    module = _environment().get_template(f"{template}.md.jinja").make_module(values)
    settings = vars(module)
    header = {
        "title": text(settings["title"]),
        "search": {
            "exclude": not settings.get("searchable", True),
            "boost": settings.get("boost", 1),
        },
        "hide": [] if settings.get("contents", True) else ["toc"],
    }
    if "card" in settings:
        header["open_graph"] = {name: text(value) for name, value in settings["card"].items()}
    # Templates are indented for their readers, and Markdown would take that for code.
    body = "\n".join(line.strip() for line in str(module).split("\n"))
    if address != _GLOSSARY:
        body = glossary.explained(body, link(_GLOSSARY))
    body = _CELL_END.sub(r"\g<0> ", body).replace(_TOP, "../" * address.count("/"))
    file = addresses.source(address), f"{front_matter(header)}{body}\n".encode()
    return Page(file, body, settings["title"], settings.get("tab"))


def front_matter(keys: Mapping[str, object]) -> str:
    """Write each value as JSON, which YAML reads. A date stays a date."""
    values = (
        v if isinstance(v, date) else json.dumps(v, ensure_ascii=False, default=str)
        for v in keys.values()
    )
    return "".join(["---\n", *map("{}: {}\n".format, map(json.dumps, keys), values), "---\n"])


def top_pages() -> list[str]:
    """The templates in `pages/`, each of which is one page."""
    names = _environment().list_templates(filter_func=lambda name: name.startswith("pages/"))
    return [name.removeprefix("pages/").removesuffix(".md.jinja") for name in names]


def day(moment: date | None) -> str:
    return f"{moment.day} {moment:%B %Y}" if moment else ""


def minute(moment: datetime | None) -> str:
    if moment is None:
        return "unknown"
    return f"{day(moment.astimezone(UTC))}, {moment.astimezone(UTC):%H:%M} UTC"


def clock(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%H:%M:%S} UTC" if moment else "unknown"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("benchledger.site"),
        autoescape=True,
        finalize=text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        # Folding constants takes longer than it saves in one build.
        optimized=False,
    )
    environment.filters |= {
        "text": text,
        "code_spans": code_spans,
        "clock": clock,
        "link": link,
        "day": day,
        "minute": minute,
        "counted": numbers.counted,
        "thousands": "{:,}".format,
        "state": state,
        "lines": lines,
    }
    environment.globals |= {"at": addresses, "glossary": glossary}
    return environment
