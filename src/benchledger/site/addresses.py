"""The address of each page and file, relative to the site's root."""

import json
import re
from collections.abc import Iterable
from urllib.parse import urlencode

from benchledger.analysis.ranking import is_headline
from benchledger.core.hashing import hash_json, short
from benchledger.core.result import plain_id
from benchledger.report.result_view import ResultView

_PLAIN_ID = re.compile(r"[A-Za-z0-9_./-]+")


def finding(slug: str) -> str:
    return f"findings/{slug}.html"


def badge(slug: str) -> str:
    return f"badges/{slug}.svg"


def figure(slug: str, kind: str) -> str:
    return f"figures/{slug}.{kind}"


def decision(slug: str) -> str:
    return f"decisions/{slug}.html"


def experiment(name: str, page: int = 1) -> str:
    return f"experiments/{name}/{'index' if page == 1 else f'page-{page}'}.html"


def of_round(round_id: str, file: str = "index.html") -> str:
    return f"rounds/{round_id}/{file}"


def result_anchor(result_id: str) -> str:
    return f"result-{result_id if _PLAIN_ID.fullmatch(result_id) else short(hash_json(result_id))}"


def result(round_id: str, result_id: str) -> str:
    return f"{of_round(round_id)}#{result_anchor(result_id)}"


def of_number(number: ResultView) -> str:
    return result(number.round, number.result.id)


def of_score(number: ResultView, arm: str) -> str:
    """One arm's score within a difference: the arm's own level, if the round has one."""
    return result(number.round, number.levels.get(arm, number.result.id))


def query_of(number: ResultView) -> str:
    """A ranking has no query of its own: its value is its first arm's level."""
    shown = number.result
    return result(number.round, plain_id(shown) if is_headline(shown) else shown.id)


def rows_of(number: ResultView) -> str:
    """The round's page, with the row finder set to the result's own trials."""
    shown = number.result
    filters = (number.where, shown.slice or {}, *(shown.between or ()))
    arms = (("arm", arm) for arm in (shown.counts if is_headline(shown) else shown.arms))
    return rows(number.round, [*arms, *(pair for tags in filters for pair in tags.items())])


def rows(round_id: str, cells: Iterable[tuple[str, str]]) -> str:
    """Link to the rows that have these cells. Values of one column are alternatives."""
    terms = " ".join(f"{_term(column)}={_term(value)}" for column, value in cells)
    return f"{of_round(round_id)}?{urlencode({'rows': terms})}#trial-rows"


def download_name(round_id: str, file: str) -> str:
    return f"{round_id.replace('/', '-')}-{file}"


def rule(rule_id: str) -> str:
    return f"gate.html#rule-{rule_id}"


def source(address: str) -> str:
    """The Markdown file that becomes the page."""
    return f"{address.removesuffix('.html')}.md"


def of_source(name: str) -> str:
    """The address that a file of the docs folder gets."""
    return f"{name.removesuffix('.md')}.html" if name.endswith(".md") else name


def _term(text: str) -> str:
    return text if re.fullmatch(r'[^\s="]+', text) else json.dumps(text, ensure_ascii=False)
