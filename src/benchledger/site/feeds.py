"""Writes the files that programs read: `results.json`, the Atom feed and the badges."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from benchledger.core.hashing import short
from benchledger.core.text import printable
from benchledger.report.result_view import ResultView, state
from benchledger.site import addresses
from benchledger.site.views.finding import MOST_HEADLINES, FindingView
from benchledger.site.views.overview import Overview

_BADGE_COLOURS = {"good": "#11683f", "bad": "#b0261c", "warn": "#7d5200", "info": "#1d56a8"}


def results_json(site: Overview) -> bytes:
    findings = [
        {
            "slug": view.slug,
            "title": view.mention.title if view.is_open else None,
            "status": view.status,
            "topic": view.finding.topic if view.is_open else None,
            "page": view.mention.address,
            "evidence": {k: {"round": n.round, **n.to_dict()} for k, n in view.numbers.items()},
        }
        for view in site.findings
    ]
    amendments = [
        notice.amendment.model_dump(mode="json", include={"kind", "created", "instrument"})
        | {"rounds": list(notice.rounds), "reason": notice.reason}
        for notice in site.notices
    ]
    gate = {"passed": site.gate.passed}
    document = {"gate": gate, "findings": findings, "amendments": amendments}
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def feed(site: Overview) -> bytes:
    """List the findings and the retractions. Each new status of a finding is a new entry."""
    top, root = site.settings.url, Element("feed", xmlns="http://www.w3.org/2005/Atom")

    def describe(element: Element, date: datetime, name: str, address: str, **texts: str) -> None:
        SubElement(element, "link", href=top + quote(address))
        texts["id"] = uuid5(NAMESPACE_URL, f"{top or site.settings.name}#{name}").urn
        texts["updated"] = f"{date.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        for tag, text in texts.items():
            SubElement(element, tag).text = re.sub("[\ufffe\uffff]", "", printable(text))

    describe(root, site.updated, "", site.settings.home, title=site.settings.name)
    SubElement(root, "link", rel="self", href=f"{top}feed.xml")
    SubElement(SubElement(root, "author"), "name").text = root.findtext("title")
    entries = []
    for view in site.findings:
        (title, address, status), cited = view.mention, list(view.numbers.values())
        summary = " ".join(map(_in_words, cited if len(cited) <= MOST_HEADLINES else cited[:1]))
        if status != "current":
            title, summary = f"{status.capitalize()}: {title}", f"This finding is {status}."
        entries.append((view.updated, f"{view.slug}/{status}", address, title, summary))
    for notice in site.retractions:
        amendment, rounds = notice.amendment, notice.rounds
        instrument = short(amendment.instrument or "")
        what = ", ".join(rounds) or f"every round with the instrument {instrument}"
        address = next((addresses.of_round(n) for n in rounds if rounds[n]), "experiments.html")
        name = f"{amendment.kind}/{amendment.created.isoformat()}/{what}"
        title = f"{notice.word.capitalize()}: {what}"
        entries.append((amendment.created, name, address, title, notice.reason))
    for date, name, address, title, summary in sorted(entries, key=lambda e: e[0], reverse=True):
        describe(SubElement(root, "entry"), date, name, address, title=title, summary=summary)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _in_words(number: ResultView) -> str:
    stated = f"{number.subject}: {number.value} {number.interval}, {number.verdict or 'a level'}."
    return " ".join([stated, *number.conditions])


def badge(view: FindingView) -> bytes:
    """Draw a badge with the verdict. It has no number, since a qualifier would not fit."""
    label, tone = view.shown_status, state(view.shown_status).tone
    if view.status == "current" and (lead := view.lead):
        label, tone = lead.verdict or label, lead.tone if lead.verdict or lead.goals else tone
        if lead.result.expect == "no-worse":
            label = f"no worse: {lead.goals[0].outcome}"
        if lead.waivers:
            label, tone = f"{label}, with waivers", "warn"
    parts, left = "", 0
    for words, fill in ((view.slug, "#31363e"), (label, _BADGE_COLOURS.get(tone, "#59616c"))):
        width = round(6.4 * len(words)) + 14
        parts += f'<rect x="{left}" width="{width}" height="20" fill="{fill}"/>'
        parts += f'<text x="{left + 7}" y="14" textLength="{width - 14}" fill="#fff">{words}</text>'
        left += width
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left}" height="20" role="img" '
        'font-family="Verdana, DejaVu Sans, sans-serif" font-size="11">'
        f"<title>{view.slug}: {label}</title>{parts}</svg>\n"
    ).encode()
