"""Python functions as `command` and `grade`."""

import json
from collections import Counter
from itertools import accumulate

import pytest

from benchledger.plans.schedule import batch_of
from tests.support.functions import Functions

SECONDS = {"correct": {"better": "higher", "range": [0, 1]}, "seconds": {"unit": "s"}}
ONCE = {"order": ["old", "new"]}

# Every call waits until four are in flight, so the run can only end if the limit is reached.
_MEETING = """
log("flight", 1, arm)
while len(logged("flight")) < 4:
    {sleep}(0.01)
log("flight", -1, arm)
"""


def test_functions_run_in_batches_with_one_process_for_each_run(repo):
    project = Functions(repo, items=40)
    assert project.results()["correct/new/old"]["delta"] == pytest.approx(14 / 40)

    assert [(run.arm, run.batched) for run in project.rounds[0].plan.schedule] == [
        *(("old", True), ("new", True), ("old", True))
    ]
    assert sorted(Counter(process for _, _, process in project.calls).values()) == [40, 40, 40]
    batches = [batch_of(item) for _, item, _ in project.calls]
    assert batches == sorted(batches) and len(set(batches)) == 10
    assert {arm for arm, _, _ in project.logged("grades")} == {""}
    repo.commit()
    repo.bench("verify")
    assert repo.json("publish-gate", "exp")["passed"]


@pytest.mark.parametrize(
    ("kind", "sleep"), [("def", "time.sleep"), ("async def", "await asyncio.sleep")]
)
def test_the_arms_share_one_limit_and_reach_it(repo, kind, sleep):
    project = Functions(repo, _MEETING.format(sleep=sleep), items=3, kind=kind, concurrency=4)
    project.run()
    assert max(accumulate(step for step, _ in project.logged("flight"))) == 4


def test_the_arms_never_overlap_when_a_timing_is_claimed(repo):
    busy = "log('flight', 1, arm); time.sleep(0.01); log('flight', -1, arm)"
    claims = {"fast": {"metric": "seconds", "arm": "new", "expect": "improved"}}
    keys = {"metrics": SECONDS, "claims": claims, "concurrency": 8, "order": "batches"}
    project = Functions(repo, busy, items=4, **keys)
    project.run()
    in_flight = Counter()
    for step, arm in project.logged("flight"):
        in_flight[arm] += step
        assert len(+in_flight) <= 1
    project.declare(concurrency=2)
    assert "`concurrency` was 8 and is now 2" in repo.bench("status", status=None).output


def test_each_repeat_has_a_process_and_so_a_cache_of_its_own(repo):
    project = Functions(repo, items=2, repeats=2, **ONCE)
    project.run()
    assert len({process for _, _, process in project.calls}) == 4


def test_a_dict_gives_columns_and_the_grader_gets_only_the_answer(repo):
    answer = """
    from dataclasses import make_dataclass
    given = make_dataclass("Reply", ["text", "sources"])(given, {2, 1})
    return {"answer": given, "cost_usd": 0.5, "item": "mine", "finish_reason": "stop"}
    """
    grader = "return {'correct': answer['text'] == item['key'], 'cost_usd': 0.5}"
    project = Functions(repo, answer, grader, items=5, **ONCE)
    project.run()
    assert ("", "q00", {"text": "word 0", "sources": [1, 2]}) in project.logged("grades")
    assert project.records[0].spent == {"cost_usd": 5}
    assert project.runs[0].trials["correct"].sum() == 4
    assert set(project.runs[0].trials["finish_reason"]) == {"stop"}


def test_any_value_that_json_holds_reaches_the_grader_as_it_was(repo):
    odd = [
        None,
        "",
        "total",
        " a\u2028b\r\n",
        7,
        2**70,
        0.1,
        True,
        [1, "a", None],
        {"answer": {"a": []}},
    ]
    project = Functions(repo, f"given = {odd!r}[item['level']]", items=len(odd), **ONCE)
    project.run()
    seen = {item: answer for _, item, answer in project.logged("grades")}
    assert [seen[f"q{n:02}"] for n in range(len(odd))] == [*odd[:-1], {"a": []}]
    assert project.runs[0].trials["correct"].to_list() == [0] * len(odd)


def test_a_file_that_is_absent_is_refused_before_a_round_begins(repo):
    project = Functions(repo, grade="gradr.py:grade")
    assert "gradr.py" in project.run(status=2).output and project.rounds == []


def test_an_exception_is_an_errored_trial_that_is_neither_tried_again_nor_graded(repo):
    project = Functions(repo, "if item['level'] == 2: raise ValueError('bad\\nluck')", **ONCE)
    project.run()
    errored = project.runs[1].trials.filter(status="error")
    assert errored.select("item", "reason").rows() == [("q02", "ValueError: bad luck")]
    assert len(project.calls) == 40 and len(project.logged("grades")) == 38


def test_only_the_last_attempt_is_timed_and_retries_are_counted(repo):
    answer = """
    tries = sum(call[:2] == [arm, item["id"]] for call in logged("calls"))
    if item["level"] == 0 or (item["level"] == 1 and tries == 1):
        time.perf_counter = lambda clock=time.perf_counter: clock() + 1000
        raise RuntimeError("wrapped") from ConnectionResetError()
    """
    keys = {"metrics": SECONDS, "retries": 1, "arms": {"old": {"params": {"skill": 4}}}}
    project = Functions(repo, answer, items=3, order=["old"], **keys)
    project.run()
    trials = project.runs[0].trials.sort("item")
    assert trials.select("status", "retries").rows() == [("error", 1), ("ok", 1), ("ok", 0)]
    assert trials["seconds"].max() < 1000


def test_a_function_grades_a_commands_rows_with_their_repeats(repo):
    project = Functions(repo, items=2, command="sh system.sh", **ONCE)
    rows = "item,answer,status\nq00,word 0,ok\nq01,x,ok\nq00,x,ok\nq01,,error\n"
    repo.write("system.sh", f'printf "{rows}" > "$BENCH_OUT/trials.csv"')
    project.run()
    trials = project.runs[0].trials.sort("item", "repeat")
    assert trials["correct"].to_list() == [1, 0, 0, None]


def test_a_suite_with_shared_ids_shards_and_a_smoke_test_work_as_with_commands(repo):
    project = Functions(repo, items=10, shards=2)
    config = json.loads(repo.read("bench.yaml"))
    repo.write("more.jsonl", repo.read("data.jsonl").replace("word", "term"))
    config["datasets"]["more"] = {"path": "more.jsonl"}
    config["experiments"]["exp"]["dataset"] = ["questions", "more"]
    repo.write("bench.yaml", json.dumps(config))
    repo.bench("pin")
    assert repo.json("run", "exp", "--smoke", 3)["works"]
    assert project.results("--jobs", 2)["correct/new/old"]["delta"] == pytest.approx(0.6)
    assert len(project.calls) == 6 + 60


def test_one_file_with_both_functions_is_warned_of(repo):
    project = Functions(repo, items=1, **ONCE)
    assert "holds both functions" not in project.run().output
    repo.append("system.py", repo.read("grader.py"))
    project.declare(grade="system.py:grade")
    assert "holds both functions" in project.run().output


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"dataset": None}, "is called with each of its rows"),
        ({"order": "together"}, "one arm at a time"),
        ({"timeout": 5}, "call_timeout"),
        ({"command": "sh a", "grade": None, "concurrency": 4}, "only to a function"),
        ({"order": "batches", "arms": {"old": {"setup": "true"}}}, "cannot go with a `setup`"),
    ],
)
def test_keys_that_could_do_nothing_are_refused(repo, keys, said):
    assert said in Functions(repo, **keys).run(status=2).output
