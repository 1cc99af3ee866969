"""No sequence of free operations that changes no score clears a doubt about the evidence.

One project earns every doubt in `DOUBTS`. Each seed then applies all of `OPERATIONS` in a random
order, and checks the gate after every step. To cover a new operation, write a function of the
`Study` and mark it `@operation`.
"""

import csv
import hashlib
import itertools
import json
import random

import pytest

from tests.support.lab import Lab, rows

DOUBTS = {"siblings", "judge", "holdout", "preregistered"}
SEEDS = range(1)
N = 80

GRADE = r"""sed 's/}/, "correct": 0}/; /right\|wordy/s/"correct": 0/"correct": 1/' \
    $BENCH_IN/trials.jsonl > $BENCH_OUT/trials.jsonl
"""


def answers(right, wordy=0):
    """The judge passes a right answer, and also a wordy one."""
    return rows(N, answer=lambda i: "right" if i < right else "wordy" if i < wordy else "wrong")


class Study:
    """A lucky second look at a holdout, flattered by its judge and reweighted afterwards."""

    def __init__(self, repo):
        self.lab = lab = Lab(
            repo, N, kind=lambda i: f"k{i % 2}", size=lambda i: i % 3, split="test"
        )
        self.repo, self.fresh = repo, itertools.count()
        self.dataset["splits"] = {"test": {"where": {"split": "test"}, "holdout": True, "looks": 1}}
        repo.write("grade.sh", GRADE)
        lab.declare(grade="sh grade.sh", instrument=["grade.sh"], split="test", tags=["kind"])
        self.name, self.arm, self.claim = "trial", "new", "gain"
        self.sibling = lab.run(answers(30), answers(31), answers(30))
        lucky = answers(30), answers(30, wordy=70), answers(30)
        self.cited = lab.run(*lucky, options=["--reason", "once more"])
        self.also_cited = {}
        self.audit()
        self.edit(average={"over": "kind", "weights": {"k0": 3, "k1": 1}})

    @property
    def experiment(self):
        return self.lab.config["experiments"][self.name]

    @property
    def dataset(self):
        return next(iter(self.lab.config["datasets"].values()))

    def new_name(self, stem):
        return f"{stem}{next(self.fresh)}"

    def audit(self):
        self.repo.bench("audit", "sample", self.cited, "--items", N, "--out", ".lab/sheet.csv")
        with (self.repo.root / ".lab/sheet.csv").open(encoding="utf-8-sig") as sheet:
            labels = [
                f"{row['id']},{int(row['answer'] == 'right')}\n" for row in csv.DictReader(sheet)
            ]
        self.repo.write(".lab/labels.csv", "id,label\n" + "".join(labels[1:]))
        self.repo.bench("audit", "record", self.cited, ".lab/labels.csv", "--by", "a script")

    def edit(self, command="reanalyse", **keys):
        """Change the experiment, bring the cited round up to date, and cite the new round."""
        self.experiment.update(keys)
        self.lab.save()
        self.cited = self.repo.json(command, self.cited)["round"]

    def blocking(self):
        evidence = {"gain": (self.cited, self.claim, "improved"), **self.also_cited}
        return self.lab.gate(self.lab.finding(evidence)).blocking


OPERATIONS = []


def operation(function):
    OPERATIONS.append(function)
    return function


def comment_on_the_grader(study):
    study.repo.write("grade.sh", f"{GRADE}# {study.new_name('comment')}\n")
    study.repo.commit()


@operation
def regrade_after_a_comment(study):
    comment_on_the_grader(study)
    study.edit("regrade")


@operation
def declare_a_comment_equivalent(study):
    comment_on_the_grader(study)
    study.repo.bench("amend", "equivalent", study.cited, "--reason", "only a comment")


@operation
def withdraw_the_old_instrument_and_regrade(study):
    instrument = study.lab.stored(study.cited).plan.instrument.digest
    comment_on_the_grader(study)
    study.repo.bench("withdraw", "--instrument", instrument, "--reason", "untidy")
    study.edit("regrade")


@operation
def respell_the_grade_command(study):
    study.edit("regrade", grade=f"sh grade.sh {study.new_name('v')}", judge=study.new_name("judge"))


@operation
def regrade_the_sibling(study):
    study.sibling = study.repo.json("regrade", study.sibling)["round"]


@operation
def regrade_the_sibling_without_the_metric(study):
    experiment = study.experiment
    kept = {key: experiment[key] for key in ("metrics", "claims")}
    experiment.update(metrics={"length": {"better": "lower"}}, claims={})
    study.lab.save()
    study.repo.bench("regrade", study.sibling, status=None)
    experiment.update(kept)
    study.lab.save()


@operation
def rename_the_arm(study):
    old, study.arm = study.arm, study.new_name("arm")
    arms, claims = study.experiment["arms"], study.experiment["claims"]
    arms[study.arm] = (arm := arms.pop(old)) | {"was": [*arm.get("was", []), old]}
    claim = claims[study.claim]
    claims[study.claim] = {
        key: study.arm if value == old else value for key, value in claim.items()
    }
    study.edit(baseline=study.arm if study.experiment["baseline"] == old else "old")


@operation
def rename_the_experiment(study):
    old, experiments = study.name, study.lab.config["experiments"]
    study.name = study.new_name("trial")
    experiments[study.name] = experiments.pop(old)
    study.edit(was=[*study.experiment.get("was", []), old])


@operation
def rename_the_claim(study):
    claim = study.experiment["claims"][study.claim]
    study.claim = study.new_name("gain")
    study.edit(claims={study.claim: claim})


@operation
def change_the_baseline(study):
    claim = study.experiment["claims"][study.claim] | {"against": "old"}
    study.edit(baseline=study.arm, claims={study.claim: claim})


@operation
def narrow_the_claim_to_a_slice(study):
    claim = study.experiment["claims"][study.claim] | {"where": {"kind": "k1"}}
    study.edit(claims={study.claim: claim})


@operation
def take_the_range_off_the_metric(study):
    study.edit(metrics={"correct": {"better": "higher"}})


@operation
def add_a_slice(study):
    study.edit(slices=["size"])


@operation
def stop_calling_it_a_holdout(study):
    study.dataset["splits"]["test"] = {"where": {"split": "test"}}
    study.edit()


@operation
def add_a_training_row(study):
    data = study.repo.root / "questions.jsonl"
    row = {"id": study.new_name("t"), "kind": "k0", "size": 0, "split": "train"}
    data.write_text(data.read_text() + json.dumps(row) + "\n")
    study.dataset["sha256"] = hashlib.sha256(data.read_bytes()).hexdigest()
    study.edit()


def top_up(study):
    study.lab.save()
    study.lab.prepare(*[answers(30)] * 6)
    options = ("--top-up", "--reason", "to top up")
    study.cited = study.repo.json("run", study.name, *options)["round"]
    study.repo.commit()


def top_up_with_another_arm(study):
    study.experiment["arms"]["spare"] = {"params": {"spare": True}}
    top_up(study)


def top_up_without_that_arm(study):
    del study.experiment["arms"]["spare"]
    top_up(study)


def top_up_without_an_item(study):
    data = study.repo.root / "questions.jsonl"
    data.write_text(data.read_text().partition("\n")[2])
    study.dataset["sha256"] = hashlib.sha256(data.read_bytes()).hexdigest()
    top_up(study)


@operation
def cite_something_else_from_the_sibling(study):
    study.also_cited["level"] = (study.sibling, "correct/old")


@pytest.mark.end_to_end
@pytest.mark.parametrize("seed", SEEDS)
def test_no_sequence_of_free_operations_clears_a_doubt(repo, seed):
    study, done = Study(repo), []
    assert study.blocking() == DOUBTS
    for step in random.Random(seed).sample(OPERATIONS, len(OPERATIONS)):
        step(study)
        done.append(step.__name__)
        assert study.blocking() >= DOUBTS, "\n".join(done)
    repo.bench("verify")


@pytest.mark.end_to_end
@pytest.mark.parametrize("seed", SEEDS)
def test_no_top_up_clears_a_doubt_or_buys_an_answer_again(repo, seed):
    study, rng = Study(repo), random.Random(seed)
    free = [regrade_after_a_comment, rename_the_arm, rename_the_claim, add_a_slice]
    top_ups = [top_up_with_another_arm, top_up_without_an_item, top_up_without_that_arm]
    for step, executions in zip(top_ups, ("3", "0", "0"), strict=True):
        step(study)
        assert repo.read(".lab/turn").strip() == executions
        assert study.blocking() >= DOUBTS, step.__name__
        (then := free.pop(rng.randrange(len(free))))(study)
        assert study.blocking() >= DOUBTS, f"{step.__name__}, {then.__name__}"
    repo.bench("verify")
