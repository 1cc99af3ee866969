import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest

from benchledger.documents.markdown_code import without_code
from docs.navigation import manual_sections
from tests.support.repo import Repo
from tests.support.showcase import (
    block,
    cite,
    mentions,
    published,
    words,
)


def test_a_fresh_clone_builds_the_same_bytes_and_stays_clean(built, tmp_path):
    built.repo.git("clone", "--quiet", ".", tmp_path / "elsewhere")
    clone = Repo(tmp_path / "elsewhere")
    clone.bench("site")
    assert published(clone) == published(built.repo)
    assert clone.git("status", "--porcelain") == ""


def test_an_empty_ledger_builds_without_git(tmp_path):
    project = Repo(tmp_path)
    shutil.rmtree(tmp_path / ".git")
    project.write("bench.yaml", "experiments: {}\n")
    assert "public/index.html" in project.bench("site").stdout
    assert "Nothing has been published yet" in project.read("public/index.html")


def test_a_teams_pages_navigation_and_theme_sit_beside_ours(showcase):
    own = {
        "site/index.md": "# Our lab\n\n[The gain](findings/lookup.md)\n",
        "site/about.md": "# About us\n",
        "mkdocs.yml": "site_name: The manual\n",
        "mkdocs.bench.yml": "site_name: Lab\nsite_url: https://example.org/lab\n"
        "theme: {palette: {primary: teal}}\nplugins: [offline]\n"
        "nav: [index.md, Who: about.md, Rules: gate.md]\n",
    }
    for name, text in own.items():
        showcase.repo.write(name, text)
    showcase.repo.bench("site")
    assert {name: showcase.repo.read(name) for name in own} == own
    assert words(showcase, "index.html").startswith("Our lab The gain passed 2 of 2 current")
    assert "+32.5 points" in words(showcase, "findings.html")
    source = showcase.repo.read("public/index.html")
    assert 'data-md-color-primary="teal"' in source
    assert "iframe-worker" not in source
    places = [source.index(word) for word in ("Findings\n", "Who\n", "Rules\n")]
    assert places == sorted(places)
    assert "https://example.org/lab/findings/lookup.html" in showcase.repo.read("public/feed.xml")
    assert "site/index.md" in showcase.repo.git("status", "--porcelain", "--untracked-files=all")


def test_strict_mode_fails_on_a_teams_broken_link_but_keeps_no_old_number_online(showcase):
    showcase.repo.write("site/about.md", "[Gone](gone.md)\n")
    block(showcase, "lookup")
    assert "gone.md" in showcase.repo.bench("site", status=1).stderr
    assert "32.5" not in words(showcase, "index.html")


def test_the_settings_of_another_site_are_left_out(showcase):
    showcase.repo.write("docs/manual.md", "# Manual\n")
    showcase.repo.write("mkdocs.yml", "site_name: The manual\nnav: [manual.md]\n")
    assert "mkdocs.bench.yml" in showcase.repo.bench("site").stderr
    assert mentions(showcase, "The manual") == []


@pytest.mark.parametrize("text", ["nav: [", "- a list", "theme: [x]", "theme: {name: absent}"])
def test_bad_settings_are_named_and_leave_the_old_site(showcase, text):
    before = published(showcase.repo)
    showcase.repo.write("mkdocs.yml", text)
    assert "mkdocs.yml" in showcase.repo.bench("site", status=2).stderr
    assert published(showcase.repo) == before


@pytest.mark.parametrize("name", ["public/logo.txt", "public/index.html"])
def test_a_teams_files_are_never_deleted(repo, name):
    repo.write("bench.yaml", "experiments: {}\n")
    repo.write(name, "Ours, and in no commit.\n")
    assert "would delete" in repo.bench("site", status=2).stderr
    assert repo.read(name) == "Ours, and in no commit.\n"


@pytest.mark.end_to_end
def test_the_pages_are_also_a_plain_docs_folder_that_mkdocs_alone_builds(showcase):
    showcase.repo.write("site/generated/.gitignore", "# `bench site` writes this folder anew.\n*\n")
    showcase.repo.write("site/generated/old.md", "# What release 0.2 knew of quokkas\n")
    showcase.repo.write("site/index.md", "Up <!-- bench lookup/it.delta -->9<!-- /bench -->.\n")
    showcase.repo.bench("site")
    assert mentions(showcase, "quokka") == []
    plain = showcase.repo.root / "build/site"
    subprocess.run(["mkdocs", "build", "--quiet", "--strict"], cwd=plain, check=True)
    alone = published(SimpleNamespace(root=plain))
    assert (
        alone.keys() | {".benchledger", "search/search_index.js"} == published(showcase.repo).keys()
    )
    assert b"Up +32.5 points" in alone["index.html"] and b"The lookup story" in alone["index.html"]


def test_the_site_of_a_killed_build_is_replaced(repo):
    repo.write("bench.yaml", "experiments: {}\n")
    repo.write("public/.benchledger", "")
    stale = repo.write("public/findings/old.html", "Old\n")
    repo.bench("site")
    assert not stale.exists()


def test_our_manual_links_to_nothing_that_the_site_lacks():
    root = Path(__file__).parents[2]
    assert (root / "site/manual").resolve() == root.resolve() / "docs"
    listed = [page for pages in manual_sections().values() for page in pages]
    assert sorted(listed) == sorted(page.name for page in (root / "docs").glob("*.md"))
    assert [
        name for name in listed if "](../" in without_code((root / "docs" / name).read_text())
    ] == []


@pytest.mark.end_to_end
def test_the_preview_shows_drafts_follows_edits_and_publishes_nothing(showcase):
    cite(showcase, "quokka", "lookup", status="draft", body="First wording.")
    block(showcase, "lookup")
    before = published(showcase.repo)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["bench", "site", "--serve", "--port", str(port)]
    server = subprocess.Popen(command, cwd=showcase.repo.root, stderr=subprocess.DEVNULL)

    def comes_to_say(slug, words):
        deadline, address = time.monotonic() + 120, f"http://127.0.0.1:{port}/findings/{slug}.html"
        while time.monotonic() < deadline and server.poll() is None:
            with suppress(OSError), build_opener(ProxyHandler({})).open(address) as response:
                if words in response.read().decode():
                    return True
            time.sleep(0.2)
        return False

    try:
        assert comes_to_say("quokka", "First wording.")
        assert comes_to_say("lookup", "Wombats")
        showcase.repo.edit("ledger/findings/quokka.md", "First", "Second")
        assert comes_to_say("quokka", "Second wording.")
        showcase.repo.write("mkdocs.bench.yml", "site_name: Newly named\n")
        assert comes_to_say("quokka", "Newly named")
    finally:
        server.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            server.wait(10)
        server.kill()
    assert published(showcase.repo) == before
    assert not list(showcase.repo.root.glob("build/site/**/quokka.*"))


def test_the_preview_says_when_its_port_is_taken(repo):
    repo.write("bench.yaml", "experiments: {}\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = repo.bench("site", "--serve", "--port", taken.getsockname()[1], status=2)
    assert "--port" in run.stderr
    assert "Previewing" not in run.output


@pytest.mark.end_to_end
def test_a_manual_that_mkdocs_built_into_site_is_not_published(showcase):
    showcase.repo.write("mkdocs.yml", "site_name: Manual\n")
    showcase.repo.write("docs/index.md", "# Our private manual\n")
    subprocess.run(["mkdocs", "build", "--quiet"], cwd=showcase.repo.root, check=True)
    assert "holds a site that MkDocs built" in showcase.repo.bench("site").stderr
    home = showcase.repo.read("public/index.html")
    assert "findings/lookup.html" in home and "private manual" not in home
    assert "private manual" not in showcase.repo.read("public/search/search_index.json")
