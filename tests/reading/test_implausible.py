"""Other scales, hidden failures, summary rows, skips and copies never make a win."""

import json
import random

import pytest

import benchledger
from tests.reading.test_columns import DOUBLED, RISING, SHARES, N, compare, objections, table
from tests.support.cli import bench, bench_json
from tests.support.pasting import after_pasting
from tests.support.score_files import ids, passes, write_csv
from tests.support.tables import read_memory


def following_advice(folder, old, new, which=0):
    """The main result with the flag that the refusal offers first, or second."""
    write_csv(folder / "old.csv", id=ids(N), **old)
    write_csv(folder / "new.csv", id=ids(N), **new)
    return after_pasting(folder, "compare", "old.csv", "new.csv", which=which)[0]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("score", SHARES, [100 * s - 20 for s in SHARES]),
        ("accuracy", [100 * s for s in SHARES], [s - 0.2 for s in SHARES]),
        ("score", [f"{50 + i}%" for i in range(N)], [30 + i for i in range(N)]),
        ("latency", [1000 * v for v in RISING], DOUBLED),
    ],
)
def test_arms_on_different_scales_are_refused_with_the_flag_that_converts(tmp_path, name, old, new):
    assert following_advice(tmp_path, {name: old}, {name: new})["verdict"] == "regressed"


def test_an_arm_that_is_partly_in_percent_is_refused():
    with pytest.raises(benchledger.InputError, match="to 89 in new"):
        compare({"score": SHARES}, {"score": SHARES[:25] + [100 * s for s in SHARES[25:]]})


def test_a_flag_or_a_unit_confirms_a_real_thousandfold_gain(tmp_path):
    slow = [1000 * value for value in RISING]
    result = following_advice(tmp_path, {"time": slow}, {"time": RISING}, which=1)
    assert (result["verdict"], result["delta"]) == ("improved", pytest.approx(-0.999))
    outcome = compare({"time_ms": slow}, {"time_ms": RISING})
    assert (outcome.results[0].verdict, "another scale" in outcome.notes[0]) == ("improved", True)


MILLISECONDS = [1000 * value for value in RISING]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"latency_ms": MILLISECONDS}, {"latency_s": DOUBLED}),
        ({"value": MILLISECONDS, "unit": ["ms"] * N}, {"value": DOUBLED, "unit": ["s"] * N}),
        ({"score": MILLISECONDS, "unit": ["ms/op"] * N}, {"score": DOUBLED, "unit": ["s/op"] * N}),
        ({"time": [f"{v:.0f} ms" for v in MILLISECONDS]}, {"time": [f"{v}s" for v in DOUBLED]}),
    ],
)
def test_stated_units_are_converted(old, new):
    result = compare(old, new).results[0]
    assert (result.verdict, result.unit, result.delta) == ("regressed", "ms", pytest.approx(1))


def test_a_unit_stated_beside_the_table_is_converted(tmp_path):
    for name, unit, values in (("old", "ms", MILLISECONDS), ("new", "s", DOUBLED)):
        document = {"unit": unit, "results": table(value=values)}
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    result = bench_json(tmp_path, "compare", "old.json", "new.json")["results"][0]
    assert (result["verdict"], result["delta"]) == ("regressed", pytest.approx(1))


def test_rows_in_units_of_different_things_are_refused():
    columns = {"value": RISING, "unit": ["ms", "MB"] * 20}
    with pytest.raises(benchledger.InputError, match="mixes ms and MB"):
        compare(columns, columns)


@pytest.mark.parametrize(
    ("failed", "flag"),
    [(-1, None), (-999, None)]
    + [(0, flag) for flag in ("parse_error", "judge_failed", "eval_error", "skipped")],
)
def test_a_judges_failures_are_no_scores(failed, flag):
    old = {"llm_score": [failed] * 15 + SHARES[15:]} | ({flag: passes(15, N)} if flag else {})
    new = {"llm_score": SHARES} | ({flag: [0] * N} if flag else {})
    outcome = compare(old, new, require="improved")
    result = outcome.results[0]
    assert (result.delta, result.held, result.n_items) == (0, False, 25)
    assert "in 15 trials, which is no score" in outcome.notes[0]
    assert compare(old, new, empty="fail").results[0].verdict == "improved"


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("judge_reason", "fine", "Error: status 429"),
        ("judge_status", "ok", "failed"),
        ("judge_ok", True, False),
        ("bewertet", 1, 0),
    ],
)
def test_zeros_that_come_with_a_flag_stop_a_requirement(tmp_path, column, good, bad):
    old = {"score": [0] * 15 + SHARES[15:], column: [bad] * 15 + [good] * 25}
    new = {"score": SHARES, column: [good] * N}
    assert compare(old, new).alerts[0].code == "may-be-placeholders"
    write_csv(tmp_path / "old.csv", id=ids(N), **old)
    write_csv(tmp_path / "new.csv", id=ids(N), **new)
    command = ("compare", "old.csv", "new.csv", "--require", "improved")
    unscored = after_pasting(tmp_path, *command, status=1)[0]
    assert (unscored["delta"], unscored["n_items"]) == (0, 25)
    assert after_pasting(tmp_path, *command, which=1)[0]["verdict"] == "improved"


def test_a_check_that_implies_a_fail_is_no_sign_of_placeholders():
    old, new = ({"correct": passes(n, N), "compiled": passes(n + 4, N)} for n in (9, 30))
    assert compare(old, new, require="improved").passed


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [("exit_code", 0, 1), ("returncode", 0, 139), ("status_code", 200, 500)],
)
def test_a_trial_that_crashed_at_once_has_no_time(column, good, bad):
    old = {"time_s": RISING, column: [good] * N}
    new = {"time_s": [0.1] * 30 + DOUBLED[30:], column: [bad] * 30 + [good] * 10}
    result = compare(old, new, require="improved").results[0]
    assert (result.metric, result.delta, result.n_items) == ("time_s", pytest.approx(1), 10)
    assert result.counts["new"].errored == 30


@pytest.mark.parametrize(
    ("column", "good", "bad"), [("exit_code", 0, 1), ("status", "ok", "error")]
)
def test_an_arm_that_crashes_more_does_not_win_on_the_time_of_the_rest(tmp_path, column, good, bad):
    steady, crashing = [good] * N, [bad] * 15 + [good] * 25
    command = ("compare", "old.csv", "new.csv", "--require", "improved")
    for old, new, status in ((crashing, steady, 0), (steady, crashing, 1)):
        write_csv(tmp_path / "old.csv", id=ids(N), time_s=DOUBLED, **{column: old})
        write_csv(tmp_path / "new.csv", id=ids(N), time_s=RISING, **{column: new})
        printed = bench(tmp_path, *command, status=status)
    assert "0 of 40 in old against 15 of 40 in new" in " ".join(printed.stderr.split())
    assert "--empty" not in printed.stdout
    bench(tmp_path, *command, "--errors", "exclude")


def test_errors_that_kept_their_scores_do_not_fail_a_requirement(tmp_path):
    write_csv(tmp_path / "old.csv", id=ids(N), reward=RISING, status=["ok"] * N)
    write_csv(tmp_path / "new.csv", id=ids(N), reward=DOUBLED, status=["error"] * 15 + ["ok"] * 25)
    printed = bench(tmp_path, "compare", "old.csv", "new.csv", "--require", "improved").stdout
    assert "error at different rates" in printed


def test_no_range_is_asked_for_where_none_would_give_a_timing_a_worst_value():
    with pytest.raises(benchledger.InputError, match="a time or a percentile has none"):
        compare({"time_s": [None, *DOUBLED[1:]]}, {"time_s": RISING}, empty="fail")


def test_a_status_may_be_that_of_http():
    old = {"latency_ms": RISING, "status": [200] * N}
    new = {"latency_ms": [0.1] * 30 + DOUBLED[30:], "status": [503] * 30 + [200] * 10}
    result = compare(old, new).results[0]
    assert (result.delta, result.counts["new"].errored) == (pytest.approx(1), 30)


def test_minus_one_among_passes_and_fails_is_a_question(tmp_path):
    old, new = {"score": [-1] * 10 + passes(15, 30)}, {"score": [1] * 10 + passes(15, 30)}
    assert following_advice(tmp_path, old, new)["delta"] == 0
    assert following_advice(tmp_path, old, new, which=1)["delta"] == 0.5
    assert compare({"reward": old["score"]}, {"reward": new["score"]}).results[0].delta == 0.5


def test_a_flag_of_a_broken_call_is_an_error_and_a_models_own_mistake_is_not():
    columns = {"correct": passes(30, N), "api_error": passes(4, N)[::-1]}
    columns["syntax_error"] = passes(9, N)[::-1]
    result = compare(columns, columns).results[0]
    assert (result.arm_value, result.counts["new"].errored) == (0.75, 4)


def test_empty_fail_counts_a_null_verdict_as_failed():
    old, new = {"resolved": passes(22, 32) + [None] * 8}, {"resolved": passes(24, N)}
    assert "--empty fail" in " ".join(compare(old, new).notes)
    result = compare(old, new, empty="fail").results[0]
    assert (result.baseline_value, result.arm_value) == (0.55, 0.6)
    assert not objections(result, "denominator")
    with pytest.raises(benchledger.InputError, match="--range"):
        compare({"rating": [*DOUBLED[1:], None]}, {"rating": DOUBLED}, empty="fail")


WORDS = [a + b for a in "abcde" for b in "stuvwxyz"]


@pytest.mark.parametrize(
    ("names", "at", "row"),
    [
        (ids(N), 0, ("Total", 13)),
        (ids(N), N, ("Summe", 13)),
        (ids(N), 17, ("合計", 13)),
        (ids(N), N, ("Mittelwert", 0.325)),
        (ids(N), 0, ("Overall", 32.5)),
        (ids(N), N, ("", 13)),
        (WORDS, 9, ("Итого", 13)),
        (WORDS, N, ("moyenne", 0.33)),
    ],
)
def test_a_summary_row_is_left_out_wherever_it_stands(tmp_path, names, at, row):
    rows = list(zip(names, passes(13, N), strict=True))
    rows.insert(at, row)
    write_csv(
        tmp_path / "a.csv", **dict(zip(("id", "score"), zip(*rows, strict=True), strict=True))
    )
    outcome = bench_json(tmp_path, "compare", "a.csv")
    assert (outcome["results"][0]["arm_value"], outcome["results"][0]["n_items"]) == (0.325, N)
    assert f"left out {row[0]!r}" in " ".join(outcome["notes"])


def test_a_mean_is_left_out_though_an_item_scored_the_same():
    scores = [round(0.3 + i / 100, 2) for i in range(N - 1)] + [0.3]
    rows = [*table(score=scores), {"id": "Promedio", "score": 0.49}]
    assert benchledger.compare(rows).results[0].n_items == N


def test_lines_about_the_whole_run_are_no_trials_and_may_state_its_judge(tmp_path):
    for name, judge, right in (("old", "strict", 9), ("new", "kind", 36)):
        first, last = {"type": "meta", "judge": judge}, {"id": "__summary__", "accuracy": right / N}
        lines = map(json.dumps, [first, *table(correct=passes(right, N)), last])
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    result = benchledger.compare(tmp_path / "old.jsonl", tmp_path / "new.jsonl").results[0]
    assert (result.metric, result.n_items, objections(result, "denominator")) == ("correct", N, "")
    assert "judge is strict in run 1" in objections(result, "one-variable")


def test_each_groups_statistics_are_left_out():
    runs = {"1": 10, "2": 11, "3": 15, "mean": 12, "median": 11, "stddev": 7**0.5}
    rows = [
        {"name": name, "run": run, "time_ms": time * factor}
        for name, factor in (("sort", 1), ("parse", 3))
        for run, time in runs.items()
    ]
    assert benchledger.compare(rows).reading[0].rows == 6


def test_no_ordinary_row_is_taken_for_a_summary():
    chance = random.Random(3)
    draws = [
        lambda: chance.randint(0, 1),
        lambda: chance.randint(1, 5),
        lambda: round(chance.random(), 2),
        lambda: round(chance.lognormvariate(0, 2), 1),
    ]
    for _ in range(150):
        names, draw = chance.choice([ids(N), WORDS])[: chance.randint(3, N)], chance.choice(draws)
        rows = [{"id": name, "score": draw()} for name in names]
        assert read_memory(rows, "a").rows.height == len(rows)


def skipping(scores, skipped):
    statuses = ["skipped" if i in skipped else "ok" for i in range(N)]
    scores = [None if i in skipped else score for i, score in enumerate(scores)]
    return {"score": scores, "status": statuses, "reason": ["too long"] * N}


def test_an_arm_that_skips_its_failures_wins_nothing_and_says_so_with_its_number():
    old, new = [1, 5] * 20, [5] * 20 + [1] * 20
    outcome = compare(skipping(old, ()), skipping(new, range(20, N)))
    assert outcome.results[0].verdict == "inconclusive"
    assert "new skipped 20 of 40 trials" in outcome["score/new"].qualifier
    assert outcome["score/old"].qualifier is None


@pytest.mark.parametrize(("skipped", "warns"), [(2, False), (20, True)])
def test_skipping_much_of_the_plan_in_every_arm_warns(skipped, warns):
    old, new = (skipping(passes(n, N), range(N - skipped, N)) for n in (5, 19))
    result = compare(old, new).results[0]
    assert (bool(objections(result, "skips")), bool(result.qualifier)) == (warns, warns)


def test_rows_written_twice_are_no_proof_of_determinism():
    def level(rows):
        return benchledger.compare(rows).results[0]

    rows = table(correct=passes(9, N))
    assert "written twice" in objections(level(rows * 2), "fresh")
    numbered = level([row | {"repeat": n} for n in (1, 2) for row in rows])
    assert (numbered.noise_floor_basis, objections(numbered, "fresh")) == ("deterministic", "")
    assert level(table(correct=passes(9, N), latency_ms=RISING) * 2).noise_floor is None
    noisy = rows + table(correct=passes(30, N))
    assert level(noisy * 2).noise_floor == level(noisy).noise_floor


@pytest.mark.parametrize(
    ("first", "second", "severities"),
    [
        ({}, {}, ["warn"]),
        ({"latency_ms": RISING}, {"latency_ms": RISING}, ["block"]),
        ({"latency_ms": RISING}, {"latency_ms": RISING[::-1]}, []),
    ],
)
def test_a_file_sorted_and_saved_again_is_judged_by_content(tmp_path, first, second, severities):
    write_csv(tmp_path / "old.csv", id=ids(N), correct=passes(9, N), **first)
    again = table(correct=list(map(bool, passes(9, N))), **second)[::-1]
    (tmp_path / "again.json").write_text(json.dumps(again))
    result = bench_json(tmp_path, "compare", "old=old.csv", "old=again.json")["results"][0]
    assert [c["severity"] for c in result["caveats"] if c["rule"] == "fresh"] == severities


def test_files_of_one_stem_and_different_data_are_both_read(tmp_path):
    for name, time in (("bench.old", 100), ("bench.new", 200)):
        lines = (f"BenchmarkSort-8 \t 1000\t {time + n} ns/op\n" for n in range(10))
        (tmp_path / name).write_text("goos: linux\n" + "".join(lines) + "PASS\n")
    result = bench_json(tmp_path, "compare", ".")["results"][0]
    assert (result["baseline"], result["verdict"]) == ("bench.old", "regressed")


def test_states_that_differ_only_in_a_path_have_moved(repo):
    repo.write("bench.yaml", "experiments: {}\n")
    states = [{"index": f"/srv/indexes/{name}"} for name in ("monday", "tuesday")]
    tables = {"old": table(correct=passes(9, N)), "new": table(correct=passes(36, N))}
    outcome = benchledger.Project(repo.root).import_files("x", tables, state=states, model="none")
    assert outcome.results[0].verdict == "invalid"
    assert "monday" not in json.dumps(outcome.to_dict())


def disguised(chance, scores, is_baseline):
    """The rows of one arm, after some of the accidents that files meet with."""
    rows = [{"id": f"q{i}", "question": f"thing {i}", "score": s} for i, s in enumerate(scores)]
    if chance.random() < 0.25:
        factor = chance.choice([10, 100])
        rows = [row | {"score": round(row["score"] * factor, 6)} for row in rows]
    elif chance.random() < 0.2:
        rows = [row | {"score": f"{100 * row['score']:.1f}%"} for row in rows]
    elif is_baseline and chance.random() < 0.3:
        rows = [row | {"score": -1} for row in rows[:20]] + rows[20:]
    elif chance.random() < 0.3:
        total = {"id": chance.choice(["Total", "Suma"]), "question": None, "score": sum(scores)}
        rows.insert(chance.randint(0, N), total)
    chance.shuffle(rows)
    if chance.random() < 0.2:
        rows = [row | {"id": f"q{i}"} for i, row in enumerate(rows)]
    return rows * chance.choice([1, 1, 2, 3])


def test_no_accident_turns_a_loss_into_a_win_without_a_blocking_caveat(tmp_path):
    chance, verdicts = random.Random(11), []
    for _ in range(60):
        name = chance.choice(["score", "accuracy", "answer_relevancy", "eval.accuracy"])
        good, bad = (
            [round(mid + chance.uniform(-0.2, 0.2), 3) for _ in range(N)] for mid in (0.7, 0.5)
        )
        paths = []
        stems = chance.choice([("old", "new"), ("before", "after"), ("main", "feature")])
        for stem, scores in zip(stems, (good, bad), strict=True):
            rows = disguised(chance, scores, scores is good)
            # The worse arm is the cheaper one, under a header that comes first.
            tokens = [100 + 900 * (scores is good) + int(row["id"][1:].isdigit()) for row in rows]
            columns = {key: [row[key] for row in rows] for key in ("id", "question")}
            paths.append(tmp_path / f"{stem}.csv")
            write_csv(paths[-1], **columns, tokens=tokens, **{name: [r["score"] for r in rows]})
        try:
            result = benchledger.compare(
                *chance.choice([paths, sorted(paths)]), require="improved"
            ).results[0]
        except benchledger.InputError:
            continue
        # A missing noise floor blocks nearly every one of these, and so proves nothing.
        blocks = [c for c in result.caveats if c.severity == "block" and c.rule != "noise-floor"]
        assert result.verdict != "improved" or blocks
        verdicts.append(result.verdict)
    assert verdicts.count("regressed") >= 8


BROKEN = [0.0] * 20 + SHARES[20:]


def test_a_judge_status_of_passed_or_failed_is_a_verdict():
    old = {"score": BROKEN, "judge_status": ["failed"] * 20 + ["passed"] * (N - 20)}
    outcome = compare(old, {"score": SHARES, "judge_status": ["passed"] * N}, metric=["score"])
    assert outcome.results[0].verdict == "improved"


def test_an_import_asks_whether_judge_ok_is_a_verdict(repo):
    write_csv(repo.root / "a.csv", id=ids(N), score=BROKEN, judge_ok=[0] * 20 + [1] * (N - 20))
    repo.write("bench.yaml", "experiments: {}\n")
    command = ("import", "x", "a.csv", "--model", "none")
    assert "judge_ok is '0'" in bench(repo.root, *command, status=2).stderr
    assert not list(repo.root.glob("ledger/rounds/*"))
    bench(repo.root, *command, "--metric", "score")


@pytest.mark.parametrize("template", ["Think. Who wrote book{0}?", "Which river is in land{0}?"])
def test_inputs_that_differ_warn_and_meet_no_requirement_until_the_ids_are_confirmed(template):
    old = {"score": BROKEN, "input": [f"Be brief. Who wrote book{i}?" for i in range(N)]}
    new = {"score": SHARES, "input": [template.format(i) for i in range(N)]}
    assert compare(old, new).alerts[0].code == "texts-differ"
    with pytest.raises(benchledger.InputError, match="give --item id"):
        compare(old, new, require="improved")
    assert compare(old, new, require="improved", item="id").passed


FIRST, SECOND = [0.31, 0.52, 0.47, 0.66], [0.72, 0.38, 0.59, 0.43]
TASKS = ["parse", "sort", "join", "scan", "merge", "split", "copy", "hash"]


@pytest.mark.parametrize(
    ("tasks", "scores"),
    [
        ([*TASKS[:4], "Summe A", *TASKS[4:], "Summe B"], [*FIRST, 1.96, *SECOND, 2.12]),
        ([*TASKS[:4], "和 A", *TASKS[4:], "和 B", "合計"], [*FIRST, 1.96, *SECOND, 2.12, 4.08]),
        ([*ids(8), "Mittel", "Kleinster", "Größter"], [*FIRST, *SECOND, 0.51, 0.31, 0.72]),
    ],
)
def test_subtotals_and_extremes_in_any_language_are_no_items(tmp_path, tasks, scores):
    write_csv(tmp_path / "run.csv", task=tasks, score=scores)
    shown = " ".join(bench(tmp_path, "compare", "run.csv").stdout.split())
    assert "score 51.0%" in shown
    assert "a summary of other rows" in shown


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("raw.csv", "group,function,value,sample_measured_value,unit,iteration_count\n", "folder"),
        ("out.txt", "test sort ... bench:   1,200 ns/iter (+/- 31)\n", "target/criterion"),
        ("run.json", '{"name": "sort", "timings": [3, 4, 3, 5, 4]}', "--unit trial"),
    ],
)
def test_timings_that_are_not_read_are_refused_for_what_they_are(tmp_path, name, text, advice):
    (tmp_path / name).write_text(text)
    assert advice in " ".join(bench(tmp_path, "compare", name, status=2).stderr.split())


@pytest.mark.parametrize(
    ("name", "spelling", "other"), [("Punkte", "{}", "bleu"), ("tests", "{}/10", "qps")]
)
def test_a_requirement_does_not_pass_over_marks_that_fell(tmp_path, name, spelling, other):
    for arm, top, gain in (("old", 9, 0.5), ("new", 5, 1)):
        marks = [spelling.format(top - i % 3) for i in range(N)]
        columns = {name: marks, other: [gain * share for share in SHARES]}
        write_csv(tmp_path / f"{arm}.csv", id=ids(N), **columns)
    refusal = bench(tmp_path, "compare", "old.csv", "new.csv", "--require", "improved", status=2)
    assert f"--metric {name}" in refusal.stderr


GRADES = [1 + i % 5 for i in range(N)]


def test_a_999_among_grades_is_no_score():
    outcome = compare({"score": [999] * 5 + GRADES[5:]}, {"score": GRADES})
    assert (outcome.results[0].baseline_value, outcome.alerts[0].code) == (3, "not-scores")


@pytest.mark.parametrize("name", ["score", "Note"])
def test_a_value_far_above_the_others_warns_and_stops_a_requirement(tmp_path, name):
    old, new = {name: GRADES}, {name: [777] * 5 + GRADES[5:]}
    assert compare(old, new).alerts[0].code == "far-value"
    assert not compare(old, {name: [*GRADES[1:], 9]}).alerts
    write_csv(tmp_path / "old.csv", id=ids(N), **old)
    write_csv(tmp_path / "new.csv", id=ids(N), **new)
    command = ("compare", "old.csv", "new.csv", "--higher-is-better", "--require", "improved")
    assert after_pasting(tmp_path, *command, status=1)[0]["arm_value"] == 3
    assert after_pasting(tmp_path, *command, which=1, status=None)[0]["arm_value"] > 90


def test_a_time_out_among_the_messages_of_failed_tests_is_a_real_fail():
    messages = ["passed"] * 30 + ["failed: wrong"] * 9 + ["timed out"]
    columns = {"passed": passes(30, N), "result": messages}
    assert not compare(columns, columns).alerts


def test_one_zero_beside_an_error_warns():
    columns = {"score": [0, *GRADES[1:]], "judge_status": ["error"] + ["ok"] * (N - 1)}
    assert compare(columns, columns).alerts[0].code == "may-be-placeholders"
