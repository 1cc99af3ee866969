import io
import json
import math
import struct
import zipfile
import zlib

import pytest
import zstandard

from benchledger.trials import limits
from tests.support.tables import own_trials, recorded_text, refusal, sheet_from


def sample(id, value, epoch=1, **more):
    scores = {} if value is None else {"match": {"value": value}}
    return {"id": id, "epoch": epoch, "input": "secret question", "scores": scores, **more}


def header(*scores, status="success", **more):
    results = [
        {"name": "match", "reducer": reducer, "metrics": {"accuracy": {"value": value}}}
        for reducer, value in scores
    ]
    evaluation = {"task": "sums", "model": "org/small", **more}
    return {"version": 2, "status": status, "eval": evaluation, "results": {"scores": results}}


def from_json(folder, samples, *scores, **more):
    return sheet_from(folder, json.dumps({**header(*scores, **more), "samples": samples}))


def members(samples):
    files = {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in samples}
    files = {"header.json": header(), **files, "summaries.json": samples}
    return {name: json.dumps(content).encode() for name, content in files.items()}


def deflated(samples):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members(samples).items():
            archive.writestr(name, content)
    return stream.getvalue()


def with_zstandard(samples):
    """Written by hand, since `zipfile` cannot; each member is two frames."""
    body = directory = b""
    for name, content in (files := members(samples)).items():
        packed = zstandard.compress(content[:9]) + zstandard.compress(content[9:])
        sizes = (zlib.crc32(content), len(packed), len(content), len(name), 0)
        entry = struct.pack("<5H3I2H", 63, 0, 93, 0, 33, *sizes)
        place = struct.pack("<3H2I", 0, 0, 0, 0, len(body))
        directory += b"PK\x01\x02\x3f\0" + entry + place + name.encode()
        body += b"PK\x03\x04" + entry + name.encode() + packed
    end = struct.pack("<4H2IH", 0, 0, len(files), len(files), len(directory), len(body), 0)
    return body + directory + b"PK\x05\x06" + end


@pytest.mark.parametrize("pack", [deflated, with_zstandard])
def test_an_archive_gives_each_sample_once(tmp_path, pack):
    sheet = sheet_from(tmp_path, pack([sample(1, "C"), sample(1, "I", 2), sample("b", "P")]))
    rows = own_trials(sheet).select("item", "repeat", "match").rows()
    assert rows == [("1", 0, 1), ("b", 0, 0.5), ("1", 1, 0)]


@pytest.mark.parametrize("pack", [deflated, with_zstandard])
def test_an_unfinished_or_oversized_archive_is_refused(tmp_path, monkeypatch, pack):
    data = pack([sample(1, "C")])
    assert "damaged or unfinished Inspect log" in refusal(tmp_path, data[:-30])
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    assert "unpacks to more than the limit" in refusal(tmp_path, data)


def test_scores_convert_as_inspect_does_but_unreadable_is_not_zero(tmp_path):
    values = ["N", True, "yes", "0.25", math.nan, "excellent"]
    sheet = from_json(tmp_path, [sample(*each) for each in enumerate(values)], ("mean", 0.45))
    assert own_trials(sheet)["match"].to_list() == [0, 1, 1, 0.25, None, None]
    assert sheet.facts.headlines[0].how == "scores 1 unreadable value as 0"


def test_a_scorer_that_gives_a_map_has_a_metric_for_each_key(tmp_path):
    sheet = from_json(tmp_path, [sample(1, {"a": 1, "b": 0.5})])
    assert own_trials(sheet).select(*sheet.metrics).to_dicts() == [{"match.a": 1, "match.b": 0.5}]


def test_an_error_is_kept_without_its_message_and_a_limit_is_no_error(tmp_path):
    broken = sample(1, None, error={"message": "RuntimeError('secret request')"})
    sheet = from_json(tmp_path, [broken, sample(2, "I", limit={"type": "message"})])
    rows = own_trials(sheet).select("status", "reason", "match").rows()
    assert rows == [("error", "RuntimeError", None), ("ok", None, 0)]
    assert "secret" not in recorded_text(sheet)


def test_headlines_name_their_reducer_and_what_they_leave_out(tmp_path):
    broken = sample(2, None, 2, error={"message": "boom"})
    samples = [sample(1, "C"), sample(1, "I", 2), sample(2, "C"), broken]
    sheet = from_json(tmp_path, samples, ("max", 1.0), ("mean", 0.75))
    assert [(each.value, each.how) for each in sheet.facts.headlines] == [
        (1.0, "reduces each sample's epochs with max, not with their mean"),
        (0.75, "leaves out 1 errored trial"),
    ]


def test_an_aborted_log_keeps_what_was_planned(tmp_path):
    plan = {"dataset": {"samples": 100, "sample_ids": [1, 2, 3]}, "config": {"epochs": 2}}
    facts = from_json(tmp_path, [sample(1, "C")], status="error", **plan).facts
    assert (facts.complete, facts.planned_trials, facts.attempts) == (False, 6, 2)


def test_the_judge_is_named_and_its_tokens_are_not_the_arms(tmp_path):
    usage = {"org/small": {"output_tokens": 3}, "org/judge": {"output_tokens": 50}}
    roles = {"grader": {"model": "org/judge"}}
    sheet = from_json(tmp_path, [sample(1, "C", model_usage=usage)], model_roles=roles)
    assert (sheet.facts.judge, sheet.rows["output_tokens"][0]) == ("org/judge", 3)


def test_an_items_hash_follows_its_question_and_target_only(tmp_path):
    samples = [sample(1, "C"), sample(1, "I", 2), sample(1, "C", 3, target="other")]
    first, same, changed = from_json(tmp_path, samples).rows["item_hash"]
    assert first == same != changed


def test_a_log_without_samples_is_told_how_to_keep_them(tmp_path):
    assert "--no-log-samples" in refusal(tmp_path, json.dumps(header(("mean", 0.5))))


def test_token_limits_retries_and_the_judges_cost_are_read(tmp_path):
    usage = {"org/small": {"total_cost": 1}, "org/judge": {"total_cost": 5}}
    samples = [
        sample(1, "I", output={"choices": [{"stop_reason": "max_tokens"}]}, model_usage=usage),
        sample(2, "I", limit={"type": "token"}, events=[{"event": "model", "retries": 2}]),
    ]
    sheet = from_json(tmp_path, samples, model_roles={"grader": "org/judge"})
    assert sheet.rows.select("finish_reason", "retries", "cost_usd", "judge_cost_usd").rows() == [
        ("max_tokens", None, 1, 5),
        ("token_limit", 2, None, None),
    ]
