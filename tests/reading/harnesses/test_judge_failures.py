"""A harness's own judge that breaks is the grader's failure, and never the arm's."""

import pytest

from tests.reading.harnesses.test_promptfoo import row
from tests.support.cli import bench_json
from tests.support.harness_files import case, write_files

BROKEN, ITEMS = 4, 20


def promptfoo_run():
    crash = {"failureReason": 1, "gradingResult": {"metadata": {"graderError": True}}}
    return [row(n, False, **crash) if n < BROKEN else row(n) for n in range(ITEMS)]


def deepeval_run():
    broken = [case(n, 0.9, error="timed out") for n in range(BROKEN)]
    return {"testCases": [*broken, *(case(n, 0.1) for n in range(BROKEN, ITEMS))]}


@pytest.mark.parametrize(("name", "run"), [("r.jsonl", promptfoo_run), ("r.json", deepeval_run)])
def test_a_broken_judge_neither_fails_an_answer_nor_counts_as_an_error(tmp_path, name, run):
    write_files(tmp_path, {name: run()})
    [level] = bench_json(tmp_path, "compare", name, "--metric", "success")["results"]
    caveats = {caveat["code"]: caveat["fields"] for caveat in level["caveats"]}
    assert (level["arm_value"], level["n_items"]) == (1, ITEMS - BROKEN)
    assert caveats["grader-failed"]["trials"] == BROKEN
    assert "errored-trials" not in caveats
