"""`bench export`: what leaves stands alone, says what the gate said, and keeps text as text."""

import csv
import os
import resource
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchledger import Project
from tests.support.lab import Lab, passing
from tests.support.repo import Repo
from tests.support.showcase import cite, copy_of, latest

LABEL = r"=50% a_b & $5 or $\x{ #1 ~^ <α>"
QUALIFIER = "Only 10% of R&D_2 questions."


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    lab = Lab(Repo(tmp_path_factory.mktemp("export")))
    lab.declare(arms={"old": {"label": "[old]"}, "new": {"label": LABEL}}, qualifier=QUALIFIER)
    lab.honest_run()
    lab.declare("loose")
    lab.honest_run("loose")
    cite(lab, "gain", "trial", quoted={"paper": {"value": "=63.4%", "source": "Table 2"}})
    lab.commit()
    return lab


@pytest.fixture
def lab(original, tmp_path):
    return copy_of(original, tmp_path / "copy")


def exported(lab, name, file, *options):
    lab.bench("export", name, "--to", file, *options)
    if file.endswith(".svg"):
        return " ".join(" ".join(ElementTree.parse(lab.root / file).getroot().itertext()).split())
    return lab.read(file)


def typeset(lab, body, preamble=""):
    start = rf"\documentclass{{article}}\usepackage{{booktabs}}{preamble}\begin{{document}}"
    lab.write("paper.tex", rf"{start}{body}\end{{document}}")
    run = {"cwd": lab.root, "capture_output": True, "text": True, "errors": "replace"}
    for _ in range(2):
        log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], input="", **run)
        assert log.returncode == 0 and "Overfull" not in log.stdout, log.stdout
    return " ".join(subprocess.run(["pdftotext", "paper.pdf", "-"], **run).stdout.split())


def test_a_figure_stands_alone(lab):
    text, name = exported(lab, "gain", "figure.svg"), latest(lab, "trial")
    date = f"measured {lab.stored(name).plan.created:%Y-%m-%d}"
    interval = lab.results()["gain"]
    for part in ("The gain story", "+33.3 points", "60 items", QUALIFIER, name, date, LABEL):
        assert part in text
    assert f"[{interval['low']:+.1%}".removesuffix("%") in text
    assert "passed the publish gate" in text and "Not gated" not in text


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?")])
def test_the_same_ledger_gives_the_same_figure(lab, kind, start):
    first, again = (Project(lab.root).export("gain", lab.root / f"{n}.{kind}") for n in "ab")
    assert first.read_bytes() == again.read_bytes() and first.read_bytes().startswith(start)


def test_a_spreadsheet_gets_numbers_and_no_formula(lab):
    measured, quoted = csv.DictReader(exported(lab, "gain", "table.csv").splitlines())
    assert float(measured["value"]) == pytest.approx(1 / 3) and measured["gated"] == "True"
    assert QUALIFIER in measured["notes"]
    assert (quoted["kind"], quoted["value"], quoted["gated"]) == ("quoted", "'=63.4%", "False")


def test_a_quoted_figure_is_marked_in_an_exported_table_and_in_a_bound_one(lab):
    lab.write("README.md", "<!-- bench gain table --><!-- /bench -->\n")
    lab.bench("sync")
    for table in (exported(lab, "gain", "table.md"), lab.read("README.md")):
        row = next(line for line in table.splitlines() if "63.4%" in line)
        assert "quoted" in row and "quoted from Table 2" in table
    assert "63.4" not in exported(lab, "gain", "table.md", "--result", "it")


@pytest.mark.parametrize("file", ["a.svg", "a.md", "a.tex", "a.csv"])
def test_what_the_gate_has_not_passed_says_so(lab, file):
    cite(lab, "lead", "trial", status="exploratory")
    assert "Not gated" in exported(lab, "lead", file)
    assert "Not gated" in exported(lab, "loose", file)
    assert "Not gated" in exported(lab, "trial", file, "--result", "correct/old")
    assert "Not gated" not in exported(lab, "trial", file, "--result", "gain")


@pytest.mark.parametrize("word", ["withheld", "withdrawn"])
def test_blocked_and_withdrawn_numbers_do_not_leave(lab, word):
    name = latest(lab, "trial")
    assert "33.3" in exported(lab, "gain", "numbers.tex", "--macros")
    lab.save(gate={"files": ["numbers.tex"]})
    assert lab.gate().passes("numbers")
    if word == "withheld":
        cite(lab, "gain", "trial", says="regressed")
    else:
        lab.bench("withdraw", name, "--reason", "A bug.")
    for source, file in (("gain", "a.svg"), ("gain", "a.csv"), (name, "a.md")):
        assert "Nothing was written" in lab.bench("export", source, "--to", file, status=1).stderr
        assert not (lab.root / file).exists()
    lab.bench("sync")
    synced = lab.read("numbers.tex")
    assert "33.3" not in synced and rf"{{gain/it.delta}}{{({word})}}" in synced
    assert exported(lab, "gain", "numbers.tex", "--macros") == synced


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("gain --to a.docx", ".svg, .png or .pdf"),
        ("gain --to a.md --macros", "Name a .tex file"),
        ("gain --to a.md --result its", "'it'"),
        ("gian --to a.md", "'gain'"),
        ("gain --to mine.tex", "did not write it"),
    ],
)
def test_a_slip_is_explained_and_costs_nothing(lab, arguments, said):
    lab.write("mine.tex", "My paper")
    assert said in lab.bench("export", *arguments.split(), status=2).stderr
    assert lab.read("mine.tex") == "My paper"


@pytest.mark.parametrize("options", [["out/a.md"], ["out/a.pdf"], ["out/a.tex", "--macros"]])
def test_a_disk_that_fills_up_mid_file_leaves_the_earlier_file(lab, options):
    lab.bench("export", "gain", "--to", *options)
    file = lab.root / options[0]
    before = file.read_bytes()
    cite(lab, "gain", "trial", title="Another title")
    # The system then refuses to let any file grow beyond 100 bytes, as a full disk would.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        failed = lab.bench("export", "gain", "--to", *options, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in failed.stderr
    assert file.read_bytes() == before and [*file.parent.iterdir()] == [file]


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", ["a.md", "a.pdf"])
def test_a_kill_mid_file_leaves_the_earlier_file_and_the_next_export_works(lab, name):
    file = Project(lab.root).export("gain", lab.root / "out" / name)
    before = file.read_bytes()
    # The system kills this process at the moment when a file passes 100 bytes.
    script = (
        "import benchledger, resource, signal, sys\n"
        "benchledger.Project().export('loose', 'whole-' + sys.argv[1])\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "benchledger.Project().export('loose', 'out/' + sys.argv[1])"
    )
    killed = subprocess.run([sys.executable, "-c", script, name], cwd=lab.root, capture_output=True)
    assert killed.returncode == -signal.SIGXFSZ
    (partial,) = (other for other in file.parent.iterdir() if other != file)
    assert partial.name.startswith(".") and partial.stat().st_size == 100
    assert file.read_bytes() == before
    lab.bench("export", "loose", "--to", file)
    assert file.read_bytes() == (lab.root / f"whole-{name}").read_bytes()


def test_private_slices_are_hidden_as_on_the_site(repo):
    lab = Lab(repo, kind=lambda n: f"Zanzibar is a sentence and no label of a kind {n % 2}")
    lab.config["datasets"]["questions"]["private"] = True
    lab.declare(slices=["kind"])
    lab.run(passing(30), passing(50), passing(30))
    sliced = next(name for name in lab.results() if "Zanzibar" in name)
    cite(lab, "part", "trial", sliced, status="exploratory")
    for file in ("a.svg", "a.md", "a.tex", "a.csv"):
        for text in (exported(lab, "part", file), exported(lab, "trial", file, "--result", sliced)):
            assert "private-" in text and "Zanzibar" not in text


@pytest.mark.end_to_end
@pytest.mark.skipif(
    not all(map(shutil.which, ("pdflatex", "pdftotext"))) and not os.getenv("BENCH_REQUIRE_TOOLS"),
    reason="pdflatex or pdftotext is not installed",
)
def test_latex_compiles_and_prints_the_labels(lab):
    for file, *options in (("table.tex",), ("numbers.tex", "--macros"), ("figure.pdf",)):
        lab.bench("export", "gain", "--to", file, *options)
    text = typeset(lab, r"\input{table}")
    assert all(part in text for part in ("=50%", "& $5", "#1", "[old]", "+33.3", "quoted"))
    use, macros = r"\section{Up \bench{gain/it.delta}} \bench{gain/it.arm}", r"\input{numbers}"
    text = typeset(lab, use, macros)
    assert "Up +33.3 points (Only 10% of R&D" in text and "& $5" in text
    text = typeset(lab, use + r" \bench{gain/it.qualifier}", macros)
    assert text.count("Only 10%") == 1 and "(Only" not in text
    with pytest.raises(AssertionError, match="No number is named gain/typo"):
        typeset(lab, r"\bench{gain/typo}", macros)


def test_a_doubt_about_the_noise_goes_with_an_exported_figure_and_a_bound_table(repo):
    lab = Lab(repo).declare(order=["old", "new", "new", "old"])
    lab.run(passing(10), passing(58), passing(44), passing(11))
    (doubt,) = (c["message"] for c in lab.results()["gain"]["caveats"] if c["code"] == "runs-vary")
    cite(lab, "gain", "trial")
    lab.write("README.md", "<!-- bench gain table --><!-- /bench -->\n")
    lab.bench("sync")
    assert doubt in exported(lab, "gain", "a.svg") and doubt in lab.read("README.md")
