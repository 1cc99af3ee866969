"""Every column is accounted for, a score leads, and a name gives the right direction."""

import json

import polars as pl
import pytest

import benchledger
from tests.support.cli import bench, bench_json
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


LOWER = (
    "ms_per_token ns/op s/it p95 brier brier_score nll ece fid rank false_positives sec_per_image "
    "TimePerStep judge_latency score_time_ms B/op allocs/op eval/loss errors/s mean_rank peak_rss "
    "cross_entropy bits_per_byte crash_rate latencies"
)
HIGHER = (
    "tokens_sec tokens/s ops/s it/s MB/s req_s fps throughput_sps reciprocal_rank "
    "tokens_per_dollar answer_relevancy token_f1 memory_recall rouge1 metrics/accuracy "
    "GiB_s nDCG@10 AP P@5 RR@10"
)


@pytest.mark.parametrize(
    ("names", "verdict"), [(LOWER, "regressed"), (HIGHER, "improved")], ids=["lower", "higher"]
)
def test_a_value_that_doubles_is_judged_by_its_name(names, verdict):
    old = [10 * value for value in RISING]
    found = {
        name: compare({name: old}, {name: [2 * v for v in old]}).results[0]
        for name in names.split()
    }
    told = {name: (result.verdict, result.direction_assumed) for name, result in found.items()}
    assert told == dict.fromkeys(found, (verdict, False))


def test_a_slash_is_per_only_in_a_rate():
    columns = {"eval/loss": RISING, "Latency (ms/token)": RISING}
    metrics = [r.metric for r in compare(columns, columns).results if r.kind == "difference"]
    assert metrics == ["eval.loss", "Latency (ms_per_token)"]


def test_a_direction_that_nothing_states_is_flagged_until_it_is_declared(repo):
    for name, values in {"old": RISING, "new": DOUBLED, "again": RISING[::-1]}.items():
        write_csv(repo.root / f"{name}.csv", id=ids(N), gap=values)
    files = ("old=old.csv", "new=new.csv", "old=again.csv")
    assert "higher is better (assumed)" in bench(repo.root, "compare", *files).stdout
    assert "(assumed)" not in bench(repo.root, "compare", *files, "--higher-is-better").stdout
    repo.write("bench.yaml", "experiments: {}\n")
    bench(repo.root, "import", "x", *files, "--model", "none")
    bench(repo.root, "new", "finding", "x", "--from", "x")
    assert "is only assumed" in bench(repo.root, "publish-gate", "x", status=None).stdout
    config = (repo.root / "bench.yaml").read_text()
    repo.write("bench.yaml", config.replace("assumed: true", "assumed: false"))
    assert "assumed" not in bench(repo.root, "publish-gate", "x", status=None).stdout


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


@pytest.mark.parametrize("score", ["autoeval_label.label", "label", "llm_score", "judge", "zork"])
def test_a_verdict_leads_costs_and_spreads(score):
    old = {"prompt_tokens": DOUBLED, "StandardError": SHARES, "num_chunks": DOUBLED}
    new = {"prompt_tokens": RISING, "StandardError": SHARES[::-1], "num_chunks": RISING}
    outcome = compare(old | {score: passes(36, N)}, new | {score: passes(9, N)}, require="improved")
    assert (outcome.results[0].metric, outcome.results[0].verdict) == (score, "regressed")


def test_word_overlap_follows_a_judge():
    columns = {"bleu_score": SHARES, "f1_score": SHARES, "llm_score": passes(9, N)}
    assert compare(columns, columns).results[0].metric == "llm_score"


@pytest.mark.parametrize(
    ("step", "verdict"),
    [("cache_hit", "verdict"), ("format_ok", "label"), ("retrieval_score", "correct")],
)
def test_the_score_of_one_step_follows_the_verdict(step, verdict):
    old, new = ({step: passes(a, N), verdict: passes(b, N)} for a, b in ((9, 36), (36, 9)))
    result = compare(old, new).results[0]
    assert (result.metric, result.verdict) == (verdict, "regressed")


def test_an_answer_key_and_an_inputs_size_are_no_scores():
    same = {"label": passes(9, N), "nodes": range(N)}
    outcome = compare(same | {"time_ms": DOUBLED}, same | {"time_ms": RISING}, require="improved")
    assert (outcome.results[0].metric, outcome.results[0].held) == ("time_ms", True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"verdict": "AB" * 20}, {"verdict": "BC" * 20}),
        ({"correct": passes(30, N)}, {"is_correct": passes(9, N)}),
        ({"score": ["4 of 5"] * N}, {"score": ["1 of 5"] * N}),
    ],
)
def test_costs_alone_meet_no_requirement_while_a_score_is_unread(old, new):
    old, new = old | {"tokens": DOUBLED}, new | {"tokens": RISING}
    assert "looks like a score" in compare(old, new).notes[0]
    with pytest.raises(benchledger.InputError, match="looks like a score"):
        compare(old, new, require="improved")
    assert compare(old, new, require="improved", metric="tokens").results[0].held


def test_a_smaller_relative_error_does_not_make_a_slower_arm_pass():
    old = {"time_ms": RISING, "rel_err": SHARES}
    new = {"time_ms": DOUBLED, "rel_err": [share / 2 for share in SHARES]}
    lead = compare(old, new, require="improved").results[0]
    assert (lead.metric, lead.verdict, lead.held) == ("time_ms", "regressed", False)


def test_a_requirement_does_not_pass_over_an_unknown_score_that_fell():
    old, new = ({"recall": SHARES, "zork": z} for z in (SHARES, [s - 0.4 for s in SHARES]))
    with pytest.raises(benchledger.InputError, match="--higher-is-better zork"):
        compare(old, new, require="no-worse", margin=0.1)
    outcome = compare(old, new, require="no-worse", margin=0.1, higher_is_better="zork")
    assert outcome["zork/new/old"].held is False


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
def test_a_row_for_each_system_or_metric_is_refused_without_a_flag_to_try(tmp_path, text):
    (tmp_path / "summary").write_text(text)
    message = bench(tmp_path, "compare", "summary", status=2).stderr
    assert ("aggregate" in message, "--" in message) == (True, False)


def test_workloads_named_like_measures_are_items():
    rows = [
        {"name": name, "time_ms": 5 + len(name)} for name in ("sum", "max", "parse_time", "map")
    ]
    assert benchledger.compare(rows).results[0].n_items == 4


@pytest.mark.parametrize(
    "names", ["new old", "after before", "branch main", "lora baseline", "run-v10 run-v9"]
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


def test_samples_in_lists_are_named_and_no_setting_is_offered_as_the_metric():
    rows = table(size=RISING, depth=DOUBLED, timings=[[1.5, 1.6]] * N)
    for given in (rows, pl.DataFrame(rows)):
        with pytest.raises(benchledger.InputError, match="in lists, under 'timings'"):
            benchledger.compare(given)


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


@pytest.mark.parametrize(
    ("answer", "key"),
    [
        ("predictions", "gold"),
        ("y_hat", "y"),
        ("predicted_rating", "rating"),
        ("guess", "label"),
        ("result", "expected"),
        ("value", "ground_truth"),
        ("got", "answer"),
        ("label", "gold"),
        ("actual", "expected_result"),
        ("extracted_answer", "solution"),
        ("selected_option", "correct_option"),
    ],
)
def test_an_answer_beside_its_key_is_no_score(answer, key):
    old, new = ({key: KEYS, answer: [each + off for each in KEYS]} for off in (0, 1))
    with pytest.raises(benchledger.InputError, match=f"answers in '{answer}'.* but no score"):
        compare(old, new)
    with pytest.raises(benchledger.InputError, match=f"{answer} equals {key} went from 1 to 0"):
        compare(old | {"time": DOUBLED}, new | {"time": RISING}, require="improved")
    graded = compare(old | {"abs_error": [0] * N}, new | {"abs_error": [1] * N}).results
    assert ({r.metric for r in graded}, graded[0].verdict) == ({"abs_error"}, "regressed")


@pytest.mark.parametrize("key", [KEYS, [0, 1] * (N // 2), [1] * N])
def test_a_verdict_that_does_not_follow_the_key_is_a_score(key):
    old, new = ({"expected": key, "result": passes(n, N)} for n in (36, 9))
    assert compare(old, new)["result/new/old"].verdict == "regressed"


def test_marks_out_of_a_target_are_a_score_though_they_often_reach_it():
    old, new = ({"target": KEYS, "points": [0] * lost + KEYS[lost:]} for lost in (25, 3))
    assert compare(old, new)["points/new/old"].verdict == "improved"


def test_a_judged_gain_stands_where_answers_match_their_key_less_often_to_the_letter():
    key = [f"town {n}" for n in range(N)]
    old = {"answer": key, "response": key, "llm_j": passes(9, N)}
    new = {"answer": key, "response": [f"In {each}." for each in key], "llm_j": passes(36, N)}
    assert compare(old, new, require="improved")["llm_j/new/old"].held


def test_answers_of_yes_or_no_are_no_score_until_they_are_named_as_one():
    key = [0, 1] * (N // 2)
    old, new = ({"expected": key, "result": [1] * wrong + key[wrong:]} for wrong in (2, 30))
    with pytest.raises(benchledger.InputError, match="answers in 'result'"):
        compare(old, new)
    assert compare(old, new, metric=["result"]).results[0].metric == "result"


def test_a_requirement_on_costs_stops_where_estimates_moved_away_from_their_key():
    old, new = ({"rating": KEYS, "predicted_rating": [k + off for k in KEYS]} for off in (0.1, 0.7))
    with pytest.raises(benchledger.InputError, match=r"from rating went from 0\.1 to 0\.7"):
        compare(old | {"time": DOUBLED}, new | {"time": RISING}, require="improved")


@pytest.mark.parametrize(
    ("score", "beside"), [("pred_score", {"gold_score": [1] * N}), ("pred_correct", {})]
)
def test_a_score_beside_that_of_a_reference_is_still_a_score(score, beside):
    beside = beside or {"gold_correct": passes(38, N)}
    old, new = (beside | {score: passes(n, N)} for n in (36, 9))
    assert compare(old, new)[f"{score}/new/old"].verdict == "regressed"


def test_headers_that_look_like_patterns_are_plain_names():
    old, new = ({"^a.*$": KEYS, "*": KEYS, "correct": passes(n, N)} for n in (9, 36))
    assert compare(old, new).results[0].verdict == "improved"


def test_a_key_and_an_answer_are_the_same_with_a_point_and_a_zero():
    pointed = [f"{each}.0" for each in KEYS]
    old = {"gold_score": KEYS, "predicted_score": KEYS, "time": DOUBLED}
    new = {"gold_score": pointed, "predicted_score": KEYS, "time": RISING}
    assert {r.metric for r in compare(old, new, require="improved").results} == {"time"}


def test_a_grade_of_the_prediction_is_a_score():
    old, new = ({"gold": KEYS, "prediction_correct": passes(n, N)} for n in (9, 36))
    assert compare(old, new).results[0].verdict == "improved"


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
    flags = bench(tmp_path, *command, status=2).stderr.split("`")[1].split()
    flags += ["--lower-is-better"] * (metric == "value")
    result = bench_json(tmp_path, *command, *flags)["results"][0]
    assert (result["metric"], result["verdict"]) == (metric, "regressed")
    assert result["arm_value"] == pytest.approx(2 * result["baseline_value"])
