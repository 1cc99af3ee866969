"""The pipeline of `bench init`, under the real DVC. Each `dvc repro` checks many things at once."""

import json
import subprocess
from collections import Counter

from ruamel.yaml import YAML

from benchledger.core.hashing import hash_file
from tests.support.cli import bench
from tests.support.dvc import dvc
from tests.support.repo import Repo

# Arm `new` passes items up to the number in its code file; `old` passes the first ten.
HARNESS = """
    import json, os, sys
    passing = int(open(sys.argv[1]).read()) if os.environ["BENCH_ARM"] == "new" else 10
    with open(os.environ["BENCH_OUT"] + "/trials.jsonl", "w") as trials:
        for item in map(json.loads, open(os.environ["BENCH_ITEMS"])):
            print(json.dumps({"item": item["id"], "ok": int(item["n"] < passing)}), file=trials)
"""
DATASETS = {
    "shared": {"path": "data/shared.jsonl"},
    "own": {"path": "data/own.jsonl"},
    "secret": {"path": "data/secret.jsonl", "splits": {"eval": {"holdout": True}}},
}


def rows(prefix, count=40):
    return "".join(json.dumps({"id": f"{prefix}{n}", "n": n}) + "\n" for n in range(count))


def start(repo, ran=(), **experiments):
    """What `ran` before `bench init` spares the test a start of DVC."""
    repo.write("harness.py", HARNESS)
    for name, dataset in DATASETS.items():
        repo.write(dataset["path"], rows(name))
    repo.write("bench.yaml", json.dumps({"datasets": DATASETS, "experiments": {}}, indent=2))
    repo.bench("pin")
    for name, keys in experiments.items():
        declare(repo, name, **keys)
    for name in ran:
        repo.bench("run", name)
    repo.bench("init")


def declare(repo, name, **keys):
    """Adds the experiment, or changes some of its keys."""
    config = YAML(typ="safe").load(repo.read("bench.yaml"))
    if name not in config["experiments"]:
        repo.write(f"{name}/system.txt", "30")
        repo.write(f"{name}/judge.txt", "strict")
        config["experiments"][name] = {
            "dataset": "shared",
            "command": f"python -S harness.py {name}/system.txt",
            "code": [f"{name}/system.txt"],
            "instrument": [f"{name}/judge.txt"],
            "model": "none",
            "state": "none",
            "arms": {"old": {}, "new": {}},
            "baseline": "old",
            "metrics": {"ok": {"better": "higher", "range": [0, 1]}},
            "claims": {"gain": {"metric": "ok", "arm": "new", "expect": "improved"}},
        }
    config["experiments"][name] |= keys
    repo.write("bench.yaml", json.dumps(config, indent=2))


def rounds(repo):
    return Counter(path.parent.name for path in repo.root.glob("ledger/rounds/*/*"))


def test_each_change_reruns_its_own_experiment_and_nothing_else(repo):
    touched = {"data": {"dataset": "own"}, "code": {}, "instrument": {}, "declaration": {}}
    start(repo, [*touched, "prose"], **touched, prose={})
    repo.commit()
    repo.bench("new", "finding", "gain", "--from", "prose")
    before = rounds(repo)

    changed = repo.write("data/own.jsonl", rows("own", 41))
    repo.bench("pin", "own", "--accept", hash_file(changed))
    repo.write("code/system.txt", "35")
    repo.write("instrument/judge.txt", "lenient")
    declare(repo, "declaration", repeats=2)
    declare(repo, "prose", question="Is it better?")
    repo.write("ledger/findings/gain.md", repo.read("ledger/findings/gain.md") + "\nMore words.\n")
    (repo.root / "metrics/prose.json").unlink()
    declare(repo, "added")
    declare(repo, "manual", manual=True)
    declare(repo, "holdout", dataset="secret", split="eval")
    declare(repo, "imported", command=None)
    dvc(repo.root, "repro", "validate")

    assert rounds(repo) - before == Counter([*touched, "added"])
    assert repo.git("diff", "--name-only", "--", "dvc.yaml") == ""
    shown = json.loads(dvc(repo.root, "metrics", "show", "--json").stdout)[""]["data"]
    assert shown["metrics/code.json"]["data"]["gain"]["delta"] == 0.625
    moved = json.loads(dvc(repo.root, "metrics", "diff", "--json").stdout)
    assert moved["metrics/code.json"]["gain.delta"] == {"old": 0.5, "new": 0.625, "diff": 0.125}
    assert "metrics/prose.json" not in moved


def test_branches_merge_and_a_fresh_clone_builds_the_site_without_the_data(repo, tmp_path):
    start(repo, ["left"], left={}, right={})
    repo.write(".gitignore", repo.read(".gitignore") + "/data/\n")
    repo.commit()
    dvc(repo.root, "repro")
    assert rounds(repo) == {"left": 1, "right": 1}
    repo.commit()
    for name in ("left", "right"):
        repo.git("switch", "--quiet", "--create", name, "main")
        repo.write(f"{name}/system.txt", "35")
        dvc(repo.root, "repro", "validate")
        repo.commit()
    repo.git("merge", "--no-edit", "left")
    repo.git("clone", "--quiet", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")

    dvc(clone.root, "repro")

    assert rounds(clone) == {"left": 2, "right": 2}
    assert (clone.root / "public/index.html").is_file()
    assert not (clone.root / "data").exists()
    assert clone.git("status", "--porcelain") == ""


def test_data_that_differs_from_its_pin_stops_everything(repo):
    start(repo, only={})
    repo.write("data/shared.jsonl", rows("other"))

    failed = dvc(repo.root, "repro", status=255)

    assert "failed to reproduce 'pin'" in failed.stderr
    assert not rounds(repo)


def test_it_runs_beside_another_pipeline_in_a_subfolder_with_spaces(repo):
    theirs = {
        "dvc.yaml": "stages:\n  pin:\n    cmd: echo ${experiments} > theirs.txt\n",
        "params.yaml": "experiments: 3\n",
        "mkdocs.yml": "site_name: Manual\n",
    }
    for name, text in theirs.items():
        repo.write(f"my evals/{name}", text)
    folder = repo.root / "my evals"
    assert "`dvc repro bench-pipeline/dvc.yaml`" in bench(folder, "init", "--example").stdout

    dvc(folder, "repro", "bench-pipeline/dvc.yaml")

    assert (folder / "public/index.html").is_file()
    assert "example.json" in dvc(folder, "metrics", "show").stdout
    assert {name: (folder / name).read_text() for name in theirs} == theirs
    assert not (folder / "theirs.txt").exists()


def test_a_project_with_no_experiment_builds_its_site(repo):
    repo.bench("init")

    dvc(repo.root, "repro")

    assert (repo.root / "public/index.html").is_file()


def test_dvc_exp_keeps_a_round_in_the_workspace_and_refuses_one_in_a_temporary_copy(repo):
    start(
        repo, quiz={"command": f"touch '{repo.root}/../paid'; python -S harness.py quiz/system.txt"}
    )
    repo.commit()

    refused = subprocess.run(
        ["dvc", "exp", "run", "--temp", "run"], cwd=repo.root, capture_output=True, text=True
    )
    assert "would be paid for and lost" in refused.stderr
    assert not (repo.root / "../paid").exists()

    dvc(repo.root, "exp", "run", "run")
    assert len(repo.json("log")["rounds"]) == 1
