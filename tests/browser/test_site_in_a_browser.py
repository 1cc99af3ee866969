import re
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.showcase import FORMULA, LONG_ARMS, MARKUP, latest, published

# A busy machine can take longer than the default five seconds to load a page.
expect.set_options(timeout=30_000)


def pages(lab):
    return [name for name in published(lab.repo) if name.endswith(".html") and name != "404.html"]


def column(page, name):
    heads = page.locator(".bl-trials th").all_inner_texts()
    return set(page.locator(f".bl-trials td:nth-child({heads.index(name) + 1})").all_inner_texts())


def test_two_clicks_lead_from_a_number_on_the_home_page_to_trial_rows(visit, top):
    page = visit(top)
    page.get_by_role("link", name="+32.5 points").click()
    page.locator("tbody:target").get_by_role("link", name="rows").click()
    expect(page.locator(".bl-trials tbody tr").first).to_be_in_viewport()
    # A page that is opened from a disk can search only the sample of rows that it holds.
    found = "160 found" if top.startswith("http") else "120 found among the rows on this page"
    expect(page.locator(".bl-finder output")).to_contain_text(found)


def test_a_findings_rows_are_those_of_its_result(visit, served):
    page = visit(served, address="findings/presets.html#results")
    page.get_by_role("link", name="rows", exact=True).click()
    expect(page.locator(".bl-finder output")).to_contain_text("160 found among all 200 rows")
    assert column(page, "arm") == {"old", "most"}

    page.goto(f"{served}findings/presets.html#breakdown")
    page.locator(".bl-heat tr", has_text="most").get_by_role("link").nth(2).click()
    page.locator("tbody:target").get_by_role("link", name="rows").click()
    expect(page.locator(".bl-finder output")).to_contain_text("40 found")
    assert (column(page, "arm"), column(page, "kind")) == ({"most"}, {MARKUP})


def test_any_row_can_be_found_and_the_download_is_named_after_its_round(visit, served):
    page = visit(served)
    page.get_by_role("link", name="+32.5 points").click()
    counts = {f"item={FORMULA}": 4, f"item={MARKUP}": 4, "correct=0": 54, "correct=0 arm=new": 14}
    for query, count in counts.items():
        page.get_by_label("Find rows").fill(query)
        expect(page.locator(".bl-finder output")).to_have_text(f"{count} found among all 160 rows")
    with page.expect_download() as download:
        page.get_by_role("link", name="trials.csv").first.click()
    name = download.value.suggested_filename
    assert name == f"lookup-{urlsplit(page.url).path.split('/')[-2]}-trials.csv"
    assert name in page.locator(".bl-query code").first.text_content()


def test_rows_pair_the_arms_come_in_pages_and_explain_a_filter_that_fails(visit, varied, served):
    page = visit(served, 375, address=f"rounds/{latest(varied, 'board')}/index.html#trial-rows")
    field, status = page.get_by_label("Find rows"), page.locator(".bl-finder output")
    field.fill("latency >= 10")
    expect(status).to_have_text("400 found among all 400 rows; showing 1 to 60")
    assert column(page, "arm") == set(LONG_ARMS)
    page.get_by_role("button", name="Next").click()
    expect(status).to_contain_text("showing 61 to 120")
    cells = page.locator(".bl-trials tbody tr").first.locator("td")
    cells.first.scroll_into_view_if_needed()
    expect(cells.nth(2)).to_be_in_viewport(ratio=1)
    assert cells.nth(1).evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    explained = {
        "corect=0": "There is no column “corect”. There are run, arm",
        "status=failed": "No status is “failed”. Its values are ok.",
        "arm>3": "“>” needs a number",
    }
    for query, explanation in explained.items():
        field.fill(query)
        expect(status).to_contain_text(explanation)


@pytest.mark.parametrize("width", [375, 1280])
def test_a_findings_first_screen_has_its_claim_picture_limits_and_trust(visit, served, width):
    page = visit(served, width, address="findings/lookup.html")
    for part in ("h1", ".bl-summary", ".bl-lead-figure", "dt:text('Limits')", "dt:text('Trust')"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("group", name="Trials by arm")).to_be_hidden()
    page.locator(".bl-glance").get_by_role("link", name="noise floor").click()
    expect(page.get_by_role("tooltip")).to_contain_text("between two runs")
    expect(page.get_by_role("tooltip")).to_be_in_viewport(ratio=1)


def test_eight_long_arms_stay_distinct_and_their_table_says_that_it_scrolls(visit, served):
    page = visit(served, 375, address="findings/board.html#breakdown")
    assert page.locator(".bl-lead-figure .bl-label").all_inner_texts() == LONG_ARMS[::-1]
    table = page.locator(".bl-heat")
    expect(table.locator("thead")).to_contain_text("correctcallslatency p50depth=1depth=4depth=16")
    expect(page.locator("#breakdown .bl-hint")).to_contain_text("more columns")
    table.locator("tbody td:last-child").first.scroll_into_view_if_needed()
    expect(table.locator("tbody th").first).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#breakdown .bl-hint")).to_contain_text("back")


@pytest.mark.parametrize(("theme", "good"), [("light", "17, 104, 63"), ("dark", "111, 211, 160")])
def test_a_held_target_is_green_and_a_teams_colour_holds_in_both_schemes(
    visit, served, theme, good
):
    page = visit(served, theme=theme)
    paper = {"light": "255, 250, 240", "dark": "21, 24, 28"}[theme]
    expect(page.locator("body")).to_have_css("background-color", f"rgb({paper})")
    card = page.locator(".bl-card")
    expect(card.locator(".bl-marker path")).to_have_css("fill", f"rgb({good})")
    expect(card.locator(".bl-series-2 .bl-solid")).to_have_css("fill", "rgb(1, 120, 3)")


def test_search_finds_a_round_by_its_id_and_keeps_words_apart(visit, varied, served):
    page, name = visit(served), latest(varied, "presets")
    search = page.get_by_role("textbox", name="Search")
    search.press_sequentially("licence")
    results = page.locator(".md-search-result__list")
    expect(results).to_contain_text("Licence CC0-1.0 Items")
    search.fill(name[:-1])
    search.press(name[-1])
    first = page.locator(".md-search-result__link").first
    expect(first).to_have_attribute("href", re.compile(f"rounds/{name}/"))


def test_search_ranks_a_finding_above_the_rounds_of_its_experiment(visit, served):
    page = visit(served)
    page.get_by_role("textbox", name="Search").press_sequentially("lookup")
    first = page.locator(".md-search-result__link").first
    expect(first).to_have_attribute("href", re.compile("findings/lookup.html.h=lookup$"))


def test_search_finds_a_finding_by_its_prose(visit, top):
    page = visit(top)
    page.get_by_role("textbox", name="Search").press_sequentially("wombats")
    page.locator(".md-search-result__link").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("The lookup story")


def test_markup_in_a_title_stays_text_in_search_results(visit, served):
    page = visit(served)
    page.get_by_role("textbox", name="Search").press_sequentially("platypus")
    expect(page.locator(".md-search-result__list")).to_contain_text("*x*")
    assert page.locator("#injected").count() == 0


@pytest.mark.parametrize(("width", "theme"), [(375, "light"), (1280, "dark")])
def test_every_kind_of_page_fits_and_is_accessible(visit, varied, served, width, theme):
    page, axe, found = visit(served, width, theme), Axe(), []
    # Axe is slow, and the other pages are made of the same parts.
    narrow = ["findings/board", "findings/old-news", "experiments", "gate", "decisions/default"]
    wide = [
        "findings/audited",
        "datasets",
        "experiments/lookup/index",
        f"rounds/{latest(varied, 'race')}/index",
    ]
    examined = [f"{name}.html" for name in ("index", *(narrow if width < 400 else wide))]
    for address in pages(varied) if width < 400 else examined:
        page.goto(served + address)
        page.evaluate("for (const fold of document.querySelectorAll('details')) fold.open = true")
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append((address, "scrolls sideways"))
        if page.locator("#injected").count():
            found.append((address, "took data for markup"))
        if address not in examined:
            continue
        found += [
            (address, violation["id"], violation["nodes"][0]["html"])
            for violation in axe.run(page, {"exclude": ["svg"]}).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
    assert found == []


class _Links(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.ids, self.targets = set(), set()
        self.feed(file.read_text())

    def handle_starttag(self, tag, attrs):
        self.ids |= {value for name, value in attrs if name == "id"}
        self.targets |= {value for name, value in attrs if name in ("href", "src")}


def test_no_link_or_anchor_is_broken(varied):
    public = (varied.repo.root / "public").resolve()
    parsed = {public / name: _Links(public / name) for name in pages(varied)}
    broken = []
    for file, links in parsed.items():
        for url in (url for url in map(urlsplit, links.targets) if not url.scheme):
            target = (file.parent / unquote(url.path)).resolve() if url.path else file
            has_anchor = not url.fragment or unquote(url.fragment) in parsed[target].ids
            if not (target.is_file() and target.is_relative_to(public) and has_anchor):
                broken.append((file.name, url.geturl()))
    assert broken == []
