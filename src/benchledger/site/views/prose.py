"""Authors' Markdown as HTML, each number linked to its result and followed by its conditions."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from markdown import Markdown
from markdown.treeprocessors import Treeprocessor
from markdown.util import AMP_SUBSTITUTE
from markupsafe import Markup

from benchledger.core.errors import BenchError
from benchledger.documents.lookups import (
    LOOKUP,
    Figure,
    field_text,
    figure_in,
    look_up,
    verdict_suffixes,
)
from benchledger.documents.markdown_code import COMMENT, without_code
from benchledger.documents.new import PROMPTS
from benchledger.documents.records import DECISIONS, FINDINGS, Decision, Finding
from benchledger.ledger.stored import ROUNDS
from benchledger.site import addresses
from benchledger.site.hosting.folders import PAGES
from benchledger.site.hosting.settings import MARKDOWN_EXTENSIONS
from benchledger.site.rendering import link, text, top_pages
from benchledger.site.views.site import Site, Withdrawal, cited_result

# Markdown passes these private-use characters through, and they hold a figure's place.
_OPEN, _CLOSE = "\ue000", "\ue001"
_PLACE = f"{_OPEN}(\\d+){_CLOSE}"
_PARTS = re.compile(f"{_PLACE}|<[^>]*>")
_WORDS = {"subject", "metric", "arm", "baseline", "unit", "expect", "held", "qualifier", "model"}
_PROMPT = rf"(?:{'|'.join(map(re.escape, PROMPTS))})[ \t]*$"
_UNANSWERED = re.compile(rf"^#+ .*\n\s*{_PROMPT}\s*(?=^#|\Z)|^{_PROMPT}", re.M)
"""A prompt that `bench new` left in a document, with its heading if the section has no more."""
_BLOCK_ENDS = ("</p>", "</li>", "</table>")


def prose(
    site: Site, document: Finding | Decision, findings: Mapping[str, Finding] | None = None
) -> Markup:
    """Render a document's prose. A decision's numbers come from `findings`, as it was taken."""
    html, figures = _with_places(site, document, findings or {})
    return _on_one_line(_Filling(site, document, figures).of(html))


def sentence(site: Site, document: Finding) -> Markup:
    """Render one sentence, with no `<p>` and no conditions. `conditions_in` gives those."""
    html, figures = _with_places(site, document, {})
    return _on_one_line(_Filling(site, document, figures).fill(re.sub("</?p>", "", html)))


def conditions_in(site: Site, document: Finding) -> list[str]:
    html, figures = _with_places(site, document, {})
    filling = _Filling(site, document, figures)
    filling.fill(re.sub("</?p>", "", html))
    return list(filling.pending)


def looked_up_in(site: Site, document: Finding) -> list[str]:
    """The names of the results that the text gives."""
    return [piece.name for piece in _pieces(site, document, {}) if isinstance(piece, Figure)]


def withdrawn(withdrawal: Withdrawal, target: str) -> str:
    """What stands in the place of a number that is withdrawn."""
    return f'(<a href="{target}">withdrawn</a>: {text(withdrawal.reason.removesuffix("."))})'


def _on_one_line(html: str) -> Markup:
    """Put HTML on one line, so that MkDocs takes no part of it for Markdown."""
    return Markup(html.replace("\n", "&#10;"))


def _with_places(
    site: Site, document: Finding | Decision, findings: Mapping[str, Finding]
) -> tuple[str, list[Figure]]:
    figures: list[Figure] = []
    source = ""
    pieces = list(_pieces(site, document, findings))
    suffixes = verdict_suffixes(pieces)
    for place, piece in enumerate(pieces):
        if isinstance(piece, Figure):
            source += f"{_OPEN}{len(figures)}{_CLOSE}{suffixes.get(place, '')}"
            figures.append(piece)
        else:
            source += piece.replace(_OPEN, "").replace("\x00", "")
    return to_html(source, partial(relink, site, document)), figures


def _pieces(
    site: Site, document: Finding | Decision, findings: Mapping[str, Finding]
) -> Iterator[str | Figure]:
    """Split prose into text and look-ups. A look-up that fails spoils only itself."""
    body, end = _UNANSWERED.sub("", document.body), 0
    for match in LOOKUP.finditer(without_code(body)):
        yield body[end : match.start()]
        end = match.end()
        slug, _, target = (match[1] or "").strip().partition("/")
        with suppress(BenchError):
            if slug in findings and findings[slug].status != "draft":
                yield look_up(site.library, findings[slug], target)
                continue
        try:
            yield figure_in(site.library, document, match[1] or "")
        except BenchError:
            site.warnings.append(f"{document.path}: {match[0]} cannot be looked up.")
            yield "(unavailable)"
    yield body[end:]


class _Filling:
    """Puts numbers into HTML, and their conditions after the paragraph, item or table."""

    def __init__(self, site: Site, document: Finding | Decision, figures: list[Figure]) -> None:
        self._is_own_page = isinstance(document, Finding)
        self._site = site
        self._figures = figures
        self.pending: dict[str, None] = {}
        self._is_in_link = False

    def of(self, html: str) -> str:
        return self.fill(html) + self._conditions()

    def fill(self, html: str) -> str:
        return _PARTS.sub(self._part, html)

    def _part(self, match: re.Match[str]) -> str:
        if match[1] is not None:
            return self._figure(self._figures[int(match[1])])
        tag = re.sub(_PLACE, "", match[0])
        if tag.startswith(("<a ", "</a>")):
            self._is_in_link = tag != "</a>"
        if tag not in _BLOCK_ENDS:
            return tag
        return tag + self._conditions() if tag == "</table>" else self._conditions() + tag

    def _figure(self, figure: Figure) -> str:
        site = self._site
        withdrawal = site.withdrawal_under(figure.finding)
        if not site.disclosure.is_open(site.library.findings[figure.finding.slug]):
            return withdrawn(withdrawal, link(withdrawal.address)) if withdrawal else "(withheld)"
        if quote := figure.finding.quoted.get(figure.name):
            self.pending[f"Quoted from {quote.source}, not measured here."] = None
        if figure.cited is None:
            return str(text(figure.text))
        number = cited_result(self._site, figure.finding, figure.cited)
        if number is None:
            return "(unavailable)"
        self.pending |= dict.fromkeys(number.conditions)
        written = text(field_text(replace(figure.cited, result=number.result), figure.field))
        if self._is_in_link or figure.field in _WORDS:
            return f"{written}"
        style = "bl-number bl-struck" if number.is_struck else "bl-number"
        arms = {"baseline_value": number.result.baseline, "arm_value": number.result.arm}
        arm = arms.get(figure.field or "") if number.result.kind == "difference" else None
        target = link(addresses.of_score(number, arm) if arm else addresses.of_number(number))
        shown = f'<a class="{style}" href="{target}">{written}</a>'
        if withdrawal and number.is_struck and not self._is_own_page:
            return f"{shown} {withdrawn(withdrawal, link(withdrawal.address))}"
        return shown

    def _conditions(self) -> str:
        conditions, self.pending = " ".join(self.pending), {}
        return f' <span class="bl-note">{text(conditions)}</span>' if conditions else ""


# The last is how Markdown begins the scrambled link to an e-mail address.
_AS_WRITTEN = ("https://", "http://", "mailto:", "#", f"{AMP_SUBSTITUTE}#109;")
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")


def relink(site: Site, document: Finding | Decision, target: str, is_image: bool) -> str | None:
    """Find a link's address on the site. A broken link only warns, so the build goes on."""
    if target.startswith(_AS_WRITTEN) and not is_image:
        return target
    name, mark, anchor = unquote(target).partition("#")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(document.path), name))
    if address := _team_file(site, path) or _picture(site, path) or _page(site, path):
        return str(link(address + mark + anchor))
    site.warnings.append(f"{document.path}: {target} is not on the site, so it is shown as text.")
    return None


def _team_file(site: Site, path: str) -> str | None:
    if (
        not path.startswith(f"{PAGES}/")
        or "/." in path
        or not (site.workspace.root / path).is_file()
    ):
        return None
    return addresses.of_source(path.removeprefix(f"{PAGES}/").replace("README.md", "index.md"))


def _picture(site: Site, path: str) -> str | None:
    file = site.workspace.root / path
    is_beside = path.startswith((f"{FINDINGS}/", f"{DECISIONS}/")) and not file.is_symlink()
    if not is_beside or not path.lower().endswith(_IMAGES) or not file.is_file():
        return None
    address = path.removeprefix("ledger/")
    site.pictures[address] = file.read_bytes()
    return address


def _page(site: Site, path: str) -> str | None:
    pages = {f.path: addresses.finding(f.slug) for f in site.disclosure.findings}
    pages |= {d.path: addresses.decision(d.slug) for d in site.disclosure.decisions.values()}
    pages |= {f"ledger/{name}.md": f"{name}.html" for name in top_pages()}
    round_id = "/".join(path.removeprefix(f"{ROUNDS}/").split("/")[:2])
    if path.startswith(f"{ROUNDS}/") and round_id in site.disclosure.rounds:
        return addresses.of_round(round_id)
    return pages.get(path)


Relink = Callable[[str, bool], str | None]
"""Takes a target and whether it is an image. Returns the new target, or None to drop it."""


def without_comments(markdown: str) -> str:
    for comment in reversed(list(COMMENT.finditer(without_code(markdown)))):
        markdown = markdown[: comment.start()] + markdown[comment.end() :]
    return markdown


def to_html(text: str, relink: Relink) -> str:
    """Convert Markdown. Raw HTML stays text, comments go, and `#` headings become `##`."""
    markdown = Markdown(extensions=MARKDOWN_EXTENSIONS, extension_configs={"toc": {"marker": ""}})
    markdown.preprocessors.deregister("html_block")
    markdown.inlinePatterns.deregister("html")
    markdown.treeprocessors.register(_Fitting(relink), "fitting", -1)
    return markdown.convert(without_comments(text))


class _Fitting(Treeprocessor):
    def __init__(self, relink: Relink) -> None:
        super().__init__()
        self._relink = relink

    def run(self, root: Element) -> None:
        for element in root.iter():
            if element.tag == "h1":
                element.tag = "h2"
            elif element.tag == "a":
                self._fit_link(element)
            elif element.tag == "img":
                self._fit_image(element)

    def _fit_link(self, element: Element) -> None:
        if (target := self._relink(element.get("href", ""), False)) is None:
            element.tag, element.attrib = "span", {}
        else:
            element.set("href", target)

    def _fit_image(self, element: Element) -> None:
        """An image on another host becomes a link, so that no reader's browser asks for it."""
        source = element.get("src", "")
        if (target := self._relink(source, True)) is not None:
            element.set("src", target)
            return
        element.text = element.get("alt") or source
        element.tag, element.attrib = "span", {}
        if source.startswith(("https://", "http://")):
            element.tag, element.attrib = "a", {"href": source}
