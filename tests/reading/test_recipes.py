"""Each shape of table gives its right answer: by the manual's recipe, and within one paste."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.cli import bench, bench_json

CASES = Path(__file__).with_name("cases")
MANUAL = (Path(__file__).parents[2] / "docs/declaring.md").read_text()
RECIPES = dict(re.findall(r"### (.*)\n(?s:.*?)```sh\nbench ((?s:.*?))```", MANUAL))
# By heading: the case, and each arm's level of the main metric.
RIGHT = {
    "Word labels": ("word-labels", [0.4, 0.8]),
    "A setting beside the outcome": ("setting-as-metric", [0.5, 0.2]),
    "A message beside the verdict": ("message-column", [0.6, 0.9]),
    "Sanity checks beside the score": ("sanity-column-first", [0.2, 0.6]),
    "Arms in one column": ("arms-pooled", [0.9, 0.3, 0.5]),
    "Errored trials among several metrics": ("errors-note-hidden", [0.7, 0.65]),
    "An arm in each column": ("arms-in-columns", [747, 380]),
    "Verdicts inside text": ("verdict-in-text", [0.4, 0.9]),
    "Turns of a conversation": ("turns-as-repeats", [6.03, 7.18]),
    "Rows inside nested lists": ("nested-rows", [0.75, 0.25]),
    "A log of events": ("event-log", [0.7]),
    "A file for each item": ("file-per-item", [0.4, 0.8]),
    "Only the failures": ("failures-only", [0.8, 0.4]),
    "A preference from 1 to 2": ("nested-index-as-item", [0.25]),
    "The winner of a pair": ("pairwise-timestamp", [0.7]),
    "A rate of the whole corpus": ("ratio-of-sums", [0.091, 0.182]),
    "Test reports": ("junit", [0.8]),
}


def levels(case, arguments):
    results = bench_json(CASES / case, *arguments)["results"]
    main = (r for r in results if r["kind"] == "level" and r["metric"] == results[0]["metric"])
    return pytest.approx([result["arm_value"] for result in main], rel=0.002)


@pytest.mark.parametrize("heading", RECIPES | RIGHT)
def test_a_recipe_gives_the_right_answer(heading):
    case, right = RIGHT[heading]
    assert levels(case, shlex.split(RECIPES[heading])) == right


@pytest.mark.parametrize("heading", RIGHT)
def test_the_files_alone_give_the_right_answer_or_the_command_that_does(heading):
    case, right = RIGHT[heading]
    command = ["compare", *shlex.split(RECIPES[heading].partition(" --")[0])[1:]]
    printed = re.findall(r"(?m)^  bench (.*)", bench(CASES / case, *command, status=None).output)
    assert levels(case, shlex.split(printed[0]) if printed else command) == right


def test_errored_trials_are_counted_on_the_screen_however_many_metrics_there_are():
    shown = bench(CASES / "errors-note-hidden", "compare", "all.csv", "--arm", "server").stdout
    assert "1 of 20 trials of lean errored" in " ".join(shown.split())
