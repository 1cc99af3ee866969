"""A remedy is something that the team has not done already, and that would help."""

from tests.support.lab import GAIN, passing


def test_a_claim_between_candidates_is_told_to_rerun_one_of_them(lab):
    arms = {"old": {}, "rival": {}, "new": {}}
    lab.declare(arms=arms, claims={"gain": GAIN | {"against": "rival"}}, order=[*arms, "old"])
    lab.run(passing(20), passing(30), passing(50), passing(20))
    report = lab.gate("trial")
    assert report.blocking == {"noise-floor"}
    assert "Name rival or new twice in `order`" in report.says("noise-floor")


def test_a_drifted_round_is_not_told_to_publish_a_null(lab):
    lab.declare().run(passing(10), passing(35), passing(45))
    report = lab.gate("trial")
    assert "drift" in report.blocking and "as inconclusive" not in report.says("noise-floor")


def test_a_blocked_finding_is_told_of_a_newer_round_and_each_objection_has_a_code(lab):
    first = lab.declare(order=["old", "new"]).run(passing(30), passing(50))
    lab.finding({"gain": (first, "gain", "improved")})
    assert "newer round" not in lab.gate().says("noise-floor")
    lab.declare().honest_run()
    report = lab.gate()
    assert "change `round` in ledger/findings/result.md" in report.says("noise-floor")
    codes = {c["rule"]: c["code"] for c in report.checks if c["outcome"] in ("block", "warn")}
    assert codes["noise-floor"] == "floor-unmeasured" and all(codes.values())
