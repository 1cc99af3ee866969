"""A paid system that bills every answer and grade, in a project whose arms and items can change."""

import json
from collections import Counter

from benchledger.core.hashing import hash_file
from tests.support.lab import SHARE

_SYSTEM = """
import json, os, sys

def setting(name, default):
    return int(open(name + ".log").read()) if os.path.exists(name + ".log") else default

def answer(item, skill, **_):
    bill = open("bill.log", "a+")
    if len(open("bill.log").readlines()) >= setting("limit", 1e9):
        os._exit(3)
    print(os.environ["BENCH_ARM"], skill, item["id"], item["level"], file=bill, flush=True)
    luck = setting("luck", 0)
    return {"answer": "Yes" if item["level"] < skill + luck else "no", "cost_usd": 0.01}

if __name__ == "__main__":
    params = json.loads(os.environ["BENCH_PARAMS"])
    with open(os.environ["BENCH_OUT"] + "/trials.jsonl", "w", buffering=1) as out:
        for item in map(json.loads, open(os.environ["BENCH_ITEMS"])):
            print(json.dumps({"item": item["id"]} | answer(item, **params)), file=out)
"""
_GRADER = """
import json, os
with open(os.environ["BENCH_OUT"] + "/trials.jsonl", "w") as out, open("grades.log", "a") as bill:
    for row in map(json.loads, open(os.environ["BENCH_IN"] + "/trials.jsonl")):
        print(row["item"], file=bill)
        print(json.dumps({"item": row["item"], "correct": row["answer"] == "Yes"}), file=out)
"""


class Shop:
    """The experiment `trial`. An arm solves the items whose `level` is below its `skill`."""

    def __init__(self, lab, items=40, **keys):
        self.lab, self.root, self._billed = lab, lab.root, 0
        lab.repo.write("system.py", _SYSTEM)
        lab.repo.write("grade.py", _GRADER)
        lab.repo.write(".gitignore", "/build/\n/public/\n.lab/\n*.log\n__pycache__/\n")
        self.skills = {"old": 10, "new": 30}
        self.levels = {f"q{n:03}": n for n in range(items)}
        self.keys = {
            "command": "python -S system.py",
            "grade": "python -S grade.py",
            "code": None,
            "instrument": ["judge.txt"],
            "metrics": {"correct": SHARE, "cost_usd": {"better": "lower"}},
        }
        self.save(**keys)

    def save(self, **keys):
        self.keys |= keys
        rows = ({"id": item, "level": level} for item, level in self.levels.items())
        data = self.lab.repo.write("questions.jsonl", "".join(f"{json.dumps(r)}\n" for r in rows))
        self.lab.config["datasets"]["questions"]["sha256"] = hash_file(data)
        arms = {name: {"params": {"skill": skill}} for name, skill in self.skills.items()}
        self.lab.declare(**{"arms": arms} | self.keys)

    def arms(self, **skills):
        """None removes an arm."""
        self.skills = {a: n for a, n in (self.skills | skills).items() if n is not None}
        self.save()

    def items(self, **levels):
        """None removes an item."""
        self.levels = {i: n for i, n in (self.levels | levels).items() if n is not None}
        self.save()

    def add_items(self, count):
        start = len(self.levels) + 100
        self.items(**{f"r{start + n:03}": n % 40 for n in range(count)})

    @property
    def bill(self):
        """Every answer that was bought: its arm, skill, item and level."""
        log = self.root / "bill.log"
        return [tuple(line.split()) for line in log.open()] if log.exists() else []

    def bought(self):
        """Count each arm's answers since the last time that this was asked."""
        new, self._billed = self.bill[self._billed :], len(self.bill)
        return Counter(arm for arm, *_ in new)

    @property
    def status(self):
        return self.lab.json("status")["experiments"][0]

    def run(self, *options):
        outcome = self.lab.json("run", "trial", *options)
        self.lab.repo.commit()
        self.round = outcome.get("round")
        return {result["id"]: result for result in outcome.get("results", ())}

    def repro(self, needs):
        """Do what `dvc repro` does, once `bench status` has said what that will be."""
        assert self.status["needs"] == needs, self.status
        return self.run("--if-stale")

    def crash(self, after, *options):
        """Start a run, and let the system fail once it has sold that many more answers."""
        limit = self.lab.repo.write("limit.log", str(len(self.bill) + after))
        self.lab.bench("run", "trial", *options, status=1)
        limit.unlink()


def caveats(result):
    return {caveat["code"]: caveat for caveat in result["caveats"]}
