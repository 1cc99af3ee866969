import json

import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from tests.support.tables import own_trials, recorded_text, written

MAY, JUNE = "2026-05-01T10-00-00.1", "2026-06-01T10-00-00.1"


def results(folder, stamp=MAY, **more):
    document = {"results": {}, "configs": {}, "versions": {}, "n-shot": {}, **more}
    return written(folder, json.dumps(document), f"results_{stamp}.json")


def samples(folder, task, *lines, stamp=MAY):
    text = "\n".join(json.dumps({"resps": [], "filtered_resps": [], **each}) for each in lines)
    return written(folder, text, f"samples_{task}_{stamp}.jsonl")


def line(doc_id, filter="none", **scores):
    place = {"doc_id": doc_id, "doc_hash": f"h{doc_id}", "doc": {"question": "secret"}}
    return {**place, "filter": filter, "metrics": list(scores), **scores}


def test_a_document_is_one_trial_with_a_metric_for_each_filter(tmp_path):
    samples(tmp_path, "sums", line(0, "strict", em=0), line(0, "loose", em=1))
    [sheet] = read(results(tmp_path, higher_is_better={"sums": {"em": False}}))
    rows = own_trials(sheet).select("item", "item_hash", "em.strict", "em.loose").rows()
    assert rows == [("sums/0", "doc:h0", 0, 1)]
    assert sheet.metrics["em.loose"].better == "lower"


def test_runs_in_one_folder_are_matched_by_stamp_and_tasks_by_whole_name(tmp_path):
    for stamp, model, score in ((MAY, "small", 0), (JUNE, "large", 1)):
        results(tmp_path, stamp, model_name=model)
        samples(tmp_path, "sums", line(0, acc=score), stamp=stamp)
        samples(tmp_path, "sums_mc", line(0, acc=0.5), stamp=stamp)
    assert {s.arm: s.rows.select("item", "acc").rows() for s in read(tmp_path, own_arms=True)} == {
        "small": [("sums/0", 0), ("sums_mc/0", 0.5)],
        "large": [("sums/0", 1), ("sums_mc/0", 0.5)],
    }


def test_what_is_not_a_mean_is_never_averaged(tmp_path):
    samples(tmp_path, "sums", line(0, acc=1, bits_per_byte=[-3.5, 9], spread=2))
    config = {"sums": {"metric_list": [{"metric": "spread", "aggregation": "median"}]}}
    [sheet] = read(results(tmp_path, configs=config))
    assert list(sheet.metrics) == ["acc"]
    assert sheet.notes == ("Left out bits_per_byte, spread of sums: not a mean over documents.",)
    with pytest.raises(InputError, match="no metric that is a mean"):
        read(samples(tmp_path, "prose", line(0, bits_per_byte=[-3.5, 9])))


def test_samples_that_were_cut_down_are_noticed(tmp_path):
    reported = {"sums": {"alias": "sums", "acc,none": 0.75, "acc_stderr,none": "N/A"}}
    results(tmp_path, results=reported, **{"n-samples": {"sums": {"effective": 4}}})
    [sheet] = read(samples(tmp_path, "sums", line(0, acc=1)))
    assert sheet.facts.planned_trials == 4
    assert sheet.facts.headlines[0].how == "also counts 3 trials missing from these files"


def test_facts_hold_no_path_key_or_question(tmp_path):
    samples(tmp_path, "sums", line(0, acc=1))
    said = {"model_name": "/home/someone/small", "config": {"model_args": "api_key=secret"}}
    [sheet] = read(results(tmp_path, lm_eval_version="0.4.9.1", date=1777629600, **said))
    assert (sheet.facts.model, sheet.facts.version) == ("small", "0.4.9.1")
    assert sheet.facts.started.isoformat() == "2026-05-01T10:00:00+00:00"
    assert "secret" not in recorded_text(sheet)


def test_two_runs_in_one_samples_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: repeats document 0"):
        read(samples(tmp_path, "sums", line(0, acc=1), line(0, acc=0)))


def test_results_without_samples_are_told_how_to_log_them(tmp_path):
    with pytest.raises(InputError, match="--log_samples"):
        read(results(tmp_path))
