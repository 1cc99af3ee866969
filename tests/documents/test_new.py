import pytest

from benchledger.documents.library import Library
from benchledger.documents.lookups import split_prose
from benchledger.ledger.workspace import Workspace
from tests.support.lab import passing


def read(desk, slug):
    library = Library(Workspace(desk.root))
    document = library.findings.get(slug) or library.decisions[slug]
    pieces = split_prose(library, document)
    return document, "".join(p if isinstance(p, str) else p.text for p in pieces)


def test_a_new_finding_cites_the_claims_and_types_no_number(desk):
    finding, prose = read(desk, "lookup")
    assert (finding.title, finding.status) == ("Does lookup: find more?", "current")
    assert [(n, c.result, c.says) for n, c in finding.evidence.items()] == [
        ("gain", "gain", "improved")
    ]
    assert not any(character.isdigit() for character in finding.body)
    assert "From 50.0% to 80.0%" in prose
    assert "+30.0 points [" in prose


def test_without_claims_it_cites_the_main_difference(desk):
    finding, _ = read(desk, "other")
    assert [c.result for c in finding.evidence.values()] == ["correct/new/old"]


def test_a_well_run_experiment_passes_the_gate_unedited(desk):
    desk.bench("publish-gate")
    assert desk.objections() == {}


def test_a_failed_prediction_is_stated_and_publishable(desk):
    desk.edit("lookup/system.sh", "solves=32", "solves=21")
    desk.commit()
    desk.bench("run", "lookup")
    desk.bench("new", "finding", "null", "--from", desk.json("show", "lookup")["round"])
    finding, prose = read(desk, "null")
    assert finding.evidence["gain"].says == "inconclusive"
    assert "The verdict is inconclusive." in prose
    assert "inconclusive" not in finding.body
    assert "failed" in prose
    desk.bench("publish-gate", "null")


def test_one_arm_gives_its_level(desk):
    desk.append(
        "bench.yaml",
        "  alone:\n    dataset: other\n    command: sh other/system.sh\n    model: none\n"
        "    question: Is accuracy still 50.0%?\n"
        "    arms: {old: {}}\n    metrics: {correct: {better: higher, range: [0, 1]}}\n",
    )
    desk.bench("run", "alone")
    desk.bench("new", "finding", "the-level", "--from", "alone")
    finding, prose = read(desk, "the-level")
    assert finding.title == "How does old do on correct?"
    assert "old measured 50.0% [" in prose


@pytest.mark.parametrize(
    ("slug", "source", "cause"),
    [
        ("lookup", "other", "already exists"),
        ("LOOKUP", "other", "already exists"),
        ("../outside", "other", "is not safe"),
        ("README", "other", "Choose another name"),
        ("fresh", "lookpu", "Did you mean 'lookup'"),
    ],
)
def test_a_refused_finding_writes_nothing(desk, slug, source, cause):
    assert cause in desk.bench("new", "finding", slug, "--from", source, status=2).stderr
    assert desk.git("status", "--porcelain") == ""


def test_a_new_decision_is_a_proposal_on_its_findings(desk):
    made = desk.bench("new", "decision", "turn-it-on", "--from", "lookup")
    assert made.stdout == "ledger/decisions/turn-it-on.md\n"
    decision, prose = read(desk, "turn-it-on")
    assert (decision.status, decision.findings) == ("proposed", ("lookup",))
    assert "+30.0 points" in prose
    desk.bench("new", "decision", "turn-it-on", status=2)
    desk.bench("new", "decision", "bare")
    assert desk.objections() == {}


def test_a_finding_on_an_import_asks_a_question_and_cites_every_measured_workload(repo):
    repo.write("bench.yaml", "experiments: {}\n")
    for arm, base in {"old": 20, "new": 10}.items():
        rows = (f"{w},{base + n},ok\nbroken,,error\n" for w in ("read", "write") for n in range(6))
        repo.write(f"{arm}.csv", "item,time_ms,status\n" + "".join(rows))
    repo.bench("import", "io", "old.csv", "new.csv", "--unit", "trial", "--model", "none")
    repo.bench("new", "finding", "io", "--from", "io")
    finding, _ = read(repo, "io")
    assert finding.title == "How does new compare with old on time_ms?"
    assert list(finding.evidence) == ["time_ms-new-read", "time_ms-new-write"]


def test_a_ranking_is_cited_with_its_leaders_gain_over_the_baseline(lab):
    arms = {name: {"params": {"n": n}} for n, name in enumerate(("old", "mid", "new"))}
    lab.declare(arms=arms, claims=None, order=[*arms, "old"]).run(*map(passing, (20, 48, 50, 20)))
    lab.bench("new", "finding", "board", "--from", "trial")
    finding, _ = read(lab, "board")
    assert [c.result for c in finding.evidence.values()] == ["ranking/correct", "correct/new/old"]
    assert lab.gate().passed
