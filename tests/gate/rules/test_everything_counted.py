"""Each rule on counting: its failure is caught, and the nearest honest case passes."""

from tests.support.lab import SHARE, THREE_RUNS, Lab, changed, errored, passing, rows

OLD, NEW = passing(30), passing(50)


def test_denominator_gives_the_counts_when_items_are_missing(lab):
    lab.declare(order=THREE_RUNS).run(OLD, NEW[:56], OLD)
    report = lab.gate("trial")
    assert report.blocking == {"denominator"}
    assert "60 planned = 56 scored + 0 errored + 0 skipped + 4 missing" in report.says(
        "denominator"
    )
    assert "q056" in report.says("denominator")


def test_denominator_passes_the_same_items_reported_as_errors(lab):
    lab.declare().run(errored(OLD, [58, 59]), errored(NEW, range(56, 60)), errored(OLD, [57, 59]))
    assert lab.gate("trial").passes("denominator")


def test_denominator_refuses_unplanned_items_and_empty_values(lab):
    lab.declare().run(OLD, [*NEW, {"item": "extra", "correct": 1}], OLD)
    assert lab.gate("trial").blocking == {"denominator"}
    assert lab.results()["gain"]["n_items"] == 60
    lab.run(OLD, changed(NEW, [59], correct=None), OLD)
    assert lab.gate("trial").blocking == {"denominator"}


def test_a_metric_with_its_own_denominator_may_be_empty_elsewhere(repo):
    lab = Lab(repo, kind=lambda i: "positive" if i < 55 else "negative")
    lab.declare(metrics={"correct": SHARE | {"where": {"kind": "positive"}}})
    lab.run(*(changed(run, range(55, 60), correct=None) for run in (OLD, NEW, OLD)))
    assert lab.gate("trial").passes("denominator")
    assert lab.results()["correct/new"]["arm_value"] == 50 / 55


def test_errors_blocks_past_the_limit(lab):
    lab.declare(order=THREE_RUNS).run(*(errored(run, range(54, 60)) for run in (OLD, NEW, OLD)))
    assert lab.gate("trial").passes("errors")
    lab.run(*(errored(run, range(53, 60)) for run in (OLD, NEW, OLD)))
    report = lab.gate("trial")
    assert report.blocking == {"errors"} and "7 of 60 trials of new" in report.says("errors")
    lab.save(gate={"max_errors": "15%"})
    assert lab.gate("trial").passed


def test_errors_blocks_when_one_arm_has_them_all(lab):
    lab.declare(order=THREE_RUNS).run(OLD, errored(NEW, range(54, 60)), OLD)
    report = lab.gate("trial")
    assert report.blocking == {"errors"}
    assert "0 of 120 in old against 6 of 60 in new" in report.says("errors")


def test_skips_need_a_reason(lab):
    def skipping(**cells):
        return (
            changed(run, [59], status="skipped", correct=None, **cells) for run in (OLD, NEW, OLD)
        )

    lab.declare().run(*skipping(reason="needs a GPU"))
    report = lab.gate("trial")
    assert report.passes("skips") and "q059" in report.says("skips")
    assert lab.results()["gain"]["n_items"] == 59
    lab.run(*skipping())
    assert lab.gate("trial").blocking == {"skips"}


def test_skips_blocks_a_cited_arm_and_no_other(lab):
    lab.declare(arms={"old": {}, "new": {}, "rival": {}})
    round_id = lab.run(OLD, NEW, "rival is not installed", OLD)
    assert lab.gate("trial").passes("skips")
    lab.finding({"lead": (round_id, "correct/rival/old", "inconclusive")})
    report = lab.gate()
    assert {"skips", "unmeasured"} <= report.blocking
    assert "rival is not installed" in report.says("skips")


def test_unmeasured_blocks_an_arm_that_only_errored_whatever_it_scored(lab):
    lab.declare()
    refused = passing(10, status="error", reason="HTTP 402")
    round_id = lab.run(refused, NEW, refused)
    assert lab.results()["gain"]["delta"] is None
    lab.finding({"gain": (round_id, "gain", "improved")}, waive={"unmeasured": "It is fine."})
    report = lab.gate()
    assert "unmeasured" in report.blocking and "cannot be waived" in report.says("unmeasured")


def test_unmeasured_warns_of_a_constant_metric(lab):
    lab.declare(metrics={"correct": SHARE, "stale": SHARE | {"better": "lower"}})
    round_id = lab.run(*(passing(n, stale=0) for n in (30, 50, 30)))
    assert lab.gate("trial").passes("unmeasured")
    lab.finding({"stale": (round_id, "stale/old")})
    assert lab.gate().passed and lab.gate().warning == {"unmeasured"}


def test_unmeasured_blocks_a_citation_of_nothing(lab):
    lab.finding({"gain": (lab.declare().honest_run(), "gian", "improved")})
    report = lab.gate()
    assert report.blocking == {"unmeasured"} and "Did you mean 'gain'" in report.says("unmeasured")
    lab.finding({"gain": ("trial/20200101T000000Z-00000000", "gain", "improved")})
    assert "unmeasured" in lab.gate().blocking


def test_tail_samples_needs_72_for_a_p95(lab):
    for n in (71, 72):
        lab.set_items(n)
        lab.declare(arms={"old": {}}, metrics={"ms": {"unit": "ms", "summary": "p95"}}, claims=None)
        lab.run(rows(n, ms=lambda i: 10 + i), rows(n, ms=lambda i: 10 + i + (-1) ** i))
        assert lab.gate("trial").blocking == ({"tail-samples"} if n == 71 else set())
        assert ("too few samples" in lab.repo.bench("show", "trial").stdout) == (n == 71)


def test_guard_blocks_the_scores_of_an_arm_past_its_limit(lab):
    lab.declare(metrics={"correct": SHARE, "empty": {"range": [0, 1], "guard": {"max": 0.1}}})
    calm = passing(30, empty=0)
    lab.run(calm, passing(50, empty=lambda i: int(i < 6)), calm)
    assert lab.gate("trial").passes("guard")
    lab.run(calm, passing(50, empty=1), calm)
    report = lab.gate("trial")
    assert report.blocking == {"guard"}
    assert "empty is 100.0% for new, and must be at most 10.0%" in report.says("guard")
