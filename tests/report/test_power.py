import pytest

from tests.support.chance import around, solves
from tests.support.lab import GAIN, SHARE, THREE_RUNS, Lab, passing, rows


def options(lab, *arguments):
    [need] = lab.repo.json("power", "trial", *arguments)["needs"]
    return need["options"]


def test_the_items_needed_follow_the_formula_and_cost_what_the_pilot_did(lab):
    lab.declare(metrics={"correct": SHARE, "cost_usd": {"better": "lower"}}, order=THREE_RUNS)
    lab.run(*(passing(n, cost_usd=0.01) for n in (30, 45, 30)))
    items = options(lab, "--effect", "0.05")[0]
    variance = 0.25 * 0.75 * 60 / 59
    assert (items["now"], items["count"]) == (60, round(2.8**2 * variance / 0.05**2))
    assert items["cost_usd"] == pytest.approx(3 * 0.01 * items["count"])
    assert options(lab, "--effect", "10%")[0]["count"] == items["count"]
    text = " ".join(lab.repo.bench("power", "trial", "--effect", "0.05").stdout.split())
    assert "That is enough to find 25.0 points" in lab.bench("power", "trial").stdout
    assert "To find 5.0 points four times in five" in text and "items 60 598 $17.94" in text


def test_a_large_enough_round_is_told_so_once_and_a_bad_option_gets_a_remedy(lab):
    lab.declare(claims={"gain": GAIN, "safe": GAIN | {"expect": "no-worse", "margin": 0.1}})
    lab.honest_run()
    assert len(lab.repo.json("power", "trial", "--effect", "0.1")["needs"]) == 1
    assert "enough to find 33.3 points" in lab.bench("power", "trial", "--effect", "0.333").stdout
    for effect in ("lots", "nan", "0"):
        assert "0.05 or 5%" in lab.bench("power", "trial", "--effect", effect, status=2).stderr
    assert "'correct'" in lab.bench("power", "trial", "--metric", "corect", status=2).stderr


def test_runs_that_shift_need_more_items_and_more_runs_together(lab):
    lab.declare().run(passing(30), passing(50), passing(34))
    *alone, together = options(lab, "--effect", "0.03")
    assert [option["count"] for option in alone] == [None, None, None]
    assert together["count"] > 60 and together["runs"] > 2


def test_show_and_power_agree_on_clustered_items(repo):
    lab = Lab(repo, 120, topic=lambda i: i // 20).declare(cluster="topic")
    old = rows(120, correct=lambda i: solves(i, 0.5, 0))
    new = rows(120, correct=lambda i: solves(i, (0.95, 0.2)[i // 20 % 2], 1))
    lab.run(old, new, old)
    assert options(lab)[0]["count"] == lab.results()["gain"]["items_needed"]


def test_more_runs_of_a_workload_resolve_a_small_change_of_time(lab):
    keys = {"metrics": {"time": {"unit": "ms"}}, "order": ["old", "new"] * 3}
    lab.declare(dataset=None, unit="trial", claims=None, **keys)
    lab.run(*([{"item": "build", "time": around(100, n, i)} for i in range(8)] for n in range(6)))
    trials, runs = options(lab, "--effect", "3%")
    assert trials["count"] is None and 3 < runs["count"] < 100


def test_one_arm_has_no_effect_to_resolve(lab):
    lab.declare(arms={"new": {}}, baseline=None, claims=None).run(passing(30), passing(30))
    assert "compares no arms" in lab.repo.bench("power", "trial", status=2).stderr


def test_an_undeclared_cost_and_a_bare_cost_are_prices_but_earnings_are_not(lab):
    earned = {"better": "higher", "unit": "USD"}
    lab.declare(metrics={"correct": SHARE, "revenue": earned}, order=THREE_RUNS)
    lab.run(*(passing(n, cost_usd=0.01, revenue=5) for n in (30, 45, 30)))
    items = options(lab)[0]
    assert items["cost_usd"] == pytest.approx(3 * 0.01 * items["count"])
    lab.declare(metrics={"correct": SHARE, "cost": {"better": "lower"}}, order=THREE_RUNS)
    lab.run(*(passing(n, cost=0.02) for n in (30, 45, 30)))
    assert options(lab)[0]["cost_usd"] == pytest.approx(2 * items["cost_usd"])
