"""What a reader can take from a finding's page."""

import html
import re
import subprocess
import sys

import pytest

from tests.support.lab import Lab
from tests.support.repo import Repo
from tests.support.showcase import cite, latest, published, words

URL = "https://example.org/bench/"
TITLE = 'R&D gains "10%" <now>'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(Repo(tmp_path_factory.mktemp("cited")))
    for name in ("trial", "other"):
        lab.declare(name)
        lab.honest_run(name)
    cite(lab, "gain", "trial", title=TITLE, body="From {{ it.baseline_value }}, by {{ it.delta }}.")
    cite(lab, "mistake", "trial", status="withdrawn")
    cite(lab, "untrue", "other", says="regressed")
    lab.write("mkdocs.bench.yml", f"site_name: Our lab\nsite_url: {URL}\n")
    lab.bench("site")
    return lab


def card(lab, slug):
    page = lab.read(f"public/findings/{slug}.html")
    tags = re.findall(r'<meta property="og:(.*?)" content="([^"]*)">', page)
    return {name: html.unescape(value) for name, value in tags}


def test_a_page_offers_its_figure_its_link_and_a_citation(lab):
    page, said = lab.read("public/findings/gain.html"), words(lab, "findings/gain.html")
    assert '"../figures/gain.svg" download' in page and 'rel="bookmark"' in page
    name, address = latest(lab, "trial"), f"{URL}findings/gain.html"
    assert f"{TITLE}. Finding gain, round {name}. {address}" in said
    assert "author = {{Our lab}}, title = {{R\\&D gains" in said and f"url = {{{address}}}" in said
    lab.bench("export", "gain", "--to", "build/gain.svg")
    assert lab.read("public/figures/gain.svg") == lab.read("build/gain.svg")


def test_a_shared_link_shows_the_figure(lab):
    tags = card(lab, "gain")
    assert (tags["title"], tags["image"]) == (TITLE, f"{URL}figures/gain.png")
    assert published(lab)["figures/gain.png"].startswith(b"\x89PNG")


def test_a_withdrawn_finding_says_so_wherever_it_goes_and_a_blocked_one_offers_nothing(lab):
    assert card(lab, "mistake")["title"].startswith("Withdrawn: ")
    assert "note = {Withdrawn finding mistake" in words(lab, "findings/mistake.html")
    assert "Withdrawn: do not rely" in lab.read("public/figures/mistake.svg")
    assert card(lab, "untrue") == {} and "figures/untrue.svg" not in published(lab)


def test_each_number_links_to_its_own_result(lab):
    page = lab.read("public/findings/gain.html")
    links = set(re.findall(r'class="bl-number" href="[^"]*#result-([^"]*)">(.*?)<', page))
    own = {("correct/old", "50.0%"), ("correct/new", "83.3%"), ("gain", "+33.3 points")}
    assert links == own
    target = lab.read(f"public/rounds/{latest(lab, 'trial')}/index.html")
    assert all(f'id="result-{name}"' in target for name, _ in own)


@pytest.mark.end_to_end
def test_a_warm_build_draws_nothing_and_gives_the_same_bytes(lab):
    before = published(lab)
    build = (
        "import benchledger, sys; benchledger.Project().site(); print('matplotlib' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", build], cwd=lab.root, capture_output=True)
    assert run.stdout.strip() == b"False" and published(lab) == before
