"""Where two features meet, a page still gives the right number and keeps what is hidden."""

import re

import pytest

from tests.support.lab import GAIN, SHARE, THREE_RUNS, errored, passing
from tests.support.showcase import add_dataset, block, cite, latest, mentions, round_words, words

MARKER = "Zanzibar"
WORKLOADS = [f"{MARKER}-{n}" for n in range(4)]
THREE_ARMS = {"old": {}, "mid": {"params": {"n": 1}}, "new": {"params": {"n": 2}}}


def declare_workloads(lab, **keys):
    lab.set_items(4, id=WORKLOADS.__getitem__)
    claims, metrics = {"gain": GAIN | {"metric": "ms"}}, {"ms": {"unit": "ms"}}
    lab.declare(unit="trial", order=THREE_RUNS, metrics=metrics, claims=claims, **keys)


def run_workloads(lab):
    """The new arm saves 10%, 20%, 30% and 40% of the time."""

    def timed(saving):
        return [
            {"item": item, "ms": (100 + trial / 10) * (1 - saving * n)}
            for n, item in enumerate(WORKLOADS, 1)
            for trial in range(8)
        ]

    return lab.run(timed(0), timed(0.1), timed(0))


def test_a_private_workload_is_followed_across_rounds_although_its_stand_in_changes(lab):
    lab.config["datasets"]["questions"]["private"] = True
    declare_workloads(lab)
    rounds = [run_workloads(lab) for _ in range(5)]
    lab.finding({"it": (rounds[-1], f"gain[item={WORKLOADS[0]}]")}, status="exploratory")
    lab.bench("site")
    siblings = words(lab, "findings/result.html").partition(" Siblings ")[2]
    assert re.findall(r"(-\d+)\.0% \[", siblings.partition("Downloads")[0]) == ["-10"] * 4
    history = lab.read("public/experiments/trial/index.html")
    assert re.findall(r"<title>.*? UTC.*?: (-\d+)\.0%", history) == ["-10"] * 5
    assert mentions(lab, MARKER) == []


def test_the_trials_of_an_arm_are_counted_over_all_its_workloads(lab):
    declare_workloads(lab, publish=True)
    run_workloads(lab)
    lab.bench("site")
    assert "Missing old 64 64 0 0 0 new 32 32 0 0 0" in round_words(lab, "trial")


def test_a_failed_claim_is_told_although_another_rounds_claim_of_that_name_held(lab):
    held = lab.declare().honest_run()
    failed = lab.declare("other").run(*[passing(30)] * 3, name="other")
    lab.finding({"here": (held, "gain"), "there": (failed, "gain")}, status="exploratory")
    lab.bench("site")
    assert "1 other prediction: gain" in words(lab, "index.html")
    for name, is_told in (("here", True), ("there", False)):
        lab.bench("export", "result", "--result", name, "--to", "a.md")
        assert ("1 other prediction failed" in lab.read("a.md")) == is_told


def test_a_blocked_findings_verdict_does_not_follow_its_withheld_number(lab):
    lab.declare(order=THREE_RUNS, errors="exclude")
    lab.run(passing(30), errored(passing(42), range(25)), passing(30))
    cite(lab, "gain", "trial", status="exploratory")
    lab.repo.decision("choice", "status: proposed\nfindings: [gain]", "We gain {{ gain/it }}.")
    lab.bench("site")
    assert "] (inconclusive)." in words(lab, "decisions/choice.html")
    cite(lab, "gain", "trial", says="improved")
    lab.bench("site")
    assert "We gain (withheld)." in words(lab, "decisions/choice.html")


def test_a_blocked_metric_is_withheld_from_a_reanalysis_beside_a_published_one(showcase):
    source = latest(showcase, "lookup")
    cite(showcase, "calls", "lookup", result="thrift")
    block(showcase, "calls")
    showcase.config["experiments"]["lookup"]["claims"]["gain"]["margin"] = 0.01
    showcase.save()
    derived = showcase.json("reanalyse", "lookup")["round"]
    for cited in (source, derived):
        showcase.finding({"it": (cited, "gain")}, "lookup", "exploratory")
        showcase.bench("site")
        page = round_words(showcase, "lookup")
        assert "+32.5 points" in page and "+1.25" not in page


def test_errata_and_waivers_hide_ids_as_the_rest_of_the_site_does(lab):
    secret = [{"id": f"{MARKER}-{n}"} for n in range(60)]
    add_dataset(lab, "secret", secret, private=True)
    lab.declare("quokka", dataset="secret")
    answers = (passing(n, item=f"{MARKER}-{{}}".format) for n in (30, 50, 30))
    hidden = lab.run(*answers, name="quokka")
    ids = [f"Where is {MARKER}?", *(f"q{n:03}" for n in range(1, 60))]
    lab.set_items(60, id=ids.__getitem__)
    lab.write("errata.csv", f"item,reason\n{ids[0]},Odd\nq001,It repeats {MARKER}-3\n")
    lab.config["datasets"]["questions"]["errata"] = "errata.csv"
    old, new = (errored(passing(n, item=ids.__getitem__), range(50, 60)) for n in (10, 50))
    lab.declare(order=THREE_RUNS).run(old, new, old)
    cite(lab, "gain", "trial", says="improved", waive={"errors": f"They failed in {hidden} too."})
    lab.bench("site")
    assert "Waived errors: They failed in" in words(lab, "index.html")
    assert "q001 left out It repeats" in words(lab, "datasets.html")
    assert [mentions(lab, x) for x in ("quokka", f"is {MARKER}", f"{MARKER}-3")] == [[]] * 3


def test_a_decision_does_not_name_a_withdrawn_round_that_is_no_longer_public(lab):
    hidden = lab.declare("quokka", code=["judge.txt"]).honest_run("quokka")
    cite(lab, "gain", "quokka", says="improved")
    lab.repo.decision("choice", "status: accepted\nfindings: [gain]", "We gain {{ gain/it }}.")
    lab.commit()
    lab.declare().honest_run()
    cite(lab, "gain", "trial", says="improved")
    lab.bench("withdraw", hidden, "--reason", MARKER)
    lab.bench("site")
    assert "Evidence under this decision was withdrawn" in words(lab, "decisions/choice.html")
    assert mentions(lab, "quokka", MARKER) == []


def test_a_ranking_that_passed_the_gate_is_exported_as_such_with_its_waivers(lab):
    lab.declare(arms=THREE_ARMS, claims=None, order=[*THREE_ARMS, "old"])
    lab.run(*(errored(passing(n), range(50, 60)) for n in (5, 25, 48, 5)))
    cite(lab, "board", "trial", "ranking/correct", waive={"errors": "They timed out."})
    for file in ("a.svg", "a.md"):
        lab.bench("export", "trial", "--result", "ranking/correct", "--to", file)
        assert ["Not gated" in lab.read(file), "timed out" in lab.read(file)] == [False, True]


def test_a_finding_draws_the_result_in_its_summary_although_it_cites_a_ranking(lab):
    metrics = {"correct": SHARE, "calls": {"better": "lower", "unit": "calls"}}
    lab.declare(arms=THREE_ARMS, claims=None, metrics=metrics, order=[*THREE_ARMS, "old"])
    name = lab.run(*(passing(n, calls=lambda i, n=n: n + i % 3) for n in (10, 30, 55, 10)))
    board, calls = (name, "ranking/correct"), (name, "calls/new/old")
    lab.finding({"a": board, "b": calls}, "first", "exploratory", summary="It is {{ b }}.")
    lab.finding({"b": calls, "a": board}, "second", "exploratory", summary="It is {{ a }}.")
    lab.bench("site")
    first, second = (words(lab, f"findings/{slug}.html") for slug in ("first", "second"))
    first, second = (page.partition("Limits")[0] for page in (first, second))
    assert "11 calls" in first and "rank 1" not in first
    assert all(score in second for score in ("16.7%", "50.0%", "91.7%"))


def test_a_ranking_does_not_pass_for_its_leaders_claim_against_chance(lab):
    claims, metrics = {"skill": GAIN | {"against": "chance"}}, {"correct": SHARE | {"chance": 0.25}}
    lab.declare(arms=THREE_ARMS, claims=claims, metrics=metrics, order=[*THREE_ARMS, "old"])
    lab.run(*map(passing, (10, 30, 55, 10)))
    cite(lab, "board", "trial", "ranking/correct")
    lab.bench("site")
    page = words(lab, "findings/board.html")
    assert "preregistered: committed before the round" in page and "prediction held" in page
    assert [said for said in ("but not committed", "undecided") if said in page] == []


@pytest.mark.parametrize("is_private", [True, False])
def test_a_curve_does_not_give_away_the_size_of_a_private_item(lab, is_private):
    lab.config["datasets"]["questions"]["private"] = is_private
    lab.set_items(4, size=lambda n: 7771 * (n + 1))
    metrics = {"ms": {"unit": "ms"}}
    lab.declare(
        unit="trial", order=THREE_RUNS, metrics=metrics, claims=None, axis="size", publish=True
    )

    def timed(slope):
        cells = ((n, trial) for n in range(4) for trial in range(8))
        return [{"item": f"q{n:03}", "ms": 100 + t / 10 + slope * (n - 1.5)} for n, t in cells]

    lab.run(timed(0), timed(20), timed(0))
    lab.bench("site")
    assert (mentions(lab, "between size 15542 and 23313") == []) == is_private
    assert (mentions(lab, "15542") == []) == is_private
