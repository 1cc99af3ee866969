"""Gives the address of each page and file, relative to the site's root."""

import json
import re
from collections.abc import Iterable
from urllib.parse import urlencode

from benchledger.analysis.ranking import is_headline
from benchledger.core.hashing import hash_json, short
from benchledger.core.result import plain_id
from benchledger.report.result_view import ResultView

TABS = {"findings": "Findings", "decisions": "Decisions", "experiments": "Experiments"}
TABS |= {"datasets": "Datasets", "gate": "Publish gate", "statistics": "How to read this"}
"""The title of each template in `pages/`, in the order of the tabs."""

finding = "findings/{}.html".format
decision = "decisions/{}.html".format
badge = "badges/{}.svg".format


def experiment(name: str, page: int = 1) -> str:
    return f"experiments/{name}/{'index' if page == 1 else f'page-{page}'}.html"


def of_round(round_id: str, file: str = "index.html") -> str:
    return f"rounds/{round_id}/{file}"


def download_name(round_id: str, file: str) -> str:
    return f"{round_id.replace('/', '-')}-{file}"


def result_anchor(result_id: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z0-9_./-]+", result_id)
    return f"result-{result_id if is_plain else short(hash_json(result_id))}"


def of_number(number: ResultView, arm: str | None = None) -> str:
    """Link to a result, or to the level of one of its arms if the round has one."""
    name = number.levels.get(arm or "", number.result.id)
    return f"{of_round(number.round)}#{result_anchor(name)}"


def query_of(number: ResultView) -> str:
    """Link to the SQL that recomputes a result, or a ranking's first arm's level."""
    name = plain_id(number.result) if is_headline(number.result) else number.result.id
    return f"{of_round(number.round)}#{result_anchor(name)}"


def rows_of(number: ResultView) -> str:
    """Link to the round's page, with the row finder set to the result's own trials."""
    shown = number.result
    filters = (number.where, shown.slice or {}, *(shown.between or ()))
    arms = (("arm", arm) for arm in (shown.counts if is_headline(shown) else shown.arms))
    return rows(number.round, [*arms, *(pair for tags in filters for pair in tags.items())])


def rows(round_id: str, cells: Iterable[tuple[str, str]]) -> str:
    """Link to the rows that have these cells. Several values of one column are alternatives."""

    def term(text: str) -> str:
        return text if re.fullmatch(r'[^\s="]+', text) else json.dumps(text, ensure_ascii=False)

    terms = " ".join(f"{term(column)}={term(value)}" for column, value in cells)
    return f"{of_round(round_id)}?{urlencode({'rows': terms})}#trial-rows"


def source(address: str) -> str:
    """Name the Markdown file that becomes the page at an address."""
    return f"{address.removesuffix('.html')}.md"


def of_source(name: str) -> str:
    """Return the address that a file of the docs folder gets."""
    return f"{name.removesuffix('.md')}.html" if name.endswith(".md") else name
