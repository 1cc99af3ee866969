"""What must never reach public/."""

import json

import pytest

from benchledger.plans.plan import FORMAT
from tests.support.showcase import (
    MARKUP,
    block,
    cite,
    latest,
    mentions,
    published,
    round_words,
    words,
)

GAIN = ("32.5", "0.325", "82.5", "0.825")


def without_figures(project, *texts):
    """A coordinate in a figure can look like any number, so pages are read as words."""
    names = mentions(project, *texts)
    pages = {name: words(project, name) for name in names if name.endswith(".html")}
    return [name for name in names if name not in pages or any(t in pages[name] for t in texts)]


def test_a_blocked_finding_shows_its_checklist_and_none_of_its_words_or_numbers(showcase):
    assert without_figures(showcase, *GAIN)
    showcase.repo.edit("ledger/findings/lookup.md", "title:", "summary: Wombats win.\ntitle:")
    block(showcase, "lookup")
    assert "Shown as blocked: lookup" in showcase.repo.bench("site").stderr
    assert "block verdict" in words(showcase, "findings/lookup.html")
    assert "We gain (withheld)" in words(showcase, "decisions/default.html")
    assert without_figures(showcase, *GAIN, "Wombats", "The lookup story") == []
    assert not list((showcase.repo.root / "public/rounds/lookup").rglob("*.csv"))
    assert "+47.5 points" in words(showcase, "index.html")


@pytest.mark.parametrize(("word", "reason"), [("withheld", ""), ("withdrawn", ": Wrong scorer")])
def test_a_teams_own_page_shows_a_bound_number_only_while_its_finding_passes(
    showcase, word, reason
):
    showcase.repo.write(
        "site/about.md", "Up <!-- bench lookup/it.delta -->+9 points<!-- /bench -->.\n"
    )
    showcase.repo.bench("site")
    assert "Up +32.5 points" in words(showcase, "about.html")
    if word == "withheld":
        block(showcase, "lookup")
    else:
        showcase.repo.bench("withdraw", latest(showcase, "lookup"), "--reason", "Wrong scorer.")
    assert f"site/about.md: the numbers of lookup are {word}" in showcase.repo.bench("site").stderr
    assert f"Up ({word}{reason})" in words(showcase, "about.html")
    assert without_figures(showcase, "+9 points", "+32.5") == []


def test_a_stale_number_in_the_readme_does_not_leak_through_the_gate_page(showcase):
    showcase.repo.write("README.md", "<!-- bench lookup/it.delta -->+1 point<!-- /bench -->\n")
    block(showcase, "lookup")
    showcase.repo.bench("site")
    assert "README.md block" in words(showcase, "gate.html")
    assert without_figures(showcase, *GAIN) == []


def test_a_round_shared_with_a_passing_finding_withholds_only_the_disputed_metric(showcase):
    cite(showcase, "calls", "lookup", result="thrift")
    block(showcase, "calls")
    showcase.repo.bench("site")
    page = words(showcase, "findings/lookup.html")
    assert "+32.5 points" in page
    assert "withheld failed" in page
    assert without_figures(showcase, "1.25") == []
    assert "calls" not in showcase.repo.read(
        f"public/rounds/{latest(showcase, 'lookup')}/trials.csv"
    )


def test_a_draft_is_absent_and_vouches_for_nothing(showcase):
    assert "improved gated" in round_words(showcase, "presets")
    (showcase.repo.root / "ledger/findings/presets.md").unlink()
    showcase.config["experiments"]["presets"]["publish"] = True
    showcase.save()
    cite(showcase, "quokka", "presets", status="draft", supersedes=["lookup"])
    showcase.repo.edit("ledger/decisions/default.md", "[lookup]", "[lookup, quokka]")
    showcase.repo.write("ledger/findings/numbat.md", "---\ntitle: [\nstatus: draft\n---\n")
    showcase.repo.write("artifacts/log.txt", "numbat")
    assert "numbat.md" in showcase.repo.bench("site").stderr
    assert mentions(showcase, "quokka", "numbat") == []
    assert "1 document could not be read" in words(showcase, "index.html")
    assert "improved gated" not in round_words(showcase, "presets")
    assert "improved not gated" in round_words(showcase, "presets")


@pytest.mark.parametrize(
    ("file", "word"),
    [
        ("02-new/trials.csv", "unreadable"),
        ("plan.json", "unreadable"),
        ("seal.json", "interrupted"),
    ],
)
def test_a_damaged_round_loses_its_numbers_and_the_site_still_builds(showcase, file, word):
    (showcase.repo.root / "ledger/rounds" / latest(showcase, "lookup") / file).unlink()
    showcase.repo.bench("site")
    assert word in round_words(showcase, "lookup")
    assert without_figures(showcase, *GAIN) == []


def test_an_amendment_that_cannot_be_read_may_be_a_withdrawal_so_nothing_is_shown(showcase):
    showcase.repo.write("ledger/amendments/20261225T000000Z-withdrawal-0.json", "{")
    showcase.repo.bench("site")
    assert without_figures(showcase, *GAIN, "47.5") == []
    assert not json.loads(showcase.repo.read("public/results.json"))["gate"]["passed"]


def test_text_from_data_stays_text(built):
    assert MARKUP in round_words(built, "lookup")
    pages = {name: data for name, data in published(built.repo).items() if name.endswith(".html")}
    assert [name for name, data in pages.items() if b"<b id=" in data] == []


def test_a_round_from_a_newer_release_stops_no_other_page(showcase):
    plan = f"ledger/rounds/{latest(showcase, 'lookup')}/plan.json"
    showcase.repo.edit(plan, f'"format": {FORMAT}', '"format": 99')
    cite(showcase, "presets", "presets", status="exploratory")
    showcase.repo.bench("site")
    assert "unreadable" in round_words(showcase, "lookup")
    assert "+47.5 points" in words(showcase, "findings/presets.html")


def test_a_number_from_a_withdrawn_round_says_so_wherever_it_survives(showcase):
    showcase.repo.bench("withdraw", latest(showcase, "lookup"), "--reason", "The scorer was wrong.")
    cite(showcase, "lookup", "lookup", status="exploratory")
    showcase.repo.bench("site")
    for page in ("index.html", "decisions/default.html", "experiments/lookup/index.html"):
        assert "Its round is withdrawn." in words(showcase, page)
    assert 'class="bl-number bl-struck"' in showcase.repo.read("public/index.html")
