"""What only a new process shows: which libraries a command loads, and its number of threads."""

import json
import os
import random
import subprocess
import sys

TABLES = {"polars", "numpy", "scipy"}
HEAVY = {"pandera", "pandas", "duckdb", "matplotlib", "mkdocs", "dvc", "distributed", "scipy.stats"}
LISTING_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from benchledger.cli.main import main
main()
"""


def start(folder, *arguments, **variables):
    """The command's output, and the modules that it loaded."""
    command = [sys.executable, "-c", LISTING_MODULES, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, set(done.stderr.splitlines()[-1].split())


def write_scores(folder, items):
    chance = random.Random(1)
    for name in ("old", "again", "new"):
        rows = [
            f"q{i},{chance.random()},{chance.lognormvariate(0, 2)},g{i % 97},s{i % 2}\n"
            for i in range(items)
        ]
        chance.shuffle(rows)
        (folder / f"{name}.csv").write_text("item,score,latency_ms,topic,kind\n" + "".join(rows))


def test_help_loads_no_library_but_click(tmp_path):
    _, loaded = start(tmp_path, "--help")
    assert "click" in loaded
    assert not loaded & {*TABLES, *HEAVY, "pydantic", "ruamel", "git", "rich", "jinja2"}


def test_compare_loads_nothing_that_only_a_project_needs(tmp_path):
    write_scores(tmp_path, 30)
    _, loaded = start(tmp_path, "compare", "old.csv", "new.csv")
    assert "polars" in loaded
    assert not loaded & {*HEAVY, "ruamel", "git", "jinja2", "benchledger.spec.config"}


def test_the_executable_prints_all_of_a_comparison_and_keeps_its_status(tmp_path):
    write_scores(tmp_path, 300)
    command = [sys.executable, "-m", "benchledger", "compare", "old.csv", "new.csv", "--json"]
    done = subprocess.run([*command, "--require", "improved"], cwd=tmp_path, capture_output=True)
    assert json.loads(done.stdout)["results"][0]["n_items"] == 300
    assert (done.returncode, done.stderr[:30]) == (1, b"--require improved is not met:")


def test_a_warm_gate_loads_no_tables(lab):
    lab.declare().honest_run()
    lab.finding({"gain": (lab.honest_run(), "gain", "improved")})
    start(lab.repo.root, "publish-gate")
    _, loaded = start(lab.repo.root, "publish-gate")
    assert "benchledger.gate.apply" in loaded
    assert not loaded & {*TABLES, *HEAVY}


def test_every_digit_is_the_same_on_any_number_of_threads(tmp_path):
    # Enough rows for polars and BLAS to split their work.
    write_scores(tmp_path, 20_000)
    arguments = ["compare", "old=old.csv", "new=new.csv", "old=again.csv", "--json"]
    arguments += ["--cluster", "topic", "--slice", "kind"]
    settings = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    one, several = (
        start(tmp_path, *arguments, **dict.fromkeys(settings, count))[0] for count in ("1", "7")
    )
    assert {result["metric"] for result in json.loads(one)["results"]} == {"score", "latency_ms"}
    assert one == several
