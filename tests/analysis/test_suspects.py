"""Suspect trials draw a warning only when they move the change. Each case has an honest twin."""

import numpy as np
import pytest

from tests.support.lab import SHARE, passing, rows
from tests.support.rounds import results_of

TIME = {"better": "lower", "unit": "s"}


def warnings(result):
    caveats = result["caveats"] if isinstance(result, dict) else map(dict, result.caveats)
    return {c["code"]: c["fields"] for c in caveats if c["severity"] == "warn"}


def change(old, new, **keys):
    results = results_of(("old", old), ("new", new), **keys).values()
    return warnings(next(result for result in results if result.kind == "difference"))


def answers(cut, reason="length"):
    """Nine in ten of 200 answers are right, unless they are cut off."""
    return rows(
        200,
        x=lambda i: float(i not in cut and i % 10 != 1),
        finish_reason=lambda i: reason if i in cut else "stop",
    )


@pytest.mark.parametrize("reason", ["length", "max_tokens", "FinishReason.MAX_TOKENS"])
def test_answers_cut_off_in_one_arm_give_the_figure_without_them(reason):
    cut, whole = answers(range(0, 200, 4), reason), answers(())
    for found in (change(cut, whole), change(whole, cut)):
        assert found["cut-off-answers"].items() >= {"suspects": 50, "value": 0}.items()


@pytest.mark.parametrize(("old", "new"), [([0, 2], []), (range(0, 200, 20), range(5, 200, 20))])
def test_a_few_cut_off_answers_or_as_many_in_each_arm_are_quiet(old, new):
    assert "cut-off-answers" not in change(answers(old), answers(new))


def test_items_cut_off_in_both_arms_that_hardly_move_a_gain_are_quiet():
    cut = range(0, 200, 10)
    old = [row | {"x": 0.0} if n % 3 == 1 else row for n, row in enumerate(answers(cut))]
    assert "cut-off-answers" not in change(old, answers(cut))


@pytest.mark.parametrize("left", [0, 1, 15])
def test_too_few_whole_answers_are_said_even_if_nothing_moves(left):
    assert change(answers(range(left, 200)), answers(range(left, 200)))["cut-off-answers"][
        "too_few"
    ]


def test_a_formula_is_judged_on_the_items_that_are_left():
    def scores(cut):
        table = zip(answers(cut), range(200), strict=True)
        return [row | {"s": row["x"] * (n % 2), "actual": str(n % 2)} for row, n in table]

    auc = {"metrics": {"auc": {"formula": "auc(s, actual)"}}}
    assert change(scores(range(0, 200, 3)), scores(()), **auc)["cut-off-answers"]["value"] == 0
    one_class = change(scores(range(1, 200, 2)), scores(()), **auc)["cut-off-answers"]
    assert (one_class["suspects"], one_class["too_few"]) == (100, True)


@pytest.mark.parametrize("keys", [{}, {"summary": "p95"}, {"summary": "mean"}])
@pytest.mark.parametrize("unit", ["item", "trial"])
def test_retries_are_suspect_for_any_statistic_of_a_time(keys, unit):
    def times(seed, delay):
        noise = np.random.default_rng(seed).lognormal(0, 0.1, 200)
        table = rows(200, x=lambda i: noise[i] + delay * (i % 3 == 0), retries=lambda i: i % 3 == 0)
        one = {"item": "workload"} if unit == "trial" else {}
        return [row | one | {"retries": int(row["retries"])} for row in table]

    declared = {"metrics": {"x": TIME | keys}, "unit": unit}
    assert abs(change(times(1, 5), times(2, 0), **declared)["timed-retries"]["value"]) < 0.1
    assert not change(times(1, 0), times(2, 0), **declared).keys() & {"timed-retries"}
    assert "timed-retries" not in change(
        times(1, 5), times(2, 0), metrics={"x": {"better": "lower"}}
    )


@pytest.mark.parametrize("inputs", [["question"], []])
def test_holdout_twins_are_said_when_the_gain_is_theirs(lab, inputs):
    question = lambda i: f"Is {i - 60} odd?".upper() if 60 <= i < 90 else f"Is {i} odd?"  # noqa: E731
    lab.set_items(120, question=question, part=lambda i: "tune" if i < 60 else "exam")
    splits = {"exam": {"where": {"part": "exam"}, "holdout": True, "looks": 2}}
    lab.config["datasets"]["questions"] |= {"inputs": inputs, "splits": splits}
    lab.declare(split="exam", order=["old", "new", "old"])
    old = rows(120, correct=lambda i: int(i % 3 == 0))[60:]
    lab.run(old, rows(120, correct=lambda i: int(i % 3 == 0 or i < 90))[60:], old)
    assert warnings(lab.results()["gain"])["holdout-twins"]["value"] == 0
    assert "the same inputs" in lab.gate("trial").says("holdout")
    lab.run(old, rows(120, correct=lambda i: int(i % 3 < 2))[60:], old)
    assert "holdout-twins" not in warnings(lab.results()["gain"])


def test_a_cost_of_0_beside_tokens_is_unmeasured_only_if_something_has_a_price(lab):
    metrics = {"correct": SHARE, "cost_usd": {"better": "lower"}}
    lab.declare(metrics=metrics, order=["old", "new", "old"])
    free, priced = (passing(30, input_tokens=9, cost_usd=cost) for cost in (0, 0.01))
    lab.run(priced, passing(50, input_tokens=9, cost_usd=0), priced)
    cost = lab.results()["cost_usd/new"]
    assert cost["arm_value"] is None and "unpriced-trials" in [c["code"] for c in cost["caveats"]]
    assert lab.gate("trial").passed  # The claim is about something else.
    for old, new in ((free, free), (priced, passing(50, input_tokens=0, cost_usd=0))):
        lab.run(old, new, old)
        assert lab.results()["cost_usd/new"]["arm_value"] == 0


def test_one_answer_to_everything_is_said_unless_the_arm_finds_the_rare_cases(lab):
    def arm(found):
        """Four of 100 items are faulty."""
        said = lambda i: "faulty" if i < found else "fine"  # noqa: E731
        return rows(100, answer=said, correct=lambda i: int(i < found or i >= 4))

    for name, found in (("lazy", 1), ("able", 4)):
        lab.save_rows(f"{name}.jsonl", arm(found))
    results = lab.json("compare", "able.jsonl", "lazy.jsonl")["results"]
    said = [c["fields"] for r in results for c in r["caveats"] if c["code"] == "constant-answer"]
    assert {(each["arm"], each["same"]) for each in said} == {("lazy", 99)}
