"""Fixtures with one of everything that the site shows, and ways to read a built site."""

import copy
import html
import re
import shutil

import polars as pl
import pytest

from benchledger.analysis.stopping import fifths_of
from benchledger.core.hashing import hash_file
from benchledger.ledger.store import Ledger
from tests.support.lab import SHARE, THREE_RUNS, Lab, passing, rows
from tests.support.repo import Repo

QUALIFIER = "Retrieval only; not answer accuracy."
MARKUP = '<b id="injected">*x*</b> [y](z) {{ w }} $a$ | `v`'
FORMULA = "=1+1"
ITEMS = [FORMULA, MARKUP, *(f"ask-{n:02}" for n in range(2, 80))]
LONG_ARMS = [f"retriever-with-a-long-name-variant-{n}-and-a-long-ending-too" for n in range(8)]


def answers(solved, rank=0, first=0):
    """40 items from `first`. An arm of a higher rank makes more calls, and takes longer."""
    return rows(
        40,
        item=lambda n: ITEMS[first + n],
        correct=lambda n: int(n * 7 % 40 < solved),
        calls=lambda n: 3 + n % 3 + rank * (1 + (n % 4 == 0)),
        latency=lambda n: (10 + n) * (1 + rank),
    )


def run_lookup(lab, solved=33):
    """It gains 32.5 points (50.0% to 82.5%), and makes 1.25 more calls, against its prediction."""
    return lab.run(answers(20), answers(solved, 1), answers(20), name="lookup")


def latest(lab, experiment):
    return Ledger(lab.root).rounds_of(experiment)[-1].id


def cite(lab, slug, experiment, result="gain", says=None, body="It is {{ it }}.", **keys):
    """Writes a finding on the experiment's latest round."""
    citation = (latest(lab, experiment), result, *filter(None, [says]))
    lab.finding({"it": citation}, slug, body=body, **{"title": f"The {slug} story"} | keys)


def cited_round(lab, slug):
    return re.search('"round": "(.*?)"', lab.repo.read(f"ledger/findings/{slug}.md"))[1]


def block(lab, slug):
    """Makes the finding say what its result does not."""
    lab.repo.edit(f"ledger/findings/{slug}.md", '"}}', '", "says": "equivalent"}}')


def words(lab, address):
    """Of a page, without the frame around it."""
    article = lab.repo.read(f"public/{address}").partition("<article")[2].partition("</article")[0]
    inline = re.sub(r"</?(a|b|code)\b[^>]*>", "", f"<{article}")
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inline)).split())


def round_words(lab, experiment):
    return words(lab, f"rounds/{latest(lab, experiment)}/index.html")


def published(repo):
    """Every file of the site but the theme's own, by its path."""
    public = repo.root / "public"
    files = (path for path in sorted(public.rglob("*")) if path.is_file())
    named = ((path.relative_to(public).as_posix(), path) for path in files)
    return {name: path.read_bytes() for name, path in named if not name.startswith("assets/")}


def mentions(lab, *texts):
    """The published files that hold any of the texts, however escaped and in any letter case."""
    files = [(name, _without_drawing(name, data)) for name, data in published(lab.repo).items()]
    decoded = ((name, html.unescape(data.decode(errors="replace")).lower()) for name, data in files)
    return [name for name, content in decoded if any(text.lower() in content for text in texts)]


def _without_drawing(name, data):
    """A figure's coordinates and pixels can look like any text. Its SVG has all its words."""
    if not name.startswith("figures/"):
        return data
    return b" ".join(re.findall(rb">([^<]*)</text>", data))


def copy_of(lab, folder):
    """With its caches and its old site, which the next build has to replace."""
    other = copy.deepcopy(lab)
    other.repo = Repo(
        shutil.copytree(lab.repo.root, folder, ignore=shutil.ignore_patterns("assets"))
    )
    other.root = other.repo.root
    return other


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Two experiments with their findings, a decision, and the site. It is only to be read."""
    lab = Lab(
        Repo(tmp_path_factory.mktemp("built")),
        80,
        id=ITEMS.__getitem__,
        part=lambda n: ("tune", "eval")[n // 40],
        kind=lambda n: ("plain", MARKUP)[n % 2],
        depth=lambda n: 4 ** (n % 4),
    )
    splits = {
        "tune": {"where": {"part": "tune"}},
        "eval": {"where": {"part": "eval"}, "holdout": True, "looks": 2},
    }
    lab.config["datasets"]["questions"] |= {
        "source": MARKUP,
        "licence": "CC0-1.0",
        "splits": splits,
        "private": False,
    }
    common = {"slices": ["kind"], "qualifier": QUALIFIER}
    lab.declare(
        "lookup",
        **common,
        question="Does the lookup find more?",
        split="tune",
        metrics={"correct": SHARE, "calls": {"better": "lower", "unit": "calls"}},
        claims={
            name: {"metric": metric, "arm": "new", "expect": "improved"}
            for name, metric in (("gain", "correct"), ("thrift", "calls"))
        },
    )
    lab.declare(
        "presets",
        **common,
        question=MARKUP,
        split="eval",
        arms={arm: {"params": {"n": n}} for n, arm in enumerate(("old", "new", "most"))},
        metrics={"correct": SHARE, "latency": {"unit": "ms"}},
        claims={"gain": {"metric": "correct", "arm": "most", "expect": "improved"}},
    )
    run_lookup(lab)
    arms = [answers(solved, rank, first=40) for rank, solved in enumerate((9, 26, 28))]
    lab.run(*arms, arms[0], name="presets")
    cite(lab, "lookup", "lookup", body="Wombats gain {{ it }} over {{ it.sample }}.")
    cite(lab, "presets", "presets")
    header = "status: accepted\nfindings: [lookup]\nrejected: {Guessing: Slow}"
    lab.repo.decision("default", header, "We gain {{ lookup/it.delta }}.")
    lab.repo.commit()
    lab.repo.bench("site")
    return lab


@pytest.fixture(scope="session")
def varied(built, tmp_path_factory):
    """The same, with every other kind of page, figure and banner. It is only to be read."""
    lab = copy_of(built, tmp_path_factory.mktemp("varied") / "team")
    run_lookup(lab)
    quoted = {"x": {"value": 1, "source": "y"}}
    title = f"Platypus </title>{MARKUP}"
    cite(lab, "old-news", "lookup", status="withdrawn", title=title, quoted=quoted)
    lab.repo.bench("withdraw", latest(lab, "lookup"), "--reason", MARKUP)
    run_lookup(lab)
    cite(lab, "held-back", "lookup", says="equivalent")
    _add_a_board(lab)
    _add_a_rival(lab)
    _add_a_suite(lab)
    _add_an_audit(lab)
    _add_an_early_stop(lab)
    lab.repo.decision("next", "status: accepted\nsupersedes: [default]")
    lab.repo.write("site/index.md", "# Our lab\n\nWe study marsupials.[^1]\n\n[^1]: Mostly.\n")
    lab.repo.write("site/lab.css", ":root { --bl-series-2: rgb(1, 120, 3); --bl-paper: #fffaf0; }")
    lab.repo.write("mkdocs.yml", "site_name: Lab\nextra_css: [lab.css]\n")
    lab.repo.bench("site")
    return lab


def _add_a_board(lab):
    lab.declare(
        "board",
        split="tune",
        arms={arm: {"params": {"n": n}} for n, arm in enumerate(LONG_ARMS)},
        baseline=LONG_ARMS[0],
        metrics={
            "correct": SHARE,
            "calls": {"better": "lower", "unit": "calls"},
            "latency": {"unit": "ms"},
        },
        axis="depth",
        claims=None,
    )
    arms = [answers(4 + 5 * rank, rank) for rank in range(8)]
    lab.run(*arms, arms[0], name="board")
    cite(lab, "board", "board", "ranking/correct", topic="Boards")


def _add_a_rival(lab):
    """We are slower than it, but within our target; and its baseline drifts."""
    lab.declare(
        "race",
        split="tune",
        arms={"old": {"label": "their engine", "role": "rival"}, "new": {"label": "our engine"}},
        order=["old", "new"] * 3,
        metrics={"latency": {"label": "search time", "unit": "ms"}},
        claims={
            "gain": {"metric": "latency", "arm": "new", "expect": "no-worse", "margin": "150%"}
        },
    )
    runs = [
        [row | {"latency": row["latency"] * (1 + n / 200)} for row in answers(0, n % 2)]
        for n in range(6)
    ]
    lab.run(*runs, name="race")
    summary = "We take {{ it.arm_value }}."
    cite(lab, "race", "race", summary=summary, topic="Speed", featured=True)


def _add_a_suite(lab):
    """The gain in `chat` falls to nothing certain once errata leave out six of its items."""
    for name, size in (("chat", 20), ("notes", 12)):
        add_dataset(lab, name, [{"id": f"{name}-{n}"} for n in range(size)], licence="MIT")
    lab.declare(
        "suite",
        dataset=["chat", "notes"],
        order=THREE_RUNS,
        average={"weights": {"chat": 3, "notes": 1}},
    )

    def both(solved):
        chat = rows(20, item="chat-{}".format, correct=lambda n: int(n < solved))
        return chat, rows(12, item="notes-{}".format, correct=lambda n: n % 2)

    lab.run(*both(5), *both(13), *both(5), name="suite")
    errata = "".join(f"chat-{n},Two answers are right.\n" for n in range(5, 11))
    lab.repo.write("errata.csv", f"item,reason\n{errata}")
    lab.config["datasets"]["chat"]["errata"] = "errata.csv"
    lab.save()
    lab.repo.bench("reanalyse", "suite")
    cite(lab, "suite", "suite", says="inconclusive", topic="Boards")


def add_dataset(lab, name, table, **keys):
    path = lab.save_rows(f"{name}.jsonl", table)
    lab.config["datasets"][name] = {"path": path, "sha256": hash_file(lab.root / path), **keys}


def _add_an_audit(lab):
    """Of two judged rounds, one is audited: its judge passes 14 wrong answers of the new arm."""
    old, new = (
        [row | {"answer": f"{row['item']} is {n < right}"} for n, row in enumerate(table)]
        for table, right in ((passing(10, 40), 10), (passing(38, 40), 24))
    )
    files = [f"{arm}={lab.save_rows(f'{arm}.jsonl', t)}" for arm, t in (("old", old), ("new", new))]
    imported = {"arms": {"old": {}, "new": {}}, "baseline": "old", "metrics": {"correct": SHARE}}
    for name in ("judged", "audited"):
        lab.config["experiments"][name] = {
            "model": "none",
            "judge": f"{name}-2026-01-01",
            **imported,
        }
        lab.save()
        lab.repo.bench("import", name, *files)
        cite(lab, name, name, "correct/new/old", status="exploratory")
    lab.repo.bench("audit", "sample", "audited", "--items", 40, "--out", ".lab/sheet.csv")
    sheet = pl.read_csv(lab.root / ".lab/sheet.csv")
    sheet = sheet.with_columns(label=pl.col("answer").str.ends_with("True").cast(int))
    sheet.write_csv(lab.root / ".lab/sheet.csv")
    lab.repo.bench("audit", "record", "audited", ".lab/sheet.csv", "--by", "exact match")


def _add_an_early_stop(lab):
    """It is settled after the first fifth."""
    add_dataset(lab, "many", [{"id": f"m{n}"} for n in range(100)])
    lab.declare("early", dataset="many", stop="early")
    fifth = fifths_of([f"m{n}" for n in range(100)])[0]
    old, new = ([{"item": item, "correct": score} for item in fifth] for score in (0, 1))
    lab.run(old, new, old, name="early")
    cite(lab, "early", "early", says="improved")


@pytest.fixture
def showcase(built, tmp_path):
    """A copy of `built`, to change."""
    return copy_of(built, tmp_path / "a showcase")
