"""`matrix` declares a grid of arms, and the report answers for each factor."""

import json

import numpy as np
import pytest

from benchledger.core.errors import InputError
from benchledger.spec.loading import parse_config
from benchledger.stats.paired import score_difference
from tests.support.benchmark import Benchmark


def declared(**keys):
    keys = {"model": "m", "metrics": {"correct": {"better": "higher"}}} | keys
    given = {key: value for key, value in keys.items() if value is not None}
    return parse_config(json.dumps({"experiments": {"exp": given}})).experiments["exp"]


def test_each_combination_is_an_arm_and_the_first_is_the_baseline():
    experiment = declared(matrix={"k": [3, 5], "prompt": ["short", "Think, then answer!"]})
    assert list(experiment.arms) == [
        *("k-3.prompt-short", "k-3.prompt-Think-then-answer"),
        *("k-5.prompt-short", "k-5.prompt-Think-then-answer"),
    ]
    assert experiment.baseline == "k-3.prompt-short"
    last = experiment.arms["k-5.prompt-Think-then-answer"]
    assert last.params == {"k": 5, "prompt": "Think, then answer!"}


def test_a_model_is_the_arms_model_and_arms_adds_to_the_grid():
    arms = {"model-b": {"label": "B", "params": {"seed": 1}}, "oracle": {"role": "reference"}}
    experiment = declared(
        matrix={"model": ["org/a", "b"]}, model=None, arms=arms, baseline="model-b"
    )
    assert [experiment.model_of(arm) for arm in experiment.arms] == ["org/a", "b", "org/a"]
    assert experiment.arms["model-b"].params == {"model": "b", "seed": 1}
    assert (experiment.arms["model-b"].label, experiment.control) == ("B", "model-b")


def test_long_values_are_shortened_and_keep_their_names_when_another_is_added():
    prompts = ["Answer briefly. " * 20, "Think first. " * 20]
    before = declared(matrix={"k": [-1, 1], "prompt": prompts})
    after = declared(matrix={"k": [-1, 1, 1000], "prompt": prompts})
    assert len(before.arms) == 4 and before.arms.keys() < after.arms.keys()


@pytest.mark.parametrize(
    ("matrix", "said"),
    [
        ({"p": ["a b", "a/b"]}, "would both be named p-a-b"),
        ({"p": ["A", "a"]}, "would both be named"),
        ({"p": []}, "at least 1"),
        ({"p": [[1], "?"]}, "no letter or digit"),
        ({name: list(range(10)) for name in "abcdefghi"}, "1,000,000,000 arms"),
        (["k"], "mapping"),
    ],
)
def test_a_grid_that_cannot_be_named_or_run_is_refused(matrix, said):
    with pytest.raises(InputError, match=said):
        declared(matrix=matrix)


def test_the_report_compares_each_factors_values_across_the_rest(repo):
    extra = """
    skill = params["skill"] + 8 * (params["style"] == "terse" and params["skill"] == 4)
    rows = [{"item": i["id"], "correct": i["level"] < skill} for i in items]
    """
    grid = {"skill": [4, 18], "style": ["plain", "terse"]}
    order = [f"skill-{n}.style-{s}" for n in (4, 18) for s in ("plain", "terse")]
    benchmark = Benchmark(repo, extra, matrix=grid, arms={}, baseline=None, order=order + order[:1])
    printed = benchmark.run().output
    assert "Factors (exploratory" in printed and "combinations" not in printed

    skill, style = repo.json("show", "exp")["factors"]
    levels = np.arange(20)
    expected = score_difference((levels < 18) - ((levels < 4) * 0.5 + (levels < 12) * 0.5), 1)
    assert (skill["value"], skill["against"], skill["verdict"]) == ("18", "4", "improved")
    assert [skill[key] for key in ("delta", "low", "high")] == pytest.approx(
        [expected.value, expected.low, expected.high]
    )
    assert (style["delta"], style["verdict"]) == (pytest.approx(0.2), "improved")

    order[2:2] = ["skill-9.style-plain", "skill-9.style-terse"]
    benchmark.declare(matrix=grid | {"skill": [4, 18, 9]}, order=order + order[:1])
    [partial] = [row for row in benchmark.run("--top-up").output.splitlines() if "(only 1" in row]
    assert "4 -> 9" in partial and "(only 1 of 2 combinations)" in partial
