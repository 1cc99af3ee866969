"""Every column is accounted for, a score leads, and unlike runs are noticed."""

import json

import pytest

import benchledger
from tests.support.cli import bench, bench_json
from tests.support.pasting import after_pasting
from tests.support.score_files import ids, passes, write_csv

N = 40
RISING = [1 + i / 100 for i in range(N)]
DOUBLED = [2 * value for value in RISING]
SHARES = [0.5 + i / 100 for i in range(N)]


def table(**columns):
    return [
        dict(zip(["id", *columns], row, strict=True))
        for row in zip(ids(N), *columns.values(), strict=True)
    ]


def compare(old, new, **options):
    return benchledger.compare({"old": table(**old), "new": table(**new)}, **options)


def objections(result, rule):
    return " ".join(c.message for c in result.caveats if c.rule == rule and c.severity != "note")


def test_a_slash_is_per_only_in_a_rate():
    old, new = ({"eval/loss": each, "Latency (ms/token)": each} for each in (RISING, DOUBLED))
    metrics = [r.metric for r in compare(old, new).results if r.kind == "difference"]
    assert metrics == ["eval.loss", "Latency (ms_per_token)"]


def test_every_column_is_accounted_for(tmp_path):
    for name, judge in (("old", "strict"), ("new", "kind")):
        columns = {"topic": "ab" * 20, "answer": ids(N), "tokens/s": RISING, "judge": [judge] * N}
        columns |= {"correct": passes(9, N), "stderr": SHARES, "status": ["ok"] * N, "foo": RISING}
        write_csv(tmp_path / f"{name}.csv", id=ids(N), **columns)
    arguments = ("compare", "old.csv", "new.csv", "--slice", "topic")
    old, new = bench_json(tmp_path, *arguments)["reading"]
    assert (old["input"], old["format"], old["item"], new["arm"]) == ("old.csv", "csv", "id", "new")
    assert {column["name"]: column["role"] for column in old["columns"]} == {
        "id": "item",
        "topic": "tag",
        "judge": "condition",
        "status": "status",
        **dict.fromkeys(("tokens/s", "correct"), "metric"),
        **dict.fromkeys(("answer", "stderr", "foo"), "not compared"),
    }
    for extra in ([], ["--markdown"]):
        shown = " ".join(bench(tmp_path, *arguments, *extra).stdout.split())
        assert "not compared: answer, stderr, foo" in shown


def test_word_overlap_follows_a_judge():
    columns = {"bleu_score": SHARES, "f1_score": SHARES, "llm_score": passes(9, N)}
    assert compare(columns, columns).results[0].metric == "llm_score"


def test_an_answer_key_and_an_inputs_size_are_no_scores():
    same = {"label": passes(9, N), "nodes": range(N)}
    outcome = compare(same | {"time_ms": DOUBLED}, same | {"time_ms": RISING}, require="improved")
    assert (outcome.results[0].metric, outcome.results[0].held) == ("time_ms", True)


@pytest.mark.parametrize(
    ("column", "verdict", "is_objected_to"),
    [
        *((name, "invalid", True) for name in ("judge", "autoeval_label.model", "grader", "gpu")),
        ("region", "improved", True),
        *((name, "improved", False) for name in ("model", "retriever", "run_id", "timestamp")),
    ],
)
def test_a_column_that_differs_only_between_files_is_a_fact(column, verdict, is_objected_to):
    old, new = ({column: [v] * N, "correct": passes(n, N)} for v, n in (("x1", 9), ("y2", 36)))
    result = compare(old, new).results[0]
    said = objections(result, "one-variable")
    assert (result.verdict, "x1" in said and "y2" in said) == (verdict, is_objected_to)
    if is_objected_to:
        varied = compare(old, new, vary=column).results[0]
        assert (varied.verdict, objections(varied, "one-variable")) == ("improved", "")


def test_a_requirement_waits_until_a_column_of_unknown_name_is_explained(tmp_path):
    for name, judge, right in (("old", "streng", 9), ("new", "milde", 36)):
        columns = {"correct": passes(right, N), "bewerter": [judge] * N}
        write_csv(tmp_path / f"{name}.csv", id=ids(N), **columns)
    command = ("compare", "old.csv", "new.csv", "--require", "improved")
    assert "`--vary bewerter`" in " ".join(bench(tmp_path, *command, status=1).stderr.split())
    bench(tmp_path, *command, "--vary", "bewerter")


def test_runs_of_different_settings_are_no_reruns():
    runs = [("a", table(temperature=[t] * N, correct=passes(9 + t, N))) for t in (0, 1)]
    assert "not reruns" in objections(benchledger.compare(*runs).results[0], "one-variable")


def test_one_id_with_another_question_is_a_mispairing():
    questions = [f"what is thing {i}" for i in range(N)]
    old = {"question": questions, "correct": passes(20, N)}
    new = {"question": questions[::-1], "correct": passes(30, N)[::-1]}
    outcome = compare(old, new)
    assert (outcome.results[0].verdict, "--item question" in outcome.notes[0]) == ("invalid", True)
    flips = compare(old, new, item="question").results[0].flips
    assert (flips.gained, flips.lost) == (10, 0)


@pytest.mark.parametrize(
    ("column", "change"), [("question", str.upper), ("prompt", "Do: {}".format)]
)
def test_a_question_respelt_and_a_prompt_reworded_still_pair(column, change):
    texts = [f"thing {i}" for i in range(N)]
    old = {column: texts, "correct": passes(9, N)}
    new = {column: list(map(change, texts)), "correct": passes(36, N)}
    assert compare(old, new).results[0].verdict == "improved"


@pytest.mark.parametrize(
    "text",
    [
        "setup,Faithfulness,Context Recall\nSmall keywords,0.6,0.7\nLarge with vectors,0.9,0.8",
        "Method,N,Accuracy\nfull,30,0.9\ncut,30,0.7\nnone,30,0.2",
        "name,score\ngpt-4o,71.2\nllama-3-8b,55.0\nqwen2,61.3\nmine,64.4\nclaude,70.1",
        "Verfahren,accuracy\na,0.5\nb,0.6\nc,0.7\nd,0.8\ne,0.9\nf,0.4",
        "collection,hit@1,hit@5\ndoc_800,0.75,1.0\ndoc_400,0.67,1.0",
        "模型,准确率\n基线,0.61\n改进,0.82",
        "name,accuracy\nfast,0.7\nslow,0.8\nmiddling,0.75",
        ",score\ncount,100\nmean,0.5\nstd,0.1\nmin,0\n25%,0.4\n50%,0.5\n75%,0.6\nmax,1",
        "id,success_rate,n\nrouter,42,100\nlargest,100,100\nsmallest,20,100\nbest,99,100",
        "Type,Name,Request Count,Failure Count\nGET,/a,100,0\nGET,/b,300,2",
        "metric,old_value\nwins,0.7\nspeed,12",
        json.dumps({"accuracy": {"mean": 0.8, "max": 0.9}, "miss_rate": {"mean": 0.2, "max": 0.3}}),
    ],
)
def test_a_row_for_each_system_or_metric_is_refused_without_a_command_to_try(tmp_path, text):
    (tmp_path / "summary").write_text(text)
    message = bench(tmp_path, "compare", "summary", status=2).stderr
    assert ("aggregate" in message, "  bench " in message) == (True, False)


def test_workloads_named_like_measures_are_items():
    rows = [
        {"name": name, "time_ms": 5 + len(name)} for name in ("sum", "max", "parse_time", "map")
    ]
    assert benchledger.compare(rows).results[0].n_items == 4


@pytest.mark.parametrize(
    "names",
    [
        "new old",
        "after before",
        "branch main",
        "lora baseline",
        "run-v10 run-v9",
        "patched tuned",
        "lora original",
    ],
)
def test_names_that_contradict_the_order_are_said_first_and_stop_a_requirement(tmp_path, names):
    later, earlier = names.split()
    write_csv(tmp_path / f"{later}.csv", id=ids(N), correct=passes(9, N))
    write_csv(tmp_path / f"{earlier}.csv", id=ids(N), correct=passes(36, N))
    files, required = (f"{later}.csv", f"{earlier}.csv"), ("--require", "improved")
    assert bench(tmp_path, "compare", *files).stdout.startswith(f"Check: {later} comes first")
    assert f"--baseline {earlier}" in bench(tmp_path, "compare", *files, *required, status=2).stderr
    bench(tmp_path, "compare", *files, *required, "--baseline", earlier, status=1)
    bench(tmp_path, "compare", f"a={files[0]}", f"b={files[1]}", *required)


TEXTS = [f"what is thing {i}" for i in range(N)]


@pytest.mark.parametrize(
    ("column", "texts", "verdict"),
    [
        ("Frage", TEXTS[::-1], "invalid"),
        ("gold_answer", [f"another {i}" for i in range(N)], "invalid"),
        ("gold_answer", ["corrected", *TEXTS[1:]], "improved"),
        ("Antwort", [f"another {i}" for i in range(N)], "improved"),
        ("top_document", [TEXTS[1], TEXTS[0], *TEXTS[2:]], "improved"),
    ],
)
def test_texts_that_moved_and_other_answer_keys_show_a_mispairing(column, texts, verdict):
    old, new = {column: TEXTS, "correct": passes(9, N)}, {column: texts, "correct": passes(36, N)}
    assert compare(old, new).results[0].verdict == verdict


def test_questions_are_known_by_their_marks_under_any_name():
    old, new = ({"pregunta": [f"¿{word} {i}?" for i in range(N)]} for word in ("Suma", "Capital"))
    outcome = compare(old | {"correct": passes(9, N)}, new | {"correct": passes(36, N)})
    assert outcome.results[0].verdict == "invalid"


def test_a_judge_named_beside_the_table_is_a_condition(tmp_path):
    for name, judge, right in (("old", "strict", 9), ("new", "kind", 36)):
        rows = table(correct=passes(right, N))
        document = {"config": {"judge": judge}, "accuracy": right / N, "results": rows}
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
        lines = (f"{row['id']},{row['correct']}\n" for row in rows)
        (tmp_path / f"{name}.csv").write_text(f"# judge: {judge}\nid,correct\n{''.join(lines)}")
    for suffix in ("json", "csv"):
        result = benchledger.compare(tmp_path / f"old.{suffix}", tmp_path / f"new.{suffix}")
        assert "judge is strict in run 1" in objections(result.results[0], "one-variable")


def test_a_few_input_files_are_items():
    rows = [{"image": f"{name}.png", "iou": len(name) / 8} for name in ("ox", "cat", "bird")]
    assert benchledger.compare(rows).results[0].n_items == 3


def test_tasks_with_a_share_of_their_tests_are_items():
    assert benchledger.compare(table(pass_rate=SHARES, total=[25] * N)).results[0].n_items == N


def test_a_run_of_several_files_keeps_its_constant_columns():
    old, new = (table(correct=passes(n, N), flavour=[f"f{n}"] * N) for n in (10, 30))
    halves = [("old", old[:20]), ("old", old[20:]), ("new", new[:20]), ("new", new[20:])]
    result = benchledger.compare(*halves).results[0]
    assert "flavour is f10" in objections(result, "one-variable")


KEYS = [1 + i % 5 for i in range(N)]


def test_headers_that_look_like_patterns_are_plain_names():
    old, new = ({"^a.*$": KEYS, "*": KEYS, "correct": passes(n, N)} for n in (9, 36))
    assert compare(old, new).results[0].verdict == "improved"


def test_a_key_and_an_answer_are_the_same_with_a_point_and_a_zero():
    pointed = [f"{each}.0" for each in KEYS]
    old = {"gold_score": KEYS, "predicted_score": KEYS, "time": DOUBLED}
    new = {"gold_score": pointed, "predicted_score": KEYS, "time": RISING}
    assert {r.metric for r in compare(old, new, require="improved").results} == {"time"}


def test_one_file_against_itself_is_in_no_wrong_order(tmp_path):
    (tmp_path / "a.csv").write_text("item,correct\nq1,1\nq2,0\n")
    assert not benchledger.compare(tmp_path / "a.csv", tmp_path / "a.csv").alerts


@pytest.mark.parametrize(
    ("layout", "metric"),
    [
        (lambda times: [*times, "N/A"], "value"),
        (lambda times: {"mean": 1, "run": {"seeds": [1, 2, 3, 4, 5], "times": times}}, "time"),
        (lambda times: {"latency_ms": times, "size": [7] * N}, "latency_ms"),
    ],
)
def test_lists_of_samples_are_read_with_the_flags_that_the_refusal_gives(tmp_path, layout, metric):
    for name, times in (("old", RISING), ("new", DOUBLED)):
        (tmp_path / f"{name}.json").write_text(json.dumps(layout(times)))
    command = ("compare", "old.json", "new.json")
    result = after_pasting(tmp_path, *command, "--lower-is-better")[0]
    assert (result["metric"], result["verdict"]) == (metric, "regressed")
    assert result["arm_value"] == pytest.approx(2 * result["baseline_value"])
