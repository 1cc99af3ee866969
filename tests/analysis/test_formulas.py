"""Metrics of a whole set, and levels against chance."""

import math
import random

import jiwer
import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sklearn

from benchledger.analysis.analyse import analyse
from benchledger.analysis.breakdowns import flipped_items
from benchledger.analysis.power import needs
from tests.support.rounds import ERROR, SHARE, results_of, round_of, scored

F1 = {"x": {"formula": "f1(p, y)"}}
RATIO = {"x": {"formula": "ratio(a, b)", "better": "lower"}}


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return scored([dict(zip(columns, row, strict=True)) for row in rows])


def labelled(predicted, actual, **more):
    return table(p=[*map(str, predicted)], y=[*map(str, actual)], **more)


def flagging(*ranges, **more):
    """100 items, of which the first 40 are positive."""
    flags = [int(any(i in each for each in ranges)) for i in range(100)]
    return labelled(flags, [int(i < 40) for i in range(100)], **more)


def codes(result):
    return {caveat.code for caveat in result.caveats}


OLD, NEW = flagging(range(24), range(40, 52)), flagging(range(34), range(48, 54))


@pytest.mark.parametrize("seed", range(8))
def test_classifiers_agree_with_scikit_learn(seed):
    chance = random.Random(seed)
    classes = ["spam", "ham", "eggs", "toast"][: 2 + seed % 3]
    actual = classes + chance.choices(classes, range(1, len(classes) + 1), k=20 + 9 * seed)
    predicted = [y if chance.random() < 0.6 else chance.choice([*classes, "?"]) for y in actual]
    scores = [round(chance.gauss(y == "spam", 1), seed % 3) for y in actual]
    of_spam = {"labels": ["spam"], "average": "micro"}
    expected = {
        "precision(p, y)": sklearn.precision_score(actual, predicted, **of_spam),
        "recall(p, y)": sklearn.recall_score(actual, predicted, **of_spam),
        "f1(p, y)": sklearn.f1_score(actual, predicted, **of_spam),
        "auc(s, y)": sklearn.roc_auc_score([y == "spam" for y in actual], scores),
    }
    declared = {f"m{n}": {"formula": f, "positive": "spam"} for n, f in enumerate(expected)}
    declared["macro"] = {"formula": "macro_f1(p, y)"}
    macro = sklearn.f1_score(actual, predicted, average="macro")

    found = results_of(("a", labelled(predicted, actual, s=scores)), metrics=declared)

    assert [level.arm_value for level in found.values()] == approx([*expected.values(), macro])
    assert all(0 <= level.low <= level.arm_value <= level.high <= 1 for level in found.values())
    by_class = found["macro/a"].confusion
    counts = sklearn.multilabel_confusion_matrix(
        actual, predicted, labels=[each.label for each in by_class]
    )
    assert [[[c.tn, c.fp], [c.fn, c.tp]] for c in by_class] == counts.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_word_error_rate_agrees_with_jiwer(seed):
    chance = random.Random(seed)
    said, heard = (
        [" ".join(chance.choices("abc", k=chance.randint(1, 30))) for _ in range(25)] for _ in "12"
    )
    clips = [jiwer.process_words(*pair) for pair in zip(said, heard, strict=True)]
    edits = [clip.substitutions + clip.deletions + clip.insertions for clip in clips]
    rows = table(a=edits, b=[len(words.split()) for words in said])
    assert results_of(("a", rows), metrics=RATIO)["x/a"].arm_value == approx(jiwer.wer(said, heard))


def test_the_worked_example_of_f1():
    found = results_of(("a", OLD), ("b", NEW), metrics=F1)["x/b/a"]
    figures = (found.baseline_value, found.arm_value, found.delta, found.low, found.high)
    assert figures == approx((0.6316, 0.85, 0.2184, 0.1160, 0.3378), abs=5e-5)
    assert (found.verdict, found.flips.gained, found.flips.lost) == ("improved", 18, 2)


def test_the_worked_example_of_word_error_rate():
    words = [3] * 12 + [46] * 8
    runs = [(arm, table(a=[x] * 12 + [y] * 8, b=words)) for arm, x, y in (("a", 1, 2), ("b", 0, 6))]
    found = results_of(*runs, metrics=RATIO)["x/b/a"]
    assert (found.delta, found.high - found.delta) == approx((0.0495, 0.0343), abs=5e-5)
    assert found.verdict == "regressed"


def test_counts_of_single_labels_give_what_the_labels_give():
    counts = [
        row | {n: int(row["p"] + row["y"] == k) for n, k in (("t", "11"), ("f", "10"), ("n", "01"))}
        for row in OLD
    ]
    functions = ("precision", "recall", "f1")
    declared = {
        f"{f}-{len(a)}": {"formula": f + a} for f in functions for a in ("(p,y)", "(t,f,n)")
    }
    values = [level.arm_value for level in results_of(("a", counts), metrics=declared).values()]
    assert values[::2] == approx(values[1::2]) == [24 / 36, 24 / 40, 48 / 76]


def test_true_and_whole_numbers_are_one_class_however_they_are_spelt():
    rows = labelled(["1.0", "0.0", "1.0", "1"], ["true", "true", "false", "TRUE"])
    assert results_of(("a", rows), metrics=F1)["x/a"].arm_value == approx(2 / 3)


@pytest.mark.parametrize(
    ("rows", "metric", "code"),
    [
        (labelled("ab", "ab"), F1["x"], "positive-class-unknown"),
        (labelled([0.2, 0.9], [0, 1]), F1["x"], "positive-class-unknown"),
        (labelled("ab", "ab"), F1["x"] | {"positive": "A"}, "positive-class-absent"),
        (labelled("00", "01"), {"formula": "precision(p, y)"}, "class-missing"),
        (table(s=[0.1, 0.2], y="11"), {"formula": "auc(s, y)"}, "class-missing"),
        (table(a=[1, 2], b=[0, 0]), RATIO["x"], "empty-denominator"),
        (table(a=[1, 2], b=[3, -1]), RATIO["x"], "negative-count"),
        (table(a=[3, 2], b=[1, 1]), RATIO["x"] | SHARE, "ratio-out-of-range"),
        (table(a=[0.5, 1]), {"formula": "pass_at(1, a)"}, "not-pass-or-fail"),
        (table(a=[0, 1]), {"formula": "pass_at(3, a)"}, "too-few-attempts"),
    ],
)
def test_an_undefined_value_is_unmeasured_and_says_why(rows, metric, code):
    for result in results_of(("a", rows), ("b", rows), ("a", rows), metrics={"x": metric}).values():
        assert result.value is None and code in {
            c.code for c in result.caveats if c.severity == "block"
        }


def test_an_errored_prediction_is_wrong_unless_errors_are_excluded():
    broken = [{"item": r["item"]} | ERROR if i in (0, 1, 99) else r for i, r in enumerate(NEW)]
    found = results_of(("a", OLD), ("b", broken), metrics=F1)
    assert found["x/b"].arm_value == approx(2 * 32 / (2 * 32 + 7 + 8))
    assert found["x/b/a"].verdict == "improved"
    others = {other.name: other.value for other in found["x/b"].alternatives}
    assert others["errors-exclude"] == approx(2 * 32 / (2 * 32 + 6 + 6))


def test_a_gain_that_comes_from_leaving_out_mistakes_is_inconclusive():
    hiding = [
        r if r["p"] == r["y"] or i % 4 == 0 else r | ERROR | {"p": None} for i, r in enumerate(OLD)
    ]
    better = [r | {"p": r["y"]} if i % 4 == 0 else r for i, r in enumerate(hiding)]
    worse = [r | {"p": r["y"]} if i % 4 else r for i, r in enumerate(OLD)]
    found = results_of(("a", worse), ("b", better), metrics=F1, errors="exclude")["x/b/a"]
    assert found.low > 0 and found.verdict == "inconclusive" and "lost-to-gaps" in codes(found)


def test_cost_per_solved_task_is_a_ratio_and_counts_the_cost_of_errors():
    metrics = {"x": {"formula": "ratio(cost_usd, solved)", "better": "lower"}}
    costs = [1 + i % 7 for i in range(60)]
    old = table(cost_usd=costs, solved=[1] * 60)
    new = [row | ERROR | {"solved": None} if i % 2 else row for i, row in enumerate(old)]
    found = results_of(("a", old), ("b", new), metrics=metrics)["x/b/a"]
    assert (found.scale, found.delta, found.verdict) == ("relative", approx(1), "regressed")


def test_a_ratio_with_a_time_allows_for_the_shifts_of_whole_runs():
    def run(arm, factor):
        return arm, table(
            a=[9 + i % 5 for i in range(50)],
            b=[factor * (1 + i % 3) + (arm == "b") * i % 2 / 99 for i in range(50)],
        )

    runs = [run("a", 1.0), run("b", 0.8), run("a", 1.1)]
    rate = {"formula": "ratio(a, b)", "better": "higher", "unit": "tokens/s"}
    assert results_of(*runs, metrics={"x": rate})["x/b/a"].low < 0


def test_an_auc_is_the_mean_of_its_runs_and_not_of_averaged_scores():
    chance, actual = random.Random(1), [i % 3 == 0 for i in range(60)]
    runs = [[chance.gauss(y, 1) for y in actual] for _ in range(3)]
    rows = [("a", table(s=run, y=[str(int(y)) for y in actual])) for run in runs]
    found = results_of(*rows, metrics={"x": {"formula": "auc(s, y)"}})["x/a"]
    assert found.arm_value == approx(np.mean([sklearn.roc_auc_score(actual, run) for run in runs]))
    assert found.noise_floor_basis == "runs"


def test_reliability_can_be_claimed_where_the_mean_did_not_move():
    def attempts(passes):
        return scored([[int(n < passes(i)) for n in range(5)] for i in range(60)], metric="ok")

    metrics = {"x": {"formula": "pass_all(5, ok)"}, "any": {"formula": "pass_at(2, ok)"}}
    claims = {"c": {"metric": "x", "arm": "b", "expect": "improved"}}
    runs = [("a", attempts(lambda i: 3)), ("b", attempts(lambda i: 5 * (i < 36)))]
    found = results_of(*runs, metrics=metrics, claims=claims)
    assert (found["c"].delta, found["c"].held) == (0.6, True)
    assert found["c"].noise_floor_basis == "repeats"
    assert found["any/a"].arm_value == approx(1 - 1 / math.comb(5, 2))


def test_single_attempts_in_several_runs_are_taken_together():
    runs = [("a", scored([n < 2, 1], metric="ok")) for n in range(3)]
    found = results_of(*runs, metrics={"x": {"formula": "pass_all(2, ok)"}})["x/a"]
    assert found.arm_value == approx((1 / 3 + 1) / 2)


def test_a_formula_has_slices_clusters_floors_ranks_flips_and_power():
    tags = {"half": [str(i % 2) for i in range(100)], "block": [str(i // 10) for i in range(100)]}
    old, again = (
        flagging(range(24), range(40, 52), **tags),
        flagging(range(1, 25), range(40, 52), **tags),
    )
    runs = [("a", old), ("b", flagging(range(40), **tags)), ("c", again), ("a", again)]
    contract = [{"metric": "x", "min": 0.9}]
    round_ = round_of(*runs, metrics=F1, slices=["half"], contract=contract)
    found = {result.id: result for result in analyse(round_).results}
    gain = found["x/b/a"]

    assert (gain.verdict, gain.noise_floor_basis) == ("improved", "runs")
    assert found["x/c[half=0]"].arm_value == approx(2 * 12 / (2 * 12 + 6 + 8))
    assert found["x/b[half=0|half=1]"].delta == 0
    assert [(found[f"x/{arm}"].rank.worst, found[f"x/{arm}"].held) for arm in "bc"] == [
        (1, True),
        (3, False),
    ]
    assert flipped_items(round_, [gain])[0].height == gain.flips.gained == 29
    items = needs(round_, [gain], None, 0.01)[0].options[0]
    assert items.what == "items" and items.count > 1000
    assert results_of(*runs, metrics=F1, cluster="block")["x/b/a"].low < gain.low


def test_a_label_that_no_item_has_is_pointed_out():
    actual = "abc" * 30
    runs = [("a", labelled(actual, actual)), ("b", labelled(actual[:-1] + "C", actual))]
    found = results_of(*runs, metrics={"x": {"formula": "macro_f1(p, y)"}})["x/b/a"]
    assert found.verdict == "inconclusive"
    assert {"predictions-not-classes", "class-sets-differ"} <= codes(found)


def test_a_where_that_differs_between_the_arms_is_refused_and_a_fixed_one_is_not():
    runs = [
        (arm, [r | {"x": int(r["p"] == r["y"])} for r in rows])
        for arm, rows in zip("ab", (OLD, NEW), strict=True)
    ]
    precision = results_of(*runs, metrics={"x": SHARE | {"where": {"p": "1"}}})
    assert precision["x/b/a"].delta is None and "where-differs" in codes(precision["x/b/a"])
    assert precision["x/b"].arm_value == 34 / 40
    recall = results_of(*runs, metrics={"x": SHARE | {"where": {"y": "1"}}})
    assert recall["x/b/a"].delta == 10 / 40


@pytest.mark.parametrize(
    ("wins", "verdict"), [(51, "inconclusive"), (65, "improved"), (35, "regressed")]
)
def test_a_level_has_a_verdict_against_chance_and_a_claim_can_rest_on_it(wins, verdict):
    rows = scored([i < wins for i in range(100)])
    claims = {"c": {"metric": "x", "arm": "a", "expect": "improved"}}
    keys = {"metrics": {"x": SHARE | {"chance": "50%"}}, "contract": [{"metric": "x", "min": 0.1}]}
    (found,) = results_of(("a", rows), ("a", rows), claims=claims, **keys).values()
    assert (found.id, found.kind, found.chance) == ("c", "level", 0.5)
    assert (found.verdict, found.held) == (verdict, verdict == "improved")
    assert (found.p < 0.05) == (verdict != "inconclusive") and found.thresholds[0].held


def test_a_level_above_chance_must_survive_its_gaps_and_its_noise():
    metrics = {"x": SHARE | {"chance": 0.5}}
    gaps = scored([1] * 40 + [0] * 15 + [ERROR] * 45)
    assert (
        results_of(("a", gaps), metrics=metrics, errors="exclude")["x/a"].verdict == "inconclusive"
    )
    runs = [("a", scored([i % 10 < n for i in range(400)])) for n in (5, 7)]
    found = results_of(*runs, metrics=metrics)["x/a"]
    assert found.low > 0.5 and found.verdict != "improved"


def test_testing_levels_against_chance_does_not_weaken_a_difference():
    runs = [(arm, scored([i < n for i in range(100)])) for arm, n in (("a", 50), ("b", 54))]
    assert results_of(*runs, metrics={"x": SHARE | {"chance": 0.25}})["x/b/a"].verdict == "improved"


def test_a_formula_can_be_compared_where_each_arm_keeps_one_seat():
    old, new = ([row | {"seat": seat} for row in rows] for seat, rows in (("1", OLD), ("2", NEW)))
    assert results_of(("a", old), ("b", new), metrics=F1)["x/b/a"].verdict == "improved"


def test_a_ratio_with_a_time_allows_for_runs_that_shift_as_a_whole():
    """Each run is slower or faster by about a tenth, and the true gain is 25%."""
    rng, speed = np.random.default_rng(0), {"formula": "ratio(n, seconds)", "better": "higher"}

    def holds_the_truth():
        n, runs = rng.lognormal(5, 0.8, 50).round(), []
        for arm in "ababab":
            slowness = (
                rng.lognormal(0, 0.1) * rng.lognormal(0, 0.3, 50) / (1.25 if arm == "b" else 1)
            )
            runs.append((arm, table(n=n, seconds=(0.5 + n / 100) * slowness)))
        gain = results_of(*runs, metrics={"x": speed})["x/b/a"]
        return gain.low <= 0.25 <= gain.high

    assert sum(holds_the_truth() for _ in range(40)) >= 36


@pytest.mark.parametrize("limit", ["low", "high"])
def test_a_time_ratio_s_p_against_chance_allows_for_runs_that_shift(limit):
    speed = {"formula": "ratio(n, seconds)", "better": "higher"}
    seconds = np.random.default_rng(0).lognormal(0, 0.1, 40)
    runs = [("a", table(n=[100] * 40, seconds=seconds * slowness)) for slowness in (0.9, 1, 1.1)]
    chance = getattr(results_of(*runs, metrics={"x": speed})["x/a"], limit)
    assert results_of(*runs, metrics={"x": speed | {"chance": chance}})["x/a"].p == approx(0.05)
