"""What a harness's file records decides whether its runs can be compared, or pooled."""

import json
import shlex

import pytest
from click.testing import CliRunner

import benchledger
from benchledger.cli.main import main
from benchledger.reading import read
from benchledger.trials.conditions import differences, merged, recorded
from tests.reading.harnesses import test_harbor, test_inspect_ai, test_lm_eval
from tests.reading.harnesses import test_promptfoo as promptfoo_files
from tests.support.lab import SHARE
from tests.support.tables import written


def times(folder):
    """Runs with the very same readings of a clock would be copies of one run."""
    return [time + int(folder.name) / 10 for time in (1, 2, 3)]


def harbor(folder, **config):
    for task in "abc":
        test_harbor.trial(
            folder, task, 1, second=int(folder.name), config={"agent": {"name": "coder"}, **config}
        )


def inspect(folder, name="log.json", choices=None, plan=None, **spec):
    samples = [test_inspect_ai.sample(id, "C", choices=choices) for id in range(3)]
    log = test_inspect_ai.header(task_id=name, **spec) | {"plan": plan, "samples": samples}
    written(folder, json.dumps(log), name)


def lm_eval(folder, stamp=test_lm_eval.MAY, model="org/a", args="", version=1, shots=0, **metric):
    pairs = dict(each.split("=") for each in args.split(",") if each)
    task = {"metric_list": [{"metric": "acc", **metric}], "metadata": pairs}
    said = {"configs": {"sums": task}, "versions": {"sums": version}, "n-shot": {"sums": shots}}
    test_lm_eval.results(folder, stamp, model_name=model, config={"model_args": args}, **said)
    lines = (test_lm_eval.line(doc, acc=doc % 2) for doc in range(3))
    test_lm_eval.samples(folder, "sums", *lines, stamp=stamp)


def promptfoo(folder, **assertion):
    test = {"assert": [{"type": "assert-set", "assert": [{"type": "llm-rubric", **assertion}]}]}
    promptfoo_files.exported(folder, *(promptfoo_files.row(q, testCase=test) for q in "abc"))
    (folder / "results").rename(folder / "results.json")


def google(folder, **context):
    runs = [{"name": "A", "real_time": time, "cpu_time": time} for time in times(folder)]
    report = {"context": {"num_cpus": 2, **context}, "benchmarks": runs}
    written(folder, json.dumps(report), "out.json")


def pytest_benchmark(folder, options=None, **machine):
    run = {"fullname": "a", "options": options, "stats": {"rounds": 3, "data": times(folder)}}
    written(folder, json.dumps({"machine_info": machine, "benchmarks": [run]}), "out.json")


def go(folder, cpu="AMD EPYC 7763 64-Core", suffix="-4", own=""):
    results = "".join(f"BenchmarkA{suffix} \t 100\t {time} ns/op\n" for time in times(folder))
    written(folder, f"goos: linux\ngoarch: amd64\ncpu: {cpu}\n{own}\n{results}", "out.txt")


def hyperfine(folder, **parameters):
    command = {"command": "sort", "mean": 2, "times": times(folder), "parameters": parameters}
    written(folder, json.dumps({"results": [command]}), "out.json")


def compared(tmp_path, write, first, second, arms=("old", "new"), **options):
    """The first result, and what it says under `one-variable`."""
    inputs = []
    for index, (arm, recorded_there) in enumerate(zip(arms, (first, second), strict=True)):
        (folder := tmp_path / str(index)).mkdir()
        write(folder, **recorded_there)
        inputs.append((arm, next(folder.glob("out.*"), folder)))
    result = benchledger.compare(*inputs, **options).results[0]
    return result, " ".join(c.message for c in result.caveats if c.rule == "one-variable")


def roles(role, *models, **config):
    return {"model_roles": {role: [{"model": model, "config": config} for model in models]}}


def scorer(**options):
    return {"scorers": [{"name": "model_graded_qa", "options": options}]}


def verifier(**env):
    return {"verifier": {"env": env}}


def in_both(name, old, new):
    return f"{name} {old} in run 1 (old), {new} in run 2 (new)"


@pytest.mark.parametrize(
    ("write", "old", "new", "said"),
    [
        (harbor, {"timeout_multiplier": 1.0}, {"timeout_multiplier": 10}, in_both("is", 1, 10)),
        (harbor, verifier(JUDGE_MODEL="j"), verifier(JUDGE_MODEL="k"), in_both("is", "j", "k")),
        (harbor, {}, {"never_seen": {"limit": 3}}, in_both("limit is", "not set", 3)),
        (inspect, roles("grader", "a", "b"), roles("grader", "a", "c"), "judge differs: a, b in"),
        (inspect, roles("user", "a"), roles("user", "b"), in_both("model is", "a", "b")),
        (inspect, roles("grader", "a"), roles("grader", "a", temperature=1), "temperature is"),
        (inspect, scorer(instructions="Be very strict"), scorer(), "instructions is text #"),
        (inspect, {"task_version": 1}, {"task_version": 2}, in_both("task_version is", 1, 2)),
        (inspect, {}, {"config": {"token_limit": 9}}, in_both("token_limit is", "not set", 9)),
        (inspect, {"choices": ["a", "b"]}, {"choices": ["a", "c"]}, "content of 3 items"),
        (lm_eval, {}, {"version": 2}, in_both("sums version is", 1, 2)),
        (lm_eval, {"ignore_case": False}, {"ignore_case": True}, in_both("is", "false", "true")),
        (lm_eval, {}, {"model": "org/b", "shots": 5}, in_both("num_fewshot is", 0, 5)),
        (promptfoo, {"value": "polite"}, {"value": "anything"}, "content of 3 items"),
        (promptfoo, {"provider": "file://j.js"}, {"provider": "file://k.js"}, "differs: j.js"),
        (promptfoo, {"threshold": 0.9}, {"threshold": 0.1}, in_both("threshold is", 0.9, 0.1)),
        (google, {"library_build_type": "debug"}, {"library_build_type": "release"}, "is debug"),
        (pytest_benchmark, {"cpu": {"brand_raw": "A B C"}}, {"cpu": {"brand_raw": "D"}}, "A B C"),
        (pytest_benchmark, {"options": {"disable_gc": True}}, {"options": {}}, "disable_gc"),
        (go, {}, {"cpu": "Apple M1"}, in_both("cpu is", "AMD EPYC 7763 64-Core", "Apple M1")),
        (go, {}, {"suffix": ""}, in_both("GOMAXPROCS is", 4, 1)),
    ],
)
def test_runs_under_different_conditions_cannot_be_compared(tmp_path, write, old, new, said):
    result, messages = compared(tmp_path, write, old, new)
    assert said in messages
    assert result.verdict == "invalid"
    assert ("--vary" in messages) == (write in (google, pytest_benchmark, go))


@pytest.mark.parametrize(
    ("write", "first", "second"),
    [
        (harbor, {"job_id": "1", **verifier(API_KEY="a")}, {"job_id": "2", **verifier()}),
        (inspect, {"run_id": "1", "model_generate_config": {"seed": 1, "max_connections": 9}}, {}),
        (lm_eval, {"args": "batch_size=1,base_url=http://a"}, {"args": "batch_size=8"}),
        (google, {"load_avg": [1], "host_name": "a"}, {"load_avg": [2], "host_name": "b"}),
        (pytest_benchmark, {"cpu": {"hz_actual": [1, 0]}}, {"cpu": {"hz_actual": [2, 0]}}),
    ],
)
def test_what_is_harmless_may_differ_even_between_reruns(tmp_path, write, first, second):
    result, messages = compared(tmp_path, write, first, second, arms=("one", "one"))
    assert (result.verdict, messages) == (None, "")


@pytest.mark.parametrize(
    ("write", "first", "second", "said"),
    [
        (harbor, {}, {"extra_instructions": ["Hurry."]}, "extra_instructions"),
        (inspect, {}, {"plan": {"steps": [{"solver": "think"}]}}, "solver is not set in run 1"),
        (lm_eval, {"args": "revision=a"}, {"args": "revision=b"}, "revision is a in run 1"),
        (google, {"git_commit": "a"}, {"git_commit": "b"}, "git_commit is a in run 1"),
        (go, {"own": "commit: a"}, {"own": "commit: b"}, "commit is a in run 1"),
        (hyperfine, {"threads": "1"}, {"threads": "8"}, "threads is 1 in run 1"),
    ],
)
def test_different_systems_are_arms_and_never_reruns(tmp_path, write, first, second, said):
    (apart := tmp_path / "apart").mkdir()
    assert compared(apart, write, first, second)[1] == ""
    result, messages = compared(tmp_path, write, first, second, arms=("one", "one"))
    assert said in messages
    assert result.verdict == "invalid"


def test_one_model_may_be_compared_with_and_without_examples(tmp_path):
    result, messages = compared(tmp_path, lm_eval, {}, {"shots": 5})
    assert "asked differently" in messages
    assert result.verdict == "inconclusive"


def test_checkpoints_in_one_folder_are_arms_of_their_own(tmp_path):
    for day, (model, step) in enumerate([("a", 1), ("a", 2), ("a", 1), ("b", 1)], 1):
        lm_eval(tmp_path, f"2026-05-0{day}T10-00-00", model, f"revision=step{step}")
    assert [sheet.arm for sheet in read(tmp_path)] == ["a-step1", "a-step2", "a-step1", "b"]


def test_logs_are_split_by_settings_only_where_they_hold_the_same_items(tmp_path):
    for task in ("sums", "words"):
        plan = {"steps": [{"solver": task}]}
        for effort in ("low", "high"):
            config = {"reasoning_effort": effort}
            inspect(tmp_path, f"{task}-{effort}.json", None, plan, task=task, model_args=config)
    assert [sheet.arm for sheet in read(tmp_path)] == ["high", "low", "high", "low"]


def test_a_judge_in_a_role_of_any_name_is_found(tmp_path):
    inspect(tmp_path, **roles("critic", "org/large"), **scorer(model_role="critic"))
    assert read(tmp_path)[0].facts.judge == "org/large"


def test_promptfoos_crashed_graders_leave_no_score_and_its_judge_is_named(tmp_path):
    def failed(question, reason):
        grading = {"componentResults": [{"componentResults": [{"pass": False, "reason": reason}]}]}
        test = {"options": {"provider": {"text": "file://j.js"}}}
        return promptfoo_files.row(question, False, gradingResult=grading, testCase=test)

    reasons = ("Custom function threw error: x", "Python code execution failed: x", "Not polite")
    [sheet] = promptfoo_files.exported(tmp_path, *map(failed, "abc", reasons))
    assert sheet.rows.select("status", "flag_ungraded", "success").rows() == [
        *[("ok", True, None)] * 2,
        ("ok", None, 0),
    ]
    assert sheet.facts.judge == "j.js"


def test_what_is_recorded_is_public_and_still_distinct():
    def run(name):
        private = {"path": f"/home/{name}/model", "prompt": f"You are {name}", "api_key": name}
        return recorded({"options": private | {"env": {"LOGIN": name}}})

    runs = [run("alice"), run("bob")]
    assert "alice" not in json.dumps(runs)
    assert list(differences(runs)) == ["options.path", "options.prompt", "options.env.LOGIN"]


def test_an_entry_that_a_run_lacks_is_unknown_and_parts_keep_all_their_values():
    parts = [recorded({"cpu": "a"}), recorded({"cpu": "b"}), recorded({"cpu": None})]
    assert differences(parts[1:]) == {}
    assert differences([merged(parts), parts[0]]) == {"cpu": ["a | b", "a"]}


def test_a_condition_is_compared_when_the_caveats_own_flags_say_so(tmp_path):
    builds = ({"library_build_type": kind} for kind in ("debug", "release"))
    _, message = compared(tmp_path, google, *builds)
    files = [str(tmp_path / f"{index}/out.json") for index in (0, 1)]
    flags = shlex.split(message.split("`")[1])
    run = CliRunner().invoke(main, ["compare", *files, *flags, "--json"])
    result = json.loads(run.stdout)["results"][0]
    assert result["verdict"] == "inconclusive"
    assert "is what is compared: library_build_type is debug" in str(result["caveats"])
    with pytest.raises(benchledger.InputError, match="library_build_type"):
        benchledger.compare(*files, vary="build_type")


def test_a_runs_own_folders_are_no_difference_but_its_scoring_is(lab):
    samples = [test_inspect_ai.sample(f"q{i:03}", "C") for i in range(60)]
    log = test_inspect_ai.header(task_args={"items": "ITEMS"}, task_version="VERSION")
    lab.repo.write("log.json", json.dumps(log | {"samples": samples}))
    command = 'sed "s|ITEMS|$BENCH_ITEMS|; s/VERSION/%s/" log.json > "$BENCH_OUT/log.json"'
    for version, verdict in (("1", "inconclusive"), ("$BENCH_ARM", "invalid")):
        lab.declare(command=command % version, metrics={"match": SHARE}, claims=None).run()
        assert lab.results()["match/new/old"]["verdict"] == verdict
