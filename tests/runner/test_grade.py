"""`grade:` scores stored answers, blind to the arm, and never costs an answer."""

import json
import shutil
from contextlib import ExitStack
from itertools import count
from textwrap import dedent, indent

import pytest

from benchledger.core.errors import CheckError, InputError
from benchledger.ledger.answers import stored_answers
from benchledger.ledger.workspace import Workspace
from benchledger.runner.interrupted import claim_interrupted, interrupted_rounds
from tests.support.benchmark import PYTHON, Benchmark

ANSWER = """
rows = [
    {"item": r["item"], "answer": "yes" if r["correct"] else "no", "cost_usd": 0.5, "cites": [1]}
    for r in rows
]
"""
GRADER = """\
import json, os, sys
from pathlib import Path

source, out = Path(os.environ["BENCH_IN"]), Path(os.environ["BENCH_OUT"])
items = {row["id"]: row for row in map(json.loads, open(os.environ["BENCH_ITEMS"]))}
with open(out / "trials.jsonl", "w", buffering=1) as file:
    for row in map(json.loads, open(source / "trials.jsonl")):
        with open("graded.log", "a") as log:
            print(items[row["item"]]["id"], file=log)
        count = len(open("graded.log").readlines())
        grade = {"item": row["item"], "correct": row.get("answer") == "yes"}
%s
        print(json.dumps(grade), file=file)
"""
METRICS = {"correct": {"better": "higher", "range": [0, 1]}, "cost_usd": {"better": "lower"}}


def graded(repo, command="", grader="", **keys):
    repo.write("grade.py", GRADER % indent(dedent(grader), " " * 8))
    declared = {
        "grade": f"{PYTHON} grade.py",
        "code": ["harness.py"],
        "instrument": ["grade.py"],
        "metrics": METRICS,
        "order": ["old", "new"],
    }
    return Benchmark(repo, ANSWER + dedent(command), **declared | keys)


def sums(benchmark, metric):
    return [run.trials[metric].sum() for run in benchmark.runs]


def test_grades_join_the_answers_which_stay_out_of_the_ledger(repo):
    benchmark = graded(repo, grader="grade |= {'cost_usd': 0.25, 'model': 'judge', 'why': 'so'}")
    benchmark.run()
    assert (sums(benchmark, "correct"), sums(benchmark, "cost_usd")) == ([4, 18], [10, 10])
    assert [(r.spent, r.resolved_models) for r in benchmark.records] == [({"cost_usd": 15}, ())] * 2
    stored = benchmark.rounds[0]
    assert not any("yes" in path.read_text() for path in stored.folder.rglob("*.csv"))
    answer = stored_answers(Workspace(repo.root), stored)[20]
    assert (answer.arm, answer.item, answer.text(stored.plan.declaration)) == ("new", "q00", "yes")
    assert (answer.output["cites"], answer.grading["why"]) == ([1], "so")

    folder = repo.root / "artifacts" / stored.id
    repo.edit(folder / "02-new/answers/trials.jsonl", '"no"', '"yes"')
    with pytest.raises(CheckError, match="was recorded as"):
        stored_answers(Workspace(repo.root), stored)
    shutil.rmtree(folder)
    repo.write(f"artifacts/{stored.id}.dvc", "")
    with pytest.raises(InputError, match=f"dvc checkout artifacts/{stored.id}.dvc"):
        stored_answers(Workspace(repo.root), stored)


@pytest.mark.parametrize("order", [["plain", "fancy"], "together"])
def test_grade_is_told_the_arm_by_no_variable_path_or_file(repo, monkeypatch, order):
    monkeypatch.setenv("BENCH_ARM", "fancy")
    spy = """
    seen = [{k: v for k, v in os.environ.items() if k.startswith("BENCH_")}, row]
    seen += [str(path) for path in source.parent.rglob("*")]
    print(json.dumps(seen), file=open("seen.log", "a"))
    (source / "trials.jsonl").unlink(missing_ok=True)
    """
    each = """
    rows = [row | {"arm": name, "answer": "yes" if name == "fancy" else "no"}
            for row in rows for name in arm.split(",")]
    """
    arms = {"plain": {"params": {"style": "terse"}}, "fancy": {}}
    benchmark = graded(repo, each, spy, arms=arms, baseline="plain", order=order)
    benchmark.run()
    assert sums(benchmark, "correct") == [0, 20]
    assert not any(word in repo.read("seen.log") for word in ("plain", "fancy", "terse", "01-"))
    assert len(stored_answers(Workspace(repo.root), benchmark.rounds[0])) == 40


def test_a_grading_that_dies_goes_on_alone_from_where_it_was(repo):
    arms = {"old": {}, "new": {"params": {"skill": 18}, "setup": "echo >> setup.log"}}
    benchmark = graded(repo, grader="assert count != 35", arms=arms)
    assert "No answer is lost" in benchmark.run(status=1).stderr
    benchmark.run("--resume")
    assert (benchmark.arms_called, repo.read("setup.log")) == (["old", "new"], "\n")
    assert len(repo.read("graded.log").split()) == 41
    assert sums(benchmark, "correct") == [0, 18]
    assert all(a.grading for a in stored_answers(Workspace(repo.root), benchmark.rounds[0]))


def test_mending_a_broken_grader_costs_no_answer_and_no_look(repo, monkeypatch):
    falling = count(2**32 - 1, -1)  # Both rounds have one time, and the later gets the lower id.
    monkeypatch.setattr("secrets.token_hex", lambda _: f"{next(falling):x}")
    holdout = {"dataset": {"splits": {"eval": {"holdout": True, "looks": 1}}}, "split": "eval"}
    broken = "grade['correct'] = 1 / (count < 30)"
    benchmark = graded(repo, grader=broken, **holdout)
    benchmark.run(status=1)
    repo.commit()
    repo.edit("grade.py", broken, "")
    benchmark.run("--resume")
    assert benchmark.arms_called == ["old", "new"]
    [sealed] = [stored for stored in benchmark.rounds if stored.is_sealed]
    assert [run.trials["correct"].sum() for run in sealed.load().runs] == [4, 18]
    assert "no interrupted round" in benchmark.run("--resume", status=2).stderr
    assert "interrupted" not in repo.bench("show", "exp").stdout
    assert repo.json("query", "SELECT max(looks) AS n FROM rounds") == [{"n": 1}]
    repo.commit()
    repo.bench("verify")


def test_a_broken_answer_gets_no_score_and_an_ungraded_one_is_unmeasured(repo):
    command = "rows[0] |= {'status': 'error', 'reason': 'refused'}"
    benchmark = graded(repo, command, "if row['item'] == 'q01': continue")
    assert "The grader failed on 1 answer of old" in benchmark.run().stdout
    first = benchmark.runs[0].trials.select("status", "reason", "correct", "cost_usd").rows()[:3]
    assert first == [
        ("error", "refused", None, 0.5),
        ("ok", "`grade` wrote no row", None, 0.5),
        ("ok", None, 1, 0.5),
    ]


@pytest.mark.parametrize("again", [["regrade"], ["run", "--resume"], ["run", "--if-stale"]])
def test_only_the_grades_that_failed_are_given_again(repo, again):
    fail = "grade |= {'cost_usd': 0.25} | ({'status': 'error', 'correct': 0} if count < 4 else {})"
    benchmark = graded(repo, grader=fail)
    benchmark.run()
    assert (sums(benchmark, "correct"), sums(benchmark, "flag_ungraded")) == ([1, 18], [3, 0])
    repo.bench(*again, "exp")
    mended = benchmark.rounds[-1]
    assert [run.trials["correct"].sum() for run in mended.runs()] == [4, 18]
    assert (benchmark.arms_called, len(repo.read("graded.log").split())) == (["old", "new"], 43)
    assert [record.spent["cost_usd"] for record in mended.run_records()] == [0.75, 0]
    assert stored_answers(Workspace(repo.root), mended)[0].grading["correct"] is True
    repo.commit()
    repo.bench("verify")


def test_a_grade_that_always_fails_is_tried_again_only_once_by_the_pipeline(repo):
    graded(repo, grader="if row['item'] == 'q01': grade['error'] = 'too long'").run()
    for needs in ("regrading", "nothing"):
        assert repo.json("status")["experiments"][0]["needs"] == needs
        repo.bench("run", "exp", "--if-stale")


def test_a_grade_for_an_answer_that_was_never_given_is_refused(repo):
    benchmark = graded(repo, grader="print(json.dumps(grade), file=file)")
    assert "more rows of q00" in benchmark.run(status=1).stderr


def test_the_command_may_write_any_files_for_grade_to_read(repo):
    patches = """
    for row in rows:
        (out / f"{row['item']}.patch").write_text(row["answer"])
    (out / "chat.jsonl").write_text('{"item": "q00", "say": "hi"}\\n' * 3)
    rows = None
    """
    script = """
    cd "$BENCH_IN"; echo item,correct > "$BENCH_OUT/trials.csv"
    for f in *.patch; do echo "${f%.patch},$(cat $f)"; done >> "$BENCH_OUT/trials.csv"
    """
    benchmark = graded(repo, patches, grade=dedent(script), shards=2)
    benchmark.run()
    assert [len(run.trials) for run in benchmark.runs] == [20, 20]
    assert sums(benchmark, "correct") == [4, 18]
    answers = stored_answers(Workspace(repo.root), benchmark.rounds[0])
    assert json.dumps(answers[0].output) == '{"q00.patch": "yes"}'


@pytest.mark.parametrize(("fault", "status"), [("die_at", -9), ("full_at", 1)])
def test_a_fault_at_any_step_of_a_round_or_of_resuming_it_pays_for_nothing_twice(
    repo, forks, fault, status
):
    benchmark = graded(repo)
    for rounds, step in enumerate(range(7, 300, 15), 1):
        repo.write("harness.py", f"{repo.read('harness.py')}# {step}\n")
        [first] = forks.bench(repo.root, ["run", "exp"], **{fault: step})
        [second] = forks.bench(repo.root, ["run", "exp", "--if-stale"], **{fault: step // 2})
        assert {first, second} <= {0, status}
        benchmark.run("--if-stale")
        assert (sums(benchmark, "correct"), sums(benchmark, "cost_usd")) == ([4, 18], [10, 10])
        assert len(benchmark.calls) == 2 * rounds
        assert len(repo.read("graded.log").split()) == 40 * rounds
        if first == 0:
            break
    assert first == 0 and [stored.is_sealed for stored in benchmark.rounds] == [True] * rounds
    assert rounds > 2 and repo.json("verify")["passed"]


def test_of_several_that_resume_one_round_only_one_pays(repo, forks):
    benchmark = graded(repo, grader="assert count != 5")
    benchmark.run(status=1)
    late = Workspace(repo.root)
    [interrupted] = interrupted_rounds(late, "exp")
    statuses = sorted(forks.bench(repo.root, *[["run", "exp", "--resume"]] * 3))
    assert statuses[0] == 0 and set(statuses[1:]) <= {1, 2}
    assert (len(benchmark.calls), len(repo.read("graded.log").split())) == (2, 41)
    with ExitStack() as stack, pytest.raises(InputError, match="no interrupted round"):
        claim_interrupted(late, interrupted.plan, stack)
    assert repo.json("verify")["rounds"] == 1


def test_a_regrade_is_priced_and_charged_at_the_grading_alone(repo):
    graded(repo, grader="grade['cost_usd'] = 0.25").run()
    repo.edit("grade.py", "0.25", "0.125")
    [status] = repo.json("status")["experiments"]
    assert (status["needs"], status["cost"]) == ("regrading", 10)
    assert repo.json("regrade", "exp")["spent"] == {"cost_usd": 5}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"code": ["."]}, "`code` takes in grade.py"),
        ({"instrument": [], "grade": "an-installed-grader"}, "No edit of the grader"),
    ],
)
def test_status_warns_of_what_would_keep_a_new_grader_from_a_regrade(repo, keys, said):
    graded(repo, **keys)
    assert said in " ".join(repo.json("status")["experiments"][0]["warnings"])


def test_with_inputs_the_command_gets_no_key_and_the_grader_gets_all(repo):
    rows = [{"id": f"q{n}", "task": {"text": "?", "key": n}, "gold": n} for n in range(2)]
    repo.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    repo.write("answer.sh", 'cat "$BENCH_ITEMS" | tee seen.log > "$BENCH_OUT/trials.jsonl"')
    config = """
    datasets: {rows: {path: rows.jsonl, inputs: [task.text]}}
    experiments:
      exp:
        dataset: rows
        command: sh answer.sh
        grade: cp "$BENCH_ITEMS" "$BENCH_OUT/trials.jsonl"
        model: none
        arms: {only: {}}
        order: [only]
        metrics: {gold: {better: higher}}
    """
    repo.write("bench.yaml", config)
    assert repo.json("run", "exp")["results"][0]["arm_value"] == 0.5
    assert json.loads(repo.read("seen.log").splitlines()[0]) == {"id": "q0", "task": {"text": "?"}}
    repo.edit("bench.yaml", "task.text", "task")
    assert "the `inputs` of rows were" in repo.json("status")["experiments"][0]["because"]
    repo.edit("bench.yaml", "[task]", "[tsak]")
    assert "Did you mean 'task'?" in repo.bench("run", "exp", status=2).stderr
