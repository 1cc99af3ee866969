"""Answers can be read beside their questions, and reach neither the ledger nor the gate."""

import json
import shutil

from benchledger.core.hashing import hash_file
from tests.support.benchmark import Benchmark
from tests.support.lab import passing, rows

ANSWERS = """
for row, item in zip(rows, items):
    row["correct"] = (item["level"] == 0) == (arm == "old") and item["level"] < 3
    row |= {"prediction": f"{arm} says \\x1b[2J{item['level']}", "sources": [arm]}
"""


def test_flips_and_outputs_show_the_stored_text(repo):
    benchmark = Benchmark(repo, ANSWERS)
    items = ({"id": f"q{n}", "level": n, "question": f"Why {n}?", "answer": n} for n in range(9))
    data = repo.write("data.jsonl", "".join(f"{json.dumps(row)}\n" for row in items))
    benchmark.dataset["sha256"] = hash_file(data)
    benchmark.declare()
    benchmark.run()

    lost, *gained = repo.json("flips", "exp")["flips"]
    assert [lost[key] for key in ("item", "change", "question", "key")] == [
        *("q0", "lost", "Why 0?", "0")
    ]
    assert lost["baseline"]["answers"] == ["old says \x1b[2J0"]
    assert [flip["item"] for flip in gained] == ["q1", "q2"]
    text = repo.bench("flips", "exp", "--gained").stdout
    assert "Why 1?" in text and "new says" in text
    assert "Why 0?" not in text and "\x1b[2J" not in text
    assert "Did you mean" in repo.bench("flips", "exp", "--arm", "neww", status=2).stderr

    sql = """
        SELECT output ->> '$.sources[0]' AS source, count(*) AS n
        FROM outputs JOIN trials USING (round, run, item, repeat)
        WHERE correct = 1 GROUP BY ALL ORDER BY ALL
    """
    assert repo.json("query", sql) == [{"source": "new", "n": 2}, {"source": "old", "n": 2}]
    ledger = [path for path in (repo.root / "ledger").rglob("*") if path.is_file()]
    assert not any("says" in path.read_text() for path in ledger)

    config = json.loads(repo.read("bench.yaml"))
    leak = {"sql": "SELECT round, answer FROM outputs", "message": "Leaks."}
    repo.write("bench.yaml", json.dumps(config | {"gate": {"custom": {"leak": leak}}}))
    assert "old says" not in repo.bench("publish-gate", "exp", status=1).output

    data.unlink()
    assert "questions cannot be shown" in repo.bench("flips", "exp").stdout
    shutil.rmtree(repo.root / "artifacts")
    assert "from the machine that ran" in repo.bench("flips", "exp", status=2).stderr
    assert "`outputs` lacks 1 round" in repo.bench("query", "FROM outputs").stderr


def test_many_flips_take_one_screen_that_says_how_to_see_the_rest(lab):
    lab.declare().run(passing(10), rows(60, correct=lambda i: int(i >= 5)), passing(10))
    screen = lab.bench("flips", "trial").stdout
    assert len(screen.splitlines()) <= 30
    assert (screen.count(": lost"), screen.count(": gained")) == (2, 2)
    assert "51 more are not shown. `--all`" in screen
    assert lab.bench("flips", "trial", "--all").stdout.count(": gained") == 50
    assert len(lab.json("flips", "trial")["flips"]) == 55
