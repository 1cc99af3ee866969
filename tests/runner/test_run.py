import json
import shutil

import pytest

from benchledger import CheckError, Project
from tests.support.benchmark import Benchmark

HOLDOUT = {
    "splits": {
        "eval": {"where": {"kind": "a"}, "holdout": True, "looks": 1},
        "some": {"where": {"level": [0, 1]}},
    }
}


def test_a_round_runs_the_baseline_around_the_arm_and_is_sealed(repo):
    benchmark = Benchmark(repo, slices=["kind"])
    result = benchmark.results()["correct/new/old"]
    assert (result["delta"], result["verdict"]) == (pytest.approx(0.7), "improved")
    assert benchmark.arms_called == ["old", "new", "old"]
    assert not benchmark.rounds[0].seal_problems
    assert benchmark.runs[0].trials["kind"].to_list()[:2] == ["a", "b"]
    assert "correct" in repo.read("metrics/exp.json")
    assert not list(repo.root.glob("artifacts/.running-*"))


def test_a_terminal_is_asked_before_a_plan_that_the_gate_refuses_spends_a_look(repo, monkeypatch):
    benchmark = Benchmark(repo, dataset=HOLDOUT, split="eval", order=["old", "new"])
    questions = []
    monkeypatch.setattr("click.confirm", lambda question, **_: questions.append(question))
    with monkeypatch.context() as terminal:
        terminal.setattr("benchledger.cli.running._is_attended", lambda: True)
        assert "Nothing was run." in benchmark.run(status=1).stderr
    assert benchmark.calls == benchmark.rounds == []
    assert "the gate will refuse" in benchmark.run().stderr
    assert (len(questions), len(benchmark.rounds)) == (1, 1)


def test_progress_goes_to_stderr_and_results_to_stdout(repo):
    run = Benchmark(repo, "print('noise'); print('noise', file=sys.stderr)").run()
    assert "run 2 of 3 (new)" in run.stderr
    assert "improved" in run.stdout and "noise\n" not in run.output


def test_the_command_gets_whole_rows_an_empty_folder_and_unscrubbed_params(repo):
    checks = """
    assert items[3]["more"] == {"n": [3]} and not list(out.iterdir())
    assert params == {"skill": 3, "api_key": "hush-hush", "url": "http://example.org/v1"}
    rows[0] |= {"status": "error", "reason": f"no file {out}/x", "answer": "undeclared"}
    """
    params = {"skill": 3, "api_key": "hush-hush", "url": "http://example.org/v1"}
    Benchmark(repo, checks, arms={"old": {"params": params}}).run()
    ledger = "".join(p.read_text() for p in (repo.root / "ledger").rglob("*.*") if p.is_file())
    assert "no file [path]" in ledger
    for private in ("hush-hush", "example.org", str(repo.root), "undeclared"):
        assert private not in ledger


def test_provenance_and_resolved_models_are_recorded(repo):
    arms = {"old": {"version": "echo tool 1.2"}, "new": {"model": "other"}}
    benchmark = Benchmark(repo, "rows[0]['model'] = 'm-0613'", arms=arms, model="m", judge="j")
    repo.write("system.txt", "edited")
    benchmark.run()
    old, new, _ = benchmark.records
    assert (old.commit, old.dirty) == (repo.git("rev-parse", "HEAD").strip(), True)
    assert (old.version, old.model, old.judge, new.model) == ("tool 1.2", "m", "j", "other")
    assert old.resolved_models == ("m-0613",)
    assert old.started < old.finished <= new.started


def test_a_project_needs_neither_git_nor_a_dataset(repo):
    rows = "rows = [{'item': n, 'correct': arm == 'new', 'kind': n % 2} for n in range(6)]"
    benchmark = Benchmark(repo, rows, slices=["kind"])
    benchmark.declare(dataset=None)
    shutil.rmtree(repo.root / ".git")
    assert benchmark.results()["correct/new/old"]["n_items"] == 6
    assert benchmark.rounds[0].items()["kind"].to_list() == list("010101")
    assert benchmark.records[0].commit is None


def test_each_repeat_is_an_execution_and_a_gap_stays_in_its_own_repeat(repo):
    benchmark = Benchmark(repo, "rows = rows[call == 1:]", repeats=2, order=["old", "new"])
    counts = benchmark.results()["correct/new/old"]["counts"]["old"]
    assert [call[:2] for call in benchmark.calls] == [
        ["old", 0],
        ["old", 1],
        ["new", 0],
        ["new", 1],
    ]
    assert (counts["planned"], counts["missing"]) == (40, 1)
    assert benchmark.runs[0].trials.filter(item="q00")["repeat"].to_list() == [1]


def test_interleaved_arms_run_once_in_each_block_in_the_plans_order(repo):
    benchmark = Benchmark(repo, order="interleaved")
    benchmark.run()
    planned = [[run.arm, run.block] for run in benchmark.rounds[0].plan.schedule]
    assert [call[:2] for call in benchmark.calls] == planned
    assert sorted(planned) == [[arm, block] for arm in ("new", "old") for block in range(3)]


TOGETHER = """
rows = [
    {"item": i["id"], "arm": name, "correct": i["level"] < params[name]["skill"]}
    for name in reversed(arm.split(",")) for i in items
]
"""


def test_arms_that_run_together_share_an_execution(repo):
    benchmark = Benchmark(repo, TOGETHER, order="together", repeats=2)
    assert benchmark.results()["correct/new/old"]["delta"] == pytest.approx(0.7)
    assert benchmark.arms_called == ["old,new", "old,new"]


@pytest.mark.parametrize(
    "damage", ["rows[0]['arm'] = 'newer'", "del rows[0]['arm']", "del rows[:20]"]
)
def test_together_every_row_names_a_declared_arm_and_every_arm_has_rows(repo, damage):
    error = Benchmark(repo, TOGETHER + damage, order="together").run(status=1).stderr
    assert "the arms are old, new" in error


def test_rows_of_another_arm_are_not_counted_for_this_one(repo):
    benchmark = Benchmark(repo, "rows = [row | {'arm': 'old'} for row in rows]")
    assert "rows of old, in a run of new alone" in benchmark.run(status=1).stderr


def test_a_harness_file_is_read_and_its_commands_are_one_workload(repo):
    export = """
    times = [params["skill"] + n / 100 + call / 50 for n in range(8)]
    result = {"command": arm, "mean": 1, "times": times}
    (out / "h.json").write_text(json.dumps({"results": [result]}))
    rows = None
    """
    benchmark = Benchmark(repo, export, metrics={"time": {"unit": "s"}}, repeats=2)
    benchmark.declare(dataset=None)
    assert benchmark.results()["time/new/old"]["verdict"] == "regressed"
    assert [file.name for file in benchmark.records[0].artifacts] == [
        "repeat-0/h.json",
        "repeat-1/h.json",
    ]
    assert benchmark.records[0].harness.name == "hyperfine"


def test_a_fixed_workload_needs_no_item_column(repo):
    benchmark = Benchmark(repo, "rows = [{'correct': arm == 'new'}] * 5", unit="trial")
    benchmark.declare(dataset=None)
    assert benchmark.results()["correct/new/old"]["verdict"] == "improved"


def test_exit_77_skips_the_run_with_the_last_line_of_stderr(repo):
    skip = "if arm == 'new': print('first\\nno GPU here\\n', file=sys.stderr); sys.exit(77)"
    benchmark = Benchmark(repo, skip)
    assert benchmark.results()["correct/new/old"]["delta"] is None
    assert (benchmark.records[1].status, benchmark.records[1].reason) == ("skipped", "no GPU here")


def test_skipping_one_repeat_keeps_the_trials_of_the_others(repo):
    skip = "if call == 2: print('quota', file=sys.stderr); sys.exit(77)"
    benchmark = Benchmark(repo, skip, repeats=2, order=["old", "new"])
    counts = benchmark.results()["correct/old"]["counts"]["old"]
    assert (counts["scored"], counts["skipped"]) == (20, 20)
    assert set(benchmark.runs[0].trials["reason"]) == {None, "quota"}


def test_a_failing_command_leaves_the_round_unsealed_and_its_output_to_look_at(repo):
    crash = "if arm == 'new': (out / 'clue').touch(); sys.exit('out of credit')"
    benchmark = Benchmark(repo, crash)
    error = benchmark.run(status=1).stderr
    for said in ("Run 2 (new) exited with status 1", "out of credit", "1 of 3 runs", "--resume"):
        assert said in error
    assert not benchmark.rounds[0].is_sealed
    [clue] = repo.root.glob("artifacts/.running-*/02-new-*/out/clue")
    assert str(clue.parents[1].relative_to(repo.root)) in error
    assert ".running" not in repo.git("status", "--porcelain", "--untracked-files=all")


def test_ok_exit_accepts_another_status(repo):
    benchmark = Benchmark(repo, command="python -S harness.py; exit 3", ok_exit=3)
    assert benchmark.results()["correct/new/old"]["verdict"] == "improved"


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("rows = None", "BENCH_OUT is empty"),
        ("rows = []", "wrote no usable trials"),
        ("rows[2]['correct'] = 7", "line 3, column 'correct'"),
        ("(out / 'trials.csv').touch()", "holds both"),
        (
            "rows = None\nfor n in 'ab': (out / f'{n}.csv').write_text('item,x\\nq,1')",
            "a.csv, b.csv",
        ),
    ],
)
def test_unusable_output_fails_the_run_and_is_not_recorded(repo, extra, said):
    benchmark = Benchmark(repo, extra)
    assert said in benchmark.run(status=1).stderr
    assert benchmark.records == []


def test_a_metric_that_was_never_written_is_unmeasured_and_said_so(repo):
    benchmark = Benchmark(repo, "rows = [{'item': row['item'], 'corect': 1} for row in rows]")
    outcome = repo.json("run", "exp")
    assert outcome["results"][0]["delta"] is None
    assert "old wrote no column 'correct'" in outcome["notes"][0]
    assert benchmark.rounds[0].is_sealed


def test_data_that_is_not_the_pinned_data_stops_everything(repo):
    benchmark = Benchmark(repo)
    repo.edit("data.jsonl", "q00", "q99")
    assert benchmark.dataset["sha256"] in benchmark.run(status=1).stderr
    assert (benchmark.calls, benchmark.rounds) == ([], [])


def test_data_that_no_longer_matches_its_pin_is_not_up_to_date(repo):
    benchmark = Benchmark(repo, arms={"old": None}, order=["old"])
    benchmark.run()
    repo.edit("data.jsonl", "q00", "q99")
    [status] = repo.json("status")["experiments"]
    assert (status["needs"], status["command"]) == ("pinning", "bench pin")
    assert "up to date" not in repo.bench("status").stdout and not status["automatic"]
    assert "--accept" in benchmark.run("--if-stale", status=1).stderr
    repo.edit("data.jsonl", "q99", "q00")
    assert repo.json("run", "exp", "--if-stale")["cause"] == "fresh"
    assert len(benchmark.calls) == 1


@pytest.mark.parametrize(
    ("file", "named"),
    [("system.txt", "code"), ("harness.py", "instrument"), ("data.jsonl", "dataset")],
)
def test_a_run_during_which_a_planned_file_changed_is_not_recorded(repo, file, named):
    benchmark = Benchmark(repo, f"if call == 3: open({file!r}, 'a').write(' ')")
    assert f"The {named} ({file}) was" in benchmark.run(status=1).stderr
    assert len(benchmark.records) == 2 and not benchmark.rounds[0].is_sealed


def test_an_edit_is_noticed_while_the_command_still_runs(repo):
    benchmark = Benchmark(repo, "Path('system.txt').write_text('two'); hang()")
    assert "The code (system.txt) was" in benchmark.run(status=1).stderr


def test_touching_a_planned_file_changes_nothing(repo):
    benchmark = Benchmark(repo, "Path('system.txt').touch(); Path('data.jsonl').touch()")
    benchmark.run()
    assert benchmark.rounds[0].is_sealed


def test_if_stale_reruns_for_what_decides_results_and_for_nothing_else(repo):
    benchmark = Benchmark(repo, arms={"old": None}, order=["old"])
    benchmark.run("--if-stale")
    benchmark.declare(question="Is it?")
    (repo.root / "data.jsonl").rename(repo.root / "away")
    fresh = repo.json("run", "exp", "--if-stale")
    assert (fresh["ran"], fresh["cause"], fresh["round"]) == (
        False,
        "fresh",
        benchmark.rounds[0].id,
    )
    (repo.root / "away").rename(repo.root / "data.jsonl")
    repo.write("system.txt", "two")
    benchmark.run("--if-stale")
    assert len(benchmark.rounds) == 2


def test_if_stale_counts_neither_an_interrupted_nor_a_withdrawn_round(repo):
    benchmark = Benchmark(repo, "assert call > 1", arms={"old": None}, order=["old"])
    benchmark.run("--if-stale", status=1)
    benchmark.run("--if-stale")
    (resumed,) = benchmark.rounds
    repo.bench("withdraw", resumed.id, "--reason", "A mistake.")
    benchmark.run("--if-stale")
    assert [stored.is_sealed for stored in benchmark.rounds] == [True, True]
    assert len(benchmark.calls) == 3


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"manual": True}, "manual"),
        ({"command": None}, "import-only"),
        ({"split": "eval"}, "holdout"),
        ({"split": "some"}, "holdout"),
        ({}, "holdout"),
    ],
)
def test_if_stale_never_starts_what_must_be_started_by_hand(repo, keys, cause):
    benchmark = Benchmark(repo, dataset=HOLDOUT, **keys)
    assert json.loads(benchmark.run("--if-stale", "--json").stdout)["cause"] == cause
    assert benchmark.calls == []


def test_a_look_past_the_budget_needs_a_reason_also_from_an_overlapping_split(repo):
    benchmark = Benchmark(repo, dataset=HOLDOUT, split="eval")
    benchmark.run()
    benchmark.declare(split="some")
    assert "look 2" in benchmark.run(status=1).stderr
    assert len(benchmark.calls) == 3
    benchmark.run("--reason", "The judge was down.")
    assert benchmark.rounds[1].plan.look_reason == "The judge was down."


@pytest.mark.end_to_end
def test_a_fresh_experiment_is_found_fresh_without_loading_a_table_library(repo, monkeypatch):
    benchmark = Benchmark(repo)
    benchmark.run()
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with benchmark.start("run", "exp", "--if-stale") as process:
        said, imported = process.communicate()
    assert "up to date" in said
    assert "polars" not in imported and "numpy" not in imported


@pytest.mark.parametrize(
    "keys", [{}, {"repeats": 2}, {"order": ["old", "new", "rival", "new", "old"]}]
)
def test_a_claim_that_will_lack_a_floor_is_warned_of_before_the_first_run(repo, keys):
    claim = {"metric": "correct", "arm": "new", "against": "rival", "expect": "improved"}
    arms = {"old": {}, "new": {"params": {"skill": 18}}, "rival": {"params": {"skill": 4}}}
    run = Benchmark(repo, arms=arms, claims={"lead": claim}, **keys).run("--json")
    lacks_floor = json.loads(run.stdout)["results"][0]["noise_floor"] is None
    assert run.stderr.startswith("Warning: The claim lead needs") == lacks_floor == (not keys)


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"order": ["old", "new"]}, "No arm runs twice"),
        ({"contract": [{"metric": "correct", "min": 0.5}]}, "The arm `new` runs only once"),
        ({"contract": [{"metric": "correct", "min": 0.5}], "repeats": 2}, None),
    ],
)
def test_any_other_floor_that_the_gate_will_miss_is_warned_of_too(repo, keys, warning):
    first = Benchmark(repo, **keys).run().stderr.splitlines()[0]
    assert first.startswith(f"Warning: {warning}" if warning else "exp: run 1")
    assert ("noise-floor" in repo.bench("publish-gate", "exp", status=None).stdout) == bool(warning)


def test_an_unpinned_dataset_is_pinned_before_anything_is_spent(repo):
    assert "had no pin" in Benchmark(repo, dataset={"sha256": None}).run().stderr
    repo.commit()
    repo.bench("publish-gate", "exp")


def test_a_plan_that_the_gate_will_refuse_is_paid_for_only_once_confirmed(repo):
    benchmark = Benchmark(repo, model="large", order=["old", "new"])
    with pytest.raises(CheckError, match="Nothing was run"):
        Project(repo.root).run("exp", confirm=lambda question: False)
    assert benchmark.calls == []
    assert "noise floor" in Project(repo.root).run("exp", confirm=lambda question: True).notes[0]
