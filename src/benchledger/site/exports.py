"""Writes the files that programs read: `results.json`, the Atom feed and the badges."""

import json
from datetime import UTC, datetime
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from benchledger.core.text import printable
from benchledger.report.result_view import state
from benchledger.site import addresses
from benchledger.site.views.finding import FindingView
from benchledger.site.views.overview import Notice, Overview
from benchledger.site.views.site import Site

_BADGE_COLOURS = {"good": "#11683f", "bad": "#b0261c", "warn": "#7d5200", "info": "#1d56a8"}
_BADGE_GREY = "#59616c"


def results_json(overview: Overview) -> bytes:
    document = {
        "gate": {"passed": overview.gate_passed},
        "findings": [
            {
                "slug": view.slug,
                "title": view.mention.title if view.is_open else None,
                "status": view.status,
                "topic": view.topic if view.is_open else None,
                "page": view.mention.address,
                "evidence": {
                    name: {"round": number.round, **number.to_dict()}
                    for name, number in view.numbers.items()
                },
            }
            for view in overview.findings
        ],
        "amendments": [
            notice.amendment.model_dump(mode="json", include={"kind", "created", "instrument"})
            | {"rounds": [name for name, _ in notice.rounds], "reason": notice.reason}
            for notice in overview.notices
        ],
    }
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def feed(site: Site, overview: Overview) -> bytes:
    root = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _describe(root, site, "", site.name, site.home, overview.updated)
    SubElement(root, "link", rel="self", href=f"{site.url}feed.xml")
    SubElement(SubElement(root, "author"), "name").text = _xml(site.name)
    entries = [*map(_finding_entry, overview.findings), *map(_notice_entry, overview.retractions)]
    for name, title, address, updated, summary in sorted(entries, key=lambda e: e[3], reverse=True):
        entry = SubElement(root, "entry")
        _describe(entry, site, name, title, address, updated)
        SubElement(entry, "summary").text = _xml(summary)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def badge(view: FindingView) -> bytes:
    """Draw a badge with the verdict. It has no number, since a qualifier would not fit."""
    label, tone = view.shown_status, state(view.shown_status).tone
    if view.status == "current" and (lead := view.lead):
        label = lead.verdict or label
        tone = lead.tone if lead.verdict or lead.goals else tone
        if lead.result.expect == "no-worse":
            label = f"no worse: {lead.goals[0].outcome}"
        if lead.waivers:
            label, tone = f"{label}, with waivers", "warn"
    colour = _BADGE_COLOURS.get(tone, _BADGE_GREY)
    parts, left = [], 0
    for words, fill in ((view.slug, "#31363e"), (label, colour)):
        width = round(6.4 * len(words)) + 14
        parts.append(
            f'<rect x="{left}" width="{width}" height="20" fill="{fill}"/>'
            f'<text x="{left + 7}" y="14" textLength="{width - 14}" fill="#fff">{words}</text>'
        )
        left += width
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left}" height="20" role="img" '
        'font-family="Verdana, DejaVu Sans, sans-serif" font-size="11">'
        f"<title>{view.slug}: {label}</title>{''.join(parts)}</svg>\n"
    ).encode()


FeedEntry = tuple[str, str, str, datetime, str]


def _finding_entry(view: FindingView) -> FeedEntry:
    """Give each status its own entry, since feed readers do not show an old one again."""
    title = view.mention.title
    results = (
        " ".join(
            [
                f"{n.subject}: {n.value} {n.interval}, {n.verdict or 'a level'}.",
                *n.conditions,
            ]
        )
        for n in view.headlines
    )
    summary = f"This finding is {view.status}."
    if view.status == "current":
        summary = " ".join(results)
    else:
        title = f"{view.status.capitalize()}: {title}"
    return f"{view.slug}/{view.status}", title, view.mention.address, view.updated, summary


def _notice_entry(notice: Notice) -> FeedEntry:
    amendment = notice.amendment
    what = ", ".join(name for name, _ in notice.rounds)
    what = what or f"every round with the instrument {notice.instrument}"
    address = next((addresses.of_round(n) for n, kept in notice.rounds if kept), "experiments.html")
    name = f"{amendment.kind}/{amendment.created.isoformat()}/{what}"
    return name, f"{notice.word.capitalize()}: {what}", address, amendment.created, notice.reason


def _describe(
    element: Element, site: Site, name: str, title: str, address: str, updated: datetime
) -> None:
    SubElement(element, "id").text = uuid5(NAMESPACE_URL, f"{site.url or site.name}#{name}").urn
    SubElement(element, "title").text = _xml(title)
    SubElement(element, "link", href=site.url + quote(address))
    SubElement(element, "updated").text = f"{updated.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _xml(text: str) -> str:
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
