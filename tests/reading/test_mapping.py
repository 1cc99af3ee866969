"""Any file can be declared: `--pass`, `--repeat`, `--rows`, `--query`, and `read:`."""

import html
import json
import random

import polars as pl
import pytest

import benchledger
from benchledger.reading import query
from tests.support.cli import bench, bench_json
from tests.support.harness_files import write_files
from tests.support.score_files import ids, write_csv

LABELS = ["Right", "right ", "Wrong", "Declined", None, "Partly, yes"]
USERS = [
    {
        "user": user,
        "accuracy": 0.9,
        "tests": [{"id": f"{user}{n}", "correct": n < right} for n in range(4)],
    }
    for user, right in (("a", 1), ("b", 2))
]


def level(*inputs, **options):
    result = benchledger.compare(*inputs, **options).results[0]
    return result.metric, result.arm_value, result.n_items


def refusal(*inputs, **options):
    with pytest.raises(benchledger.InputError) as raised:
        benchledger.compare(*inputs, **options)
    return raised.value


def test_pass_scores_its_labels_lists_the_others_and_leaves_an_empty_cell_unmeasured():
    rows = [{"id": n, "verdict": label} for n, label in enumerate(LABELS)]
    outcome = benchledger.compare(rows, pass_='verdict=RIGHT,"Partly, yes"')
    assert (outcome.results[0].arm_value, outcome.results[0].n_items) == (0.6, 5)
    assert "0 for 'Declined', 'Wrong'" in " ".join(outcome.notes)
    assert "Did you mean 'Right'?" in str(refusal(rows, pass_="verdict=Rihgt"))


def test_a_status_of_other_words_can_be_the_score():
    rows = [{"id": n, "status": word} for n, word in enumerate(["SAT", "UNSAT", "SAT", "SAT"])]
    assert level(rows, pass_={"status": "SAT"}) == ("passed", 0.75, 4)


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        (
            "a.json",
            {"system": "x", "accuracy": 0.9, "run": {"users": USERS}},
            "run.users[].tests[]",
        ),
        ("a.json", USERS, "[].tests[]"),
        ("a.json", {"users": {each["user"]: each for each in USERS}}, "users[].tests[]"),
        ("a.jsonl", USERS, "tests[]"),
    ],
)
def test_nested_rows_inherit_plain_fields_which_are_never_their_scores(
    tmp_path, name, content, rows
):
    path = write_files(tmp_path, {name: content}) / name
    results = benchledger.compare(path, rows=rows, slice="user").results
    assert [(r.metric, r.arm_value) for r in results if not r.between] == [
        ("correct", share) for share in (3 / 8, 1 / 4, 2 / 4)
    ]


def test_nested_rows_are_found_in_memory_and_in_parquet(tmp_path):
    pl.DataFrame(USERS).write_parquet(tmp_path / "a.parquet")
    for given in (USERS, pl.DataFrame(USERS), tmp_path / "a.parquet"):
        assert level(given, rows="tests[]") == ("correct", 3 / 8, 8)
        assert level(given, query="SELECT unnest(tests, recursive := true) FROM file")[1] == 3 / 8
    assert "The lists at that level are 'tests'" in str(refusal(USERS, rows="test[]"))


def test_any_path_into_any_document_gives_its_rows_or_a_clear_error(tmp_path):
    chance, read = random.Random(5), 0

    def value(depth):
        kind = chance.randrange(6 if depth else 3)
        if kind < 3:
            return chance.choice([None, True, 0.5, "a", "", [], {}])
        if kind == 3:
            return [value(depth - 1) for _ in range(chance.randrange(4))]
        return {key: value(depth - 1) for key in chance.sample(["a", "b", "a.b", "id", ""], 3)}

    for _ in range(150):
        trials = [{"id": n, "correct": n % 2, "b": value(2)} for n in range(4)]
        document = chance.choice([value(3), {"a": [{"b": trials, "id": value(2)}], "b": value(3)}])
        (tmp_path / "a.json").write_text(json.dumps(document))
        steps = chance.choices(["a", "b", "[]", ".", "0", "a[].b[]"], k=chance.randint(1, 4))
        try:
            outcome = benchledger.compare(
                tmp_path / "a.json", rows="".join(steps), metric="correct"
            )
        except benchledger.InputError as error:
            assert "cannot be read as" not in str(error), (steps, document)
        else:
            read += 1
            assert outcome.results[0].arm_value in (0, 0.5, 1)
    assert read >= 5


def test_a_query_computes_with_numbers_and_keeps_the_spelling_of_ids(tmp_path):
    (tmp_path / "a.csv").write_text("id;preference;skip\n007;2,0;false\n7;1,5;false\n3.10;1;true\n")
    sql = "SELECT id, preference - 1 AS score FROM file WHERE NOT skip"
    outcome = benchledger.compare(tmp_path / "a.csv", query=sql)
    assert (outcome.results[0].arm_value, outcome.results[0].n_items) == (0.75, 2)
    assert (outcome.reading[0].rows_in, outcome.reading[0].rows) == (3, 2)
    assert "3 rows went into the query, and 2 came out" in " ".join(outcome.notes)


@pytest.mark.parametrize("field", ["data.ok", '"data.ok"', "tries[-1]"])
def test_a_query_reaches_nested_fields_and_a_folders_file_names(tmp_path, field):
    files = {f"k{n}/.r.json": {"data": {"ok": n > 0}, "tries": [False, n > 0]} for n in range(4)}
    sql = f"SELECT filename AS item, {field} AS correct FROM file WHERE filename != 'k3/.r.json'"
    assert level(write_files(tmp_path, files), query=sql) == ("correct", pytest.approx(2 / 3), 3)


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("FROM read_csv('{other}')", "query-not-allowed"),
        ("FROM '{other}'", "query-not-allowed"),
        ("COPY file TO '{other}'", "not-one-select"),
        ("FROM file; FROM file", "not-one-select"),
        ("SELECT absent FROM file", "query-failed"),
        ("SELECT *, 1 AS correct FROM file", "query-failed"),
        ("FROM file WHERE false", "query-failed"),
        (
            "SELECT sum(hash(a.range * b.range)) FROM range(1e6::INT) a, range(1e6::INT) b",
            "query-too-slow",
        ),
        ("SELECT list(range) FROM range(1e9::INT)", "query-too-large"),
        ("SELECT repeat('x', 1e6::INT + range) FROM range(2000)", "query-too-large"),
    ],
)
def test_a_query_reads_no_other_file_and_is_capped(tmp_path, monkeypatch, sql, code):
    monkeypatch.setattr(query, "MOST_SECONDS", 0.2 if code == "query-too-slow" else 60)
    monkeypatch.setattr(query, "MOST_MEMORY", "50MB")
    other = tmp_path / "other.csv"
    other.write_text("item,correct\na,1\n")
    assert refusal([{"id": 1, "correct": 1}], query=sql.format(other=other)).code == code
    assert other.read_text() == "item,correct\na,1\n"


def test_a_query_filters_the_trials_that_a_harnesss_reader_found(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).write_text("map\t1\t0.1\nmap\t2\t0.2\nmap\t3\t0.6\nmap\tall\t0.3\n")
    result = benchledger.compare(
        tmp_path / "old", tmp_path / "new", query="FROM file WHERE item > 1"
    )
    assert (result.results[0].arm_value, result.results[0].better) == (0.4, "higher")


def test_an_import_saves_the_mapping_and_the_rounds_page_shows_it(repo):
    for name, right in (("a", 5), ("b", 15), ("c", 6), ("d", 16)):
        verdicts = ["good" if n < right else "bad" for n in range(22)]
        write_csv(repo.root / f"{name}.csv", case=ids(22), verdict=verdicts, n=range(22))
    repo.write("bench.yaml", "experiments: {}\n")
    sql = "SELECT * FROM file WHERE n < 20"
    flags = ("--pass", "verdict=good", "--query", sql, "--model", "none")
    repo.bench("import", "x", "old=a.csv", "new=b.csv", *flags)
    assert "pass:" in repo.read("bench.yaml")
    again = repo.json("import", "x", "old=c.csv", "new=d.csv")
    assert (again["results"][0]["arm_value"], again["results"][0]["n_items"]) == (0.8, 20)
    plan = json.loads(repo.read(f"ledger/rounds/{again['round']}/plan.json"))
    assert plan["declaration"]["read"] == {
        "query": sql,
        "item": ["case"],
        "pass": {"verdict": ["good"]},
    }
    other = repo.bench("import", "x", "old=c.csv", "new=d.csv", "--query", "FROM file", status=2)
    assert "another read.query" in other.stderr
    repo.write(
        "bench.yaml", repo.read("bench.yaml").replace("    model:", "    publish: true\n    model:")
    )
    repo.bench("site")
    page = html.unescape(repo.read(f"public/rounds/{again['round']}/index.html"))
    assert "WHERE n < 20" in page and "22 in, 20 out" in page


COMMAND = """
import json, os
cases = [{"name": f"q{n}", "verdict": ["good", "fair", "bad", "bad"][n % 4]} for n in range(8)]
with open(os.environ["BENCH_OUT"] + "/report.json", "w") as out:
    json.dump({"suites": [{"title": "all", "cases": cases}]}, out)
open("runs.log", "a").write("run\\n")
"""
DECLARATION = """
experiments:
  x:
    command: python3 tool.py
    model: none
    state: none
    arms: {only: }
    read: {rows: "suites[].cases[]", item: name, pass: {verdict: LABELS}}
    metrics: {verdict: {better: higher, range: [0, 1]}}
"""


@pytest.mark.end_to_end
def test_read_serves_a_commands_output_and_changing_it_needs_no_new_run(repo):
    repo.write("tool.py", COMMAND)
    repo.write(".gitignore", "runs.log\n")
    repo.write("bench.yaml", DECLARATION.replace("LABELS", "good"))
    assert bench_json(repo.root, "run", "x")["results"][0]["arm_value"] == 0.25
    runs = repo.read("runs.log")
    repo.write("bench.yaml", DECLARATION.replace("LABELS", "[good, fair]"))
    assert "reanalys" in bench(repo.root, "status").stdout
    assert bench_json(repo.root, "reanalyse", "x")["results"][0]["arm_value"] == 0.5
    assert repo.read("runs.log") == runs
