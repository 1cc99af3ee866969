import json
from itertools import count

import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from tests.support.tables import own_trials, recorded_text, written

_numbers = count()


def trial(job, task, reward, *, model="org/small", second=0, **more):
    folder = job / f"{task[:32]}__{next(_numbers)}"
    folder.mkdir(parents=True)
    result = {
        "task_name": task,
        "trial_name": folder.name,
        "trial_uri": "file:///home/someone/jobs",
        "source": "tasks",
        "agent_info": {"name": "coder", "version": "1.2.3.4", "model_info": {"name": "small"}},
        "config": {"agent": {"model_name": model}},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "started_at": f"2026-05-01T10:00:{second:02}Z",
        **more,
    }
    written(folder, json.dumps(result), "result.json")
    return folder


def summary(job, planned, mean=None, finished="2026-05-01T12:05:00"):
    evals = {"coder__small__tasks": {"metrics": [{"mean": mean}]}}
    result = {"n_total_trials": planned, "finished_at": finished, "stats": {"evals": evals}}
    return written(job, json.dumps(result), "result.json")


def failure(kind):
    return {"exception_info": {"exception_type": kind, "exception_message": "secret task text"}}


def test_items_are_task_names_and_repeats_follow_the_start_times(tmp_path):
    long = "x" * 32
    trial(tmp_path, f"{long}-a", 1, second=9)
    trial(tmp_path, f"{long}-a", 0, second=1)
    trial(tmp_path, f"{long}-b", 1, second=5)
    [sheet] = read(tmp_path)
    rows = own_trials(sheet).select("item", "repeat", "reward").rows()
    assert rows == [(f"{long}-a", 0, 0), (f"{long}-b", 0, 1), (f"{long}-a", 1, 1)]
    assert (sheet.facts.model, sheet.facts.system) == ("org/small", "coder 1.2.3.4")
    assert sheet.facts.planned_trials is None
    assert sheet.facts.usage.cost_usd is None


def test_error_and_reward_are_independent(tmp_path):
    trial(tmp_path, "a", 1, **failure("AgentTimeoutError"))
    trial(tmp_path, "b", 0, reward_valid=False, **failure("ApiRateLimitError"))
    trial(tmp_path, "c", None, step_results=[failure("RuntimeError")])
    [sheet] = read(tmp_path)
    assert own_trials(sheet).select("status", "reason", "reward").rows() == [
        ("error", "AgentTimeoutError", 1),
        ("error", "ApiRateLimitError", None),
        ("error", "RuntimeError", None),
    ]
    assert not any(text in recorded_text(sheet) for text in ("secret", "someone"))


@pytest.mark.parametrize(
    ("newer", "mean", "how"),
    [
        ({}, 0.5, "scores 1 trial without this reward as 0"),
        ({"reward_valid": False}, 1.0, "leaves out 1 trial without a valid reward"),
        ({}, 0.9, "computes it in a way that its rows do not reproduce"),
    ],
)
def test_the_headline_says_which_denominator_harbor_used(tmp_path, newer, mean, how):
    trial(tmp_path, "a", 1)
    trial(tmp_path, "b", None, **failure("RuntimeError"), **newer)
    [sheet] = read(summary(tmp_path, 2, mean))
    assert [(each.value, each.how) for each in sheet.facts.headlines] == [(mean, how)]


def test_a_killed_job_is_incomplete(tmp_path):
    trial(tmp_path, "a", 1)
    unfinished = trial(tmp_path, "b", 1)
    (unfinished / "result.json").rename(unfinished / "config.json")
    summary(tmp_path, 4, finished=None)
    [sheet] = read(tmp_path)
    assert (sheet.facts.complete, sheet.facts.planned_trials, sheet.rows.height) == (False, 4, 1)
    assert "1 trial started and never wrote a result." in sheet.notes


@pytest.mark.parametrize("jobs", [("job", "job"), ("first", "second")])
def test_each_model_is_an_arm_in_one_job_or_several(tmp_path, jobs):
    trial(tmp_path / jobs[0], "a", 0, model="org/small")
    trial(tmp_path / jobs[1], "a", 1, model="org/large", second=1)
    assert [sheet.arm for sheet in read(tmp_path, own_arms=True)] == ["small", "large"]


def test_the_two_kinds_of_task_hash_never_meet(tmp_path):
    trial(tmp_path, "a", 1, task_checksum="abc")
    written(trial(tmp_path, "b", 1), '{"task": {"digest": "abc"}}', "lock.json")
    assert own_trials(read(tmp_path)[0])["item_hash"].to_list() == ["checksum:abc", "digest:abc"]


def test_the_steps_of_a_trial_add_up(tmp_path):
    trial(tmp_path, "a", 1, step_results=[{"agent_result": {"n_input_tokens": 5}}] * 2)
    assert read(tmp_path)[0].facts.usage.input_tokens == 10


def test_a_summary_without_its_trials_asks_for_the_folder(tmp_path):
    with pytest.raises(InputError, match="Give the job's whole folder"):
        read(summary(tmp_path, 2, 0.5))


def test_only_the_main_reward_has_a_direction(tmp_path):
    trial(tmp_path, "a", None, verifier_result={"rewards": {"reward": 1, "runtime_sec": 0.4}})
    [sheet] = read(tmp_path)
    assert [hint.better for hint in sheet.metrics.values()] == ["higher", None]
