"""The words that a first-time reader may not know, and how a page explains them in place."""

import re

TERMS = {
    "arm": "One configuration under test, such as a model, a prompt or a version.",
    "baseline": "The arm that the others are compared with.",
    "holdout": "Items kept out of all tuning, so that a result on them cannot have been fitted.",
    "level": "One arm's own score, as opposed to its difference from another arm.",
    "noise floor": "The gap to expect between two runs of one configuration. A change inside it "
    "is never called a change.",
    "round": "One execution of an experiment: every arm's runs, in order. Comparisons stay inside "
    "a round.",
    "sibling": "Another round with the same items, instrument, arms and code.",
    "slice": "The items that share one value of a tag, such as a category.",
    "trial": "One attempt at one item, which is one row of the download.",
    "instrument": "What does the measuring: the scorer, the judge's prompt, the verifier.",
    "publish gate": "The checks that a finding must pass to be shown as current.",
    "95% interval": "The true values that the data do not rule out.",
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
