import json

import pytest

from benchledger.reading import read
from tests.support.tables import own_trials, recorded_text, written


def row(question, success=True, *, prompt=0, test=0, label="short", **more):
    return {
        "promptIdx": prompt,
        "testIdx": test,
        "prompt": {"raw": f"Answer {question}", "label": label},
        "provider": {"id": "openai:small"},
        "vars": {"question": question},
        "success": success,
        "score": 0.5,
        **more,
    }


def exported(folder, *rows, **more):
    body = {"version": 3, "results": rows, "stats": {"successes": 0, "failures": 0}, **more}
    return read(written(folder, json.dumps({"results": body})), own_arms=True)


def test_repeats_of_a_test_are_one_item_whatever_their_index(tmp_path):
    [sheet] = exported(tmp_path, row("b", test=2), row("a", test=1), row("a", test=0))
    trials = own_trials(sheet)
    assert (trials["item"].n_unique(), trials["repeat"].to_list()) == (2, [0, 1, 0])


def test_each_prompt_is_an_arm_in_either_export(tmp_path):
    rows = [row("a", prompt=1, label="long"), row("a", False)]
    lines = read(written(tmp_path, "\n".join(map(json.dumps, rows)), "lines"), own_arms=True)
    for sheets in (exported(tmp_path, *rows), lines):
        scores = [(s.arm, *s.rows.select("success", "score").row(0)) for s in sheets]
        assert scores == [("short", 0, 0.5), ("long", 1, 0.5)]


@pytest.mark.parametrize(
    ("more", "status", "success"),
    [
        ({"failureReason": 1}, "ok", 0),
        ({"failureReason": 2}, "error", None),
        ({"gradingResult": {}}, "ok", 0),
        ({}, "error", None),
    ],
)
def test_a_failed_assertion_is_not_an_error(tmp_path, more, status, success):
    [sheet] = exported(tmp_path, row("a", False, error="it went wrong", **more))
    assert own_trials(sheet).select("status", "success").row(0) == (status, success)


def test_the_headline_says_that_errors_count_as_failures(tmp_path):
    totals = [{"metrics": {"testPassCount": 1, "testErrorCount": 1}}]
    [sheet] = exported(tmp_path, row("a"), row("b", False, failureReason=2), prompts=totals)
    [headline] = sheet.facts.headlines
    assert (headline.value, headline.how) == (0.5, "counts 1 errored trial as failed")


def test_a_replay_is_marked_and_has_no_latency(tmp_path):
    rows = [row(str(c), latencyMs=80, response={"cached": c}) for c in (True, False)]
    [sheet] = exported(tmp_path, *rows)
    assert own_trials(sheet).select("cached", "latency").rows() == [(True, None), (False, 80)]


def test_no_question_or_prompt_becomes_a_name(tmp_path):
    test = {"description": "the secret question", "options": {"provider": "openai:judge"}}
    rows = [
        row("the secret question", prompt=n, label=f"secret {n} {{{{question}}}}", testCase=test)
        for n in (0, 1)
    ]
    sheets = exported(tmp_path, *rows)
    assert [(s.arm, s.facts.judge) for s in sheets] == [
        (f"prompt-{n}", "openai:judge") for n in (1, 2)
    ]
    assert "secret" not in "".join(map(recorded_text, sheets))


def test_the_first_format_has_no_score_or_indexes(tmp_path):
    rows = [{"prompt": {"display": name}, "vars": {"q": 1}, "success": True} for name in "xy"]
    document = {"version": 1, "results": rows, "stats": {"successes": 2, "failures": 0}}
    sheets = read(written(tmp_path, json.dumps(document)), own_arms=True)
    assert [(s.arm, list(s.metrics)) for s in sheets] == [("x", ["success"]), ("y", ["success"])]


def test_only_a_score_that_an_assertion_names_has_a_direction(tmp_path):
    checks = [{"metric": "tone_{{language}}"}, {"metric": "false_alarms", "weight": 0}]
    scores = {"tone_en": 1, "false_alarms": 1, "derived": 1}
    more = {"testCase": {"assert": checks}, "response": {"finishReason": "length"}}
    [sheet] = exported(tmp_path, row("a", namedScores=scores, **more))
    assert [sheet.metrics[name].better for name in scores] == ["higher", None, None]
    assert sheet.rows["finish_reason"].to_list() == ["length"]
