"""The team's own pages: their bound numbers, and the findings beneath its introduction."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote

from mkdocs.utils.meta import get_data

from benchledger.core.errors import InputError
from benchledger.documents.bindings import Binding, bindings_in, rewritten
from benchledger.documents.library import Cited
from benchledger.documents.markers import ListedFile
from benchledger.site.hosting.folders import PAGES
from benchledger.site.rendering import front_matter
from benchledger.site.views.prose import withdrawn, without_comments
from benchledger.site.views.site import Site

_FINDINGS_HERE = "<!-- findings -->"


def own_page(site: Site, findings: Callable[[], str], name: str, source: str) -> str:
    """Return the text to publish for `site/NAME`. Comments go, since they can name drafts."""
    markdown, meta = get_data(source)
    markdown = _with_todays_numbers(site, f"{PAGES}/{name}", markdown)
    parts = [without_comments(markdown)]
    if name in ("index.md", "README.md") and meta.get("findings") is not False:
        # The findings' own headings would be all the contents, and the cards need the room.
        meta["hide"] = [*meta.get("hide", ()), "toc"]
        before, _, after = markdown.partition(_FINDINGS_HERE)
        parts = [without_comments(before), findings(), without_comments(after)]
    front = front_matter(meta) if meta else ""
    return front + "\n\n".join(parts)


def _with_todays_numbers(site: Site, name: str, markdown: str) -> str:
    """Fill in the bound numbers. Those of a blocked or lapsed finding are withheld."""

    def shown(binding: Binding) -> Binding:
        finding = site.library.findings.get(binding.marker.slug)
        if finding and not binding.error and site.disclosure.is_open(finding):
            return binding
        is_published = finding and finding.status != "draft"
        if not (withdrawal := site.withdrawal_under(finding) if finding and is_published else None):
            site.warnings.append(f"{name}: the numbers of {binding.marker.slug} are withheld.")
            return replace(binding, wanted="(withheld)")
        site.warnings.append(f"{name}: the numbers of {binding.marker.slug} are withdrawn.")
        to_top = "../" * (name.count("/") - 1)
        return replace(binding, wanted=withdrawn(withdrawal, to_top + quote(withdrawal.address)))

    def published(cited: Cited) -> Cited:
        """Hide private text in a result, since a bound table lists its caveats."""
        return replace(cited, result=site.round(cited.stored.id).view_of(cited.result).result)

    try:
        file = ListedFile(name, markdown)
        bindings = bindings_in(site.library, file, redact=published)
    except InputError as error:
        site.warnings.append(f"Withheld: {name}, where {error.problems[0].cause}")
        return "This page is withheld: its bound numbers cannot be checked."
    return rewritten(markdown, [shown(binding) for binding in bindings])
