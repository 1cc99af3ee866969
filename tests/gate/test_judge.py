from xml.etree import ElementTree

import pytest

from benchledger.core.rule_ids import RuleId
from tests.support.lab import passing

TWO_CHANGES = {"old": {}, "new": {"params": {"lookup": True, "rerank": True}}}


def with_a_warning(lab):
    """Write a finding whose only flaw is the warning of `one-variable`."""
    lab.evidence = {"gain": (lab.declare(arms=TWO_CHANGES).honest_run(), "gain", "improved")}
    lab.finding(lab.evidence)


@pytest.fixture
def warned(prepared):
    return prepared(with_a_warning)


def test_a_gate_with_nothing_to_check_fails_and_says_so(lab):
    lab.declare()
    for name in ((), ("trial",)):
        assert "nothing to check" in lab.repo.bench("publish-gate", *name, status=1).stdout


def test_an_unknown_name_is_bad_usage(warned):
    assert "Did you mean 'result'" in warned.repo.bench("publish-gate", "reslt", status=2).stderr


def test_a_finding_does_not_pass_for_a_later_round_of_the_experiment_of_its_name(lab):
    lab.finding({"gain": (lab.declare().honest_run(), "gain", "improved")}, slug="trial")
    assert {check["subject"] for check in lab.gate("trial").checks} == {"trial"}
    lab.repo.write("system.txt", "2\n")
    worse = lab.run(passing(30), passing(10), passing(30))
    blocks = [c for c in lab.gate("trial").checks if c["outcome"] == "block"]
    assert [(check["subject"], check["rule"]) for check in blocks] == [(worse, "verdict")]
    assert lab.gate("ledger/findings/trial.md").passed


def test_a_team_can_make_a_warning_block(warned):
    assert warned.gate().passed
    warned.save(gate={"strict": ["one-variable"]})
    assert warned.gate().blocking == {"one-variable"}


def test_a_waiver_stays_visible_with_its_reason(warned):
    warned.save(gate={"strict": True})
    warned.finding(warned.evidence, waive={"one-variable": "They only work together."})
    printed = warned.repo.bench("publish-gate").stdout
    assert "waived one-variable:" in printed and "because: They only work together." in printed


def test_only_current_findings_must_pass(lab):
    evidence = {
        "gain": (lab.declare().run(passing(30), passing(31), passing(30)), "gain", "improved")
    }
    lab.finding(evidence, status="exploratory")
    report = lab.gate()
    assert report.passed and any(check["outcome"] == "block" for check in report.checks)
    lab.finding(evidence, slug="next", status="draft")
    assert lab.gate().passed and lab.gate("next").blocking == {"verdict"}


def test_an_unreadable_finding_blocks_with_its_line(warned):
    warned.repo.write("ledger/findings/typo.md", "---\ntitle: A\nstatus: curent\n---\n")
    assert "ledger/findings/typo.md, line 3" in warned.repo.bench("publish-gate", status=1).stdout


def test_an_unknown_model_blocks(lab):
    lab.save()
    runs = (("old", 30), ("new", 50), ("old", 31))
    files = [f"{arm}={lab.save_rows(f'{n}.jsonl', passing(n))}" for arm, n in runs]
    lab.repo.bench("import", "unnamed", *files)
    assert lab.gate("unnamed").blocking == {"schema"}
    lab.repo.bench("import", "named", *files, "--model", "small")
    assert lab.gate("named").passes("schema")


def test_junit_has_a_failure_for_each_block(warned):
    warned.save(gate={"strict": ["one-variable"]})
    warned.repo.bench("publish-gate", "--junit", "gate.xml", status=1)
    root = ElementTree.parse(warned.repo.root / "gate.xml").getroot()
    assert [case.get("name") for case in root.findall(".//testcase[failure]")] == ["one-variable"]
    assert root.get("failures") == "1"


def test_github_gets_annotations_and_json_stays_json(warned, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    annotation = "::warning file=ledger/findings/result.md,title=one-variable%3A result::"
    assert annotation in warned.repo.bench("publish-gate").stdout
    assert warned.gate().passed


def test_markdown_keeps_a_waiver_as_text(warned):
    warned.finding(warned.evidence, waive={"one-variable": "<img src=x> [a](b) @team"})
    printed = warned.repo.bench("publish-gate", "--markdown").stdout
    assert "**waived one-variable:**" in printed
    assert not any(markup in printed for markup in ("<img", "[a](b)", "@team"))


def test_the_gate_and_verify_execute_nothing_of_the_project(warned):
    warned.declare(state={"command": "touch probed"}, command="touch ran")
    warned.gate()
    warned.repo.bench("verify")
    assert not any((warned.repo.root / name).exists() for name in ("probed", "ran"))


def test_explain_knows_every_rule_and_the_teams_own(lab):
    lab.save(gate={"custom": {"no-small-rounds": "select 1 where false"}})
    listed = [rule["id"] for rule in lab.repo.json("explain")["rules"]]
    assert listed == [*RuleId, "no-small-rounds"]
    assert "It cannot be waived" in lab.repo.bench("explain", "drift").stdout
    assert "Did you mean 'drift'" in lab.repo.bench("explain", "drfit", status=2).stderr


def test_exactly_these_rules_cannot_be_waived(lab):
    fixed = {rule["id"] for rule in lab.repo.json("explain")["rules"] if not rule["waivable"]}
    assert fixed == {
        *("sealed", "schema", "still", "drift", "unmeasured"),
        *("tail-samples", "noise-floor", "verdict", "current"),
    }
