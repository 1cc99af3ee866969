"""Defines the terms that a first-time reader may not know, and links them on each page."""

import re

TERMS = {
    "arm": "One configuration under test, such as a model, a prompt or a version.",
    "baseline": "The arm that the others are compared with.",
    "holdout": "Items that were kept out of all tuning, so that they give an unbiased result.",
    "level": "One arm's own score, as opposed to its difference from another arm.",
    "noise floor": "The gap to expect between two runs of the same configuration.",
    "round": "One execution of an experiment, with all the runs of all its arms.",
    "sibling": "Another round with the same items, instrument, arms and code.",
    "slice": "The items that share one value of a tag, such as a category.",
    "trial": "One attempt at one item, which is one row of the download.",
    "instrument": "The files that do the measuring, such as a scorer or a judge's prompt.",
    "publish gate": "The checks that a finding must pass to be shown as current.",
    "95% interval": "The range of true values that the data do not rule out.",
}

# Links cannot nest, headings are copied into the contents, and the rest are somebody's own words.
_LEFT_ALONE = r"<(a|code|pre|svg|h\d|summary|td|dt|b)\b.*?</\1>|<th scope=\"row\".*?</th>"
_LABEL = r"<span class=\"bl-label\">.*?</span>"
_SECTION = r"(?P<section><details\b[^>]*>|^#.*?$)"
_TERM = rf"(?<![\w/=-])(?P<term>{'|'.join(TERMS)})s?(?![\w/=-])"
_PARTS = re.compile(rf"{_LEFT_ALONE}|{_LABEL}|{_SECTION}|<[^>]*>|{_TERM}", re.I | re.M | re.S)


def anchor(term: str) -> str:
    return f"term-{re.sub(r'[^a-z0-9]+', '-', term)}"


def explained(page: str, glossary: str) -> str:
    """Link the first use of each term in a section to `glossary`, with its meaning as a tooltip."""
    seen: set[str] = set()

    def part(match: re.Match[str]) -> str:
        if match["section"]:
            seen.clear()
        term = (match["term"] or "").lower()
        if not term or term in seen:
            return match[0]
        seen.add(term)
        target = f"{glossary}#{anchor(term)}"
        return f'<a class="bl-term" href="{target}" title="{TERMS[term]}">{match[0]}</a>'

    return _PARTS.sub(part, page)
