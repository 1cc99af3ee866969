"""Formulas and `--chance` in `bench compare` and in Python, and the averages that mislead."""

import pytest

from benchledger import compare
from benchledger.core.errors import InputError
from tests.support.cli import bench, bench_json
from tests.support.score_files import ids, write_csv

LABELS = ["spam"] * 40 + ["ham"] * 60
F1 = ("--metric", "f1=f1(Guess, label)")


@pytest.fixture
def folder(tmp_path):
    for arm, found in (("old", 20), ("new", 38)):
        guesses = ["spam"] * found + ["ham"] * (98 - found) + ["spam"] * 2
        write_csv(
            tmp_path / f"{arm}.csv",
            id=ids(100),
            label=LABELS,
            guess=guesses,
            cost_usd=[1] * 100,
            solved=[int(i < found) for i in range(100)],
        )
    return tmp_path


def test_two_classifiers_are_compared_by_their_text_labels(folder):
    arguments = ("compare", "old.csv", "new.csv", *F1, "--positive", "spam")
    change = bench_json(folder, *arguments, "--require", "improved")["results"][0]
    assert (change["baseline_value"], change["arm_value"]) == pytest.approx((40 / 62, 76 / 80))
    counts = bench(folder, *arguments, "--all").stdout.partition("Confusion counts")[2].split()
    assert " ".join(counts).count("new spam 38 2 2 58 f1") == 1


def test_a_cost_for_each_solved_task_is_better_lower(folder):
    change = compare(
        folder / "old.csv", folder / "new.csv", metric={"each": "ratio(cost_usd, solved)"}
    ).results[0]
    assert (change.baseline_value, change.unit, change.verdict) == (5, "USD", "improved")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (F1, "The classes are ham, spam. Name it with `--positive VALUE`"),
        ((*F1, "--positive", "Spam"), "No item has the class"),
        (("--metric", "f=f1(gess, label)"), "Did you mean 'guess'?"),
        (("--metric", "f=f1(guess; label)"), "at character 9"),
        (("--metric", "solved", "--positive", "spam"), "no metric is a formula of one class"),
        (("--metric", "r=ratio(cost_usd, label)"), "nothing says which of them is a success"),
        ((*F1, "--unit", "trial"), "not calibrated for a fixed workload"),
        (("--metric", "solved", "--chance", "50"), "must lie between 0 and 1"),
    ],
)
def test_a_formula_that_cannot_be_measured_is_refused(folder, options, said):
    assert said in bench(folder, "compare", "old.csv", "new.csv", *options, status=2).stderr


def test_an_empty_prediction_is_wrong_when_told_so():
    rows = [{"id": n, "guess": guess, "label": 1} for n, guess in enumerate([1, 1, 1, None])]
    recall = {"metric": "recall(guess, label)"}
    assert compare(rows, **recall).results[0].arm_value == 1
    assert compare(rows, **recall, empty="fail").results[0].arm_value == 0.75


@pytest.mark.parametrize(("wins", "passed"), [(51, False), (65, True)])
def test_one_arm_can_be_required_to_beat_chance(wins, passed):
    rows = [{"id": n, "correct": n < wins} for n in range(100)]
    assert compare(rows, chance=0.5, require="improved").passed is passed
    with pytest.raises(InputError, match="needs two arms"):
        compare(rows, require="improved")


def clips(short, long):
    counts = [(short * (n % 2), 2) for n in range(30)] + [(long + n % 2, 40) for n in range(10)]
    return [
        {"id": n, "edits": e, "words": w, "wer": round(e / w, 2)} for n, (e, w) in enumerate(counts)
    ]


def entities(few, many):
    counts = (
        [(few, 1 - few, 1 - few)] * 15
        + [(1, 0, n % 2) for n in range(15)]
        + [(many, 2, 30 - many)] * 10
    )
    return [
        {"id": n, "fn": fn, "fp": fp, "tp": tp, "f1": 2 * tp / (2 * tp + fp + fn)}
        for n, (tp, fp, fn) in enumerate(counts)
    ]


@pytest.mark.parametrize(
    ("metric", "old", "new", "also_better"),
    [
        ("wer", clips(1, 2), clips(0, 6), clips(0, 1)),
        ("f1", entities(0, 28), entities(1, 12), entities(1, 29)),
    ],
)
def test_a_pooled_rate_that_moves_the_other_way_is_given_with_its_formula(
    metric, old, new, also_better
):
    averaged = compare(("old", old), ("new", new), metric=metric)
    (alert,) = averaged.alerts
    direction = {"lower_is_better" if metric == "wer" else "higher_is_better": True}
    pooled = compare(
        ("old", old), ("new", new), metric=alert.fields["formula"], **direction
    ).results[0]
    assert (averaged.results[0].verdict, pooled.verdict) == ("improved", "regressed")
    assert pooled.arm_value == pytest.approx(alert.fields["new"])
    assert not compare(("old", old), ("new", also_better), metric=metric).alerts
