"""Head-to-head judging."""

import pytest

from benchledger.core.hashing import hash_file
from tests.support.benchmark import Benchmark
from tests.support.functions import Functions

_JUDGE = """
def prefer(item, first, second):
    log("verdicts", item["id"], first, second)
    right = [answer == item["key"] for answer in (first, second)]
    fair = "tie" if right[0] == right[1] else "first" if right[0] else "second"
    return {verdict}
"""


def judged(repo, verdict="fair", answer="", **keys):
    project = Functions(repo, answer, grade=None, metrics=None, pairwise="judge.py:prefer", **keys)
    project.write("judge.py", _JUDGE.format(verdict=verdict))
    repo.commit()
    return project


def fields(result, code):
    return next((c["fields"] for c in result["caveats"] if c["code"] == code), None)


def test_each_pair_is_seated_in_both_orders_and_a_new_judge_buys_no_answers(repo):
    project = judged(repo, "{'winner': fair, 'cost_usd': 0.25}")
    found = project.results()["wins/new/old"]
    assert (found["baseline_value"], found["arm_value"]) == pytest.approx((0.15, 0.85))
    assert fields(found, "orders-disagree") == {"disagreeing": 0, "pairs": 40}
    seats = [call[1:] for call in project.logged("verdicts") if call[0] == "q05"]
    assert sorted(seats) == [("no idea", "word 5")] * 2 + [("word 5", "no idea")] * 2
    assert [record.spent for record in project.records] == [{}, {"cost_usd": 20}, {}]

    project.write("judge.py", _JUDGE.format(verdict="'first'"))
    repo.commit()
    found = repo.json("regrade", "exp")["results"][0]
    assert (found["delta"], found["arm_value"], len(project.calls)) == (0, 0.5, 60)
    assert fields(found, "orders-disagree") == {"disagreeing": 40, "pairs": 40}
    repo.commit()
    repo.bench("verify")


def test_the_noise_floor_is_the_gap_between_the_differences_against_each_baseline_run(repo):
    lucky = "if len(logged('calls')) > 40 and item['level'] < 10: given = item['key']"
    found = judged(repo, answer=lucky, order=["old", "new", "old"]).results()["wins/new/old"]
    assert found["delta"] == pytest.approx((14 / 20 + 8 / 20) / 2)
    assert found["noise_floor"] == pytest.approx(14 / 20 - 8 / 20)


def test_a_confirming_run_is_judged_too_and_no_verdict_is_bought_twice(repo):
    worse = "if len(logged('calls')) > 60 and item['level'] == 17: given = 'no idea'"
    arms = {"old": {"params": {"skill": 4}}, "new": {"params": {"skill": 18}, "setup": "true"}}
    project = judged(repo, "{'winner': fair, 'tokens': 1}", worse, arms=arms)
    project.declare(metrics={"tokens": {"better": "lower"}}, budget={"tokens": 100})
    project.run(status=1)
    project.declare(budget={"tokens": 1000})
    found = project.results("--resume")["wins/new/old"]
    assert [record.arm for record in project.records] == ["old", "new", "old", "new"]
    assert found["delta"] == pytest.approx((14 / 20 + 13 / 20) / 2)
    assert (len(project.calls), len(project.logged("verdicts"))) == (80, 160)


def test_a_top_up_judges_only_the_new_items(repo):
    project = judged(repo)
    project.run()
    repo.append("data.jsonl", '{"id": "q20", "level": 10, "key": "word 20"}\n')
    project.dataset["sha256"] = hash_file(repo.root / "data.jsonl")
    project.declare()
    repo.commit()
    assert project.results("--top-up")["wins/new/old"]["delta"] == pytest.approx(15 / 21)
    assert (len(project.calls), len(project.logged("verdicts"))) == (63, 84)


def test_a_top_up_with_a_new_judge_seats_only_the_runs_of_one_sitting_together(repo):
    arms = {"old": {"params": {"skill": 4}}, "new": {"params": {"skill": 18}, "setup": "true"}}
    project = judged(repo, "'tie'", arms=arms)
    project.run()
    project.write("judge.py", _JUDGE.format(verdict="fair"))
    repo.commit()
    repo.bench("regrade", "exp")
    project.run("--top-up")  # It confirms the win in a second sitting.
    calls, verdicts = len(project.calls), len(project.logged("verdicts"))
    assert calls == 5 * 20

    project.write("judge.py", _JUDGE.format(verdict="fair.upper()"))
    repo.append("data.jsonl", '{"id": "q20", "level": 10, "key": "word 20"}\n')
    project.dataset["sha256"] = hash_file(repo.root / "data.jsonl")
    project.declare()
    repo.commit()
    found = project.results("--top-up")["wins/new/old"]
    assert found["delta"] == pytest.approx(15 / 21)
    pairs = (2 + 1) * 21  # The baseline ran twice in the first sitting, and once in the second.
    assert fields(found, "orders-disagree") == {"disagreeing": 0, "pairs": pairs}
    assert len(project.calls) - calls == 5
    assert len(project.logged("verdicts")) - verdicts == 2 * pairs
    repo.commit()
    repo.bench("verify")


def test_a_failed_answer_loses_and_a_failed_verdict_is_left_out_and_asked_again(repo):
    broken = "if (arm, item['id']) == ('new', 'q05'): raise ValueError"
    verdict = "'?' if item['id'] == 'q06' and not Path('mended.flag').exists() else fair"
    project = judged(repo, verdict, broken)
    found = project.results()["wins/new/old"]
    assert (found["n_items"], found["delta"]) == (19, pytest.approx((12 - 1) / 19))
    repo.write("mended.flag", "")
    found = repo.json("regrade", "exp")["results"][0]
    assert (found["n_items"], found["delta"]) == (20, pytest.approx((13 - 1) / 20))
    assert len(project.logged("verdicts")) == 19 * 4 + 4


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"arms": {"old": {}, "new": {}, "third": {}}}, "one candidate"),
        ({"grade": "grader.py:grade"}, "replaces `grade`"),
        ({"unit": "trial"}, "does not cover a fixed workload"),
        ({"pairwise": "sh judge.sh"}, "must name a Python function"),
    ],
)
def test_what_cannot_be_judged_head_to_head_is_refused(repo, keys, said):
    project = judged(repo)
    project.declare(**keys)
    assert said in project.run(status=2).output


def test_a_try_is_refused_since_the_stored_baseline_has_no_scores_of_its_own(repo):
    project = judged(repo)
    refusal = repo.bench("try", "exp", "--arm", "new", "--arm", "old", status=2)
    assert "judged together" in refusal.stderr and project.calls == []


@pytest.mark.parametrize(
    ("seat", "loser", "is_pointed_out"),
    [
        ("side", "1 - won", True),
        ("side ^ repeat", "1 - won", False),
        ("side", "i['level'] % 2", False),
    ],
)
def test_a_teams_own_rows_with_a_seat_that_never_changes_are_pointed_out(
    repo, seat, loser, is_pointed_out
):
    extra = f"""
    rows = [
        {{"item": i["id"], "arm": name, "position": {seat}, "correct": score}}
        for i in items
        for won in [int(i["level"] < 16)]
        for side, (name, score) in enumerate([("new", won), ("old", {loser})])
    ]
    """
    found = Benchmark(repo, extra, order="together", repeats=2).results()["correct/new/old"]
    assert (fields(found, "seat-never-changes") is not None) == is_pointed_out


def test_an_error_in_one_run_is_a_win_for_the_other_arm_and_a_skip_is_not(repo):
    answer = """
    if len(logged('calls')) > 40 and item['level'] < 8: raise ValueError
    if arm == 'old' and item['level'] >= 16: return {'status': 'skipped'}
    """
    found = judged(repo, "'tie'", answer, order=["old", "new", "old"]).results()
    assert [found[f"wins/{arm}"]["arm_value"] for arm in ("old", "new")] == [3 / 8, 5 / 8]


def test_a_smoke_test_prices_the_verdicts_against_each_run_of_the_baseline(repo):
    judged(repo, "{'winner': fair, 'cost_usd': 0.25}")
    assert repo.json("run", "exp", "--smoke", "4")["projected"] == {"cost_usd": 20 * 4 * 0.25}
