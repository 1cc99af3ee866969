import csv
import io
import re
from pathlib import Path

import pytest

from benchledger import Project
from tests.support.projects import abandon, record
from tests.support.records import raise_a_score


def test_the_views_agree_with_each_other_and_with_show(study):
    shown = study.json("show", "tuning")["results"][0]
    assert study.query(
        """
        SELECT finding, delta, low, verdict, split, count(*), sum(correct), any_value(params)
        FROM findings JOIN rounds ON list_contains(findings.rounds, rounds.round)
        JOIN results USING (round) JOIN runs USING (round, arm) JOIN trials USING (round, run)
        WHERE id = 'gain' GROUP BY ALL
        """
    ) == [("tuned", shown["delta"], shown["low"], "improved", "tune", 80, 64, '{"fix":true}')]


def test_experiments_keep_their_own_columns_and_ids_stay_text(study):
    study.write("ms.csv", 'item,ms,round,Correct\n12e3,1.5,3.10,"a,""b"""\n007,2,3.1,\n')
    speed = "{model: none, arms: {a: {}}, metrics: {ms: {unit: ms}}, tags: [round, Correct]}"
    study.write("bench.yaml", f"{study.read('bench.yaml')}  speed: {speed}")
    study.bench("import", "speed", "a=ms.csv")
    assert study.query(
        "SELECT experiment, item, correct, ms, round_tag, Correct_tag FROM trials "
        "WHERE item IN ('007', '12e3') AND run = 1 ORDER BY ALL"
    ) == [
        ("speed", "007", None, 2, "3.1", None),
        ("speed", "12e3", None, 1.5, "3.10", 'a,"b"'),
        ("tuning", "007", 1, None, None, None),
    ]


def test_withdrawn_and_interrupted_rounds_are_marked(study):
    study.bench("withdraw", study.first, "--reason", "Wrong.")
    abandoned = abandon(study, "confirm")
    marks = "SELECT DISTINCT round, withdrawn, interrupted FROM {} ORDER BY round"
    for view in ("rounds", "runs", "trials"):
        expected = [(abandoned, False, True), (study.first, True, False)]
        assert study.query(marks.format(view)) == expected
    assert study.query(marks.format("results")) == [(study.first, True, False)]


def test_an_edited_round_is_left_out_with_a_warning(study):
    assert study.query("SELECT count(*) FROM trials") == [(160,)]
    raise_a_score(study.stored(study.first))
    run = study.bench("query", "SELECT count(*) AS n FROM trials", "--csv")
    assert run.stdout == "n\n0\n"
    assert f"damaged: {study.first}" in run.stderr


def test_an_empty_ledger_has_every_view(repo):
    repo.write("bench.yaml", "experiments: {}")
    sql = "FROM rounds, runs, trials, results, findings"
    assert repo.json("query", sql) == []
    views = [view["name"] for view in repo.json("query", "SHOW TABLES")]
    assert views == ["findings", "outputs", "results", "rounds", "runs", "trials"]


def test_a_table_aligns_numbers_and_spells_out_control_characters(study):
    sql = "FROM (VALUES ('a' || chr(27) || chr(10), 1000.5::DOUBLE), (NULL, 2)) AS t(text, n)"
    assert study.bench("query", sql).stdout.splitlines() == [
        "text          n",
        "-------  ------",
        r"a\x1b\n  1000.5",
        "NULL          2",
    ]


def test_csv_is_safe_for_a_spreadsheet_and_keeps_negative_numbers(study):
    sql = """SELECT '=1+1' AS "@a", -0.5 AS b, NULL AS c, 'x,' || chr(10) AS d, [1] AS e"""
    rows = list(csv.reader(io.StringIO(study.bench("query", sql, "--csv").stdout)))
    assert rows == [["'@a", "b", "c", "d", "e"], ["'=1+1", "-0.5", "", "x,\n", "[1]"]]


def test_json_has_no_nan_and_loses_no_column(study):
    sql = "SELECT 'nan'::DOUBLE AS a, 1.5 AS a, DATE '2026-12-25' AS day"
    assert study.json("query", sql) == [{"a": None, "a_1": 1.5, "day": "2026-12-25"}]


def test_python_gets_every_row_of_a_long_answer(study):
    answer = Project(study.root).query("SELECT range AS n FROM range(5000)")
    assert [row["n"] for row in answer.dicts()] == list(range(5000))


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("", "0 statements"),
        ("SELECT 1; SELECT 2", "2 statements"),
        ("SELEC 1", "syntax error"),
        ("FROM trails", "The views are rounds, runs"),
        ("SELECT nonsense FROM rounds", '"nonsense" not found'),
        ("SELECT question::INT FROM (VALUES ('Why?')) AS t(question)", "Why?"),
        ("DELETE FROM trials", "read-only"),
        ("SET enable_external_access = true", "read-only"),
        ("ATTACH 'out.db'", "read-only"),
        ("COPY (SELECT 1) TO 'out.csv'", "read-only"),
        ("WITH c AS (COPY (SELECT 1) TO 'out.csv') FROM c", "tries to use a file"),
        ("WITH d AS (DELETE FROM rounds RETURNING *) FROM d", "read-only"),
        ("FROM read_text('scorer.txt')", "tries to use a file"),
    ],
)
def test_a_query_that_cannot_be_answered_says_why_and_changes_nothing(study, sql, cause):
    run = study.bench("query", sql, status=2)
    assert (run.stdout, study.git("status", "--porcelain")) == ("", "")
    assert cause in run.stderr


def test_the_manuals_queries_run(study):
    study.bench("withdraw", study.first, "--reason", "Wrong.")
    record(study, "confirm")
    manual = (Path(__file__).parents[2] / "docs" / "query.md").read_text()
    queries = re.findall(r"```sql\n(.*?)```", manual, re.S)
    assert [len(study.query(sql)) for sql in queries] == [1, 1, 2]


def test_a_skipped_run_has_a_row_and_no_trials(study):
    skip = '[ "$BENCH_ARM" = old ] || { echo "No key." >&2; exit 77; }\n'
    study.write("system.sh", skip + study.read("system.sh"))
    record(study, "confirm")
    assert study.query(
        "SELECT runs.status, count(item) FROM runs LEFT JOIN trials USING (round, run) "
        "WHERE runs.experiment = 'confirm' GROUP BY run, runs.status ORDER BY run"
    ) == [("ok", 40), ("skipped", 0), ("ok", 40)]
