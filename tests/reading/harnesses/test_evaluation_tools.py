"""SWE-bench, Terminal-Bench, deepeval, HELM, trec_eval and Every Eval Ever."""

import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from tests.support.harness_files import FILES, file_bytes, sample, write_files
from tests.support.tables import own_trials, recorded_text, refusal


def sheets_of(folder, format):
    sheets = read(write_files(folder, FILES[format]))
    assert {sheet.format for sheet in sheets} == {format}
    return sheets


def rows(sheet, *columns):
    return own_trials(sheet).select("item", *columns).rows()


def test_swe_bench_counts_every_instance_of_the_run_and_no_other(tmp_path):
    [sheet] = sheets_of(tmp_path, "swe-bench")
    assert rows(sheet, "status", "resolved") == [
        ("a", "ok", 1),
        ("b", "ok", 0),
        ("c", "ok", 0),
        ("d", "error", 0),
        ("e", "skipped", None),
    ]
    assert sheet.facts.headlines[0].value == 0.2


def test_terminal_bench_reads_each_trial_once_with_its_runs_limits(tmp_path):
    [sheet] = sheets_of(tmp_path, "terminal-bench")
    assert rows(sheet, "status", "is_resolved") == [("a", "ok", 1), ("b", "error", 0)]
    assert (sheet.facts.system, sheet.facts.model) == ("coder", "lab/small")
    assert sheet.facts.conditions["limits"] == {"global_timeout_multiplier": "2"}


def test_deepeval_takes_direction_from_thresholds_and_a_broken_judge_is_no_failure(tmp_path):
    [sheet] = sheets_of(tmp_path, "deepeval")
    assert [row[1:] for row in rows(sheet, "status", "Toxicity", "success")] == [
        ("ok", 0.1, 1),
        ("ok", 0.9, 0),
        ("error", None, None),
    ]
    assert (sheet.metrics["Toxicity"].better, sheet.facts.judge) == ("lower", "judge-a")
    assert "Question" not in recorded_text(sheet)


def test_deepevals_numbered_cases_pair_by_their_input(tmp_path):
    [before] = sheets_of(tmp_path, "deepeval")
    file = tmp_path / "run.json"
    file.write_text(file.read_text().replace("test_case_", "test_case_7"))
    assert rows(read(file)[0]) == rows(before)


def test_helm_keeps_scenarios_apart_and_reads_the_unperturbed_test_split(tmp_path):
    art, law = sheets_of(tmp_path, "helm")
    assert rows(art, "exact_match", "num_prompt_tokens") == [("mmlu:subject=art/id0", 1, 9)]
    assert rows(law) == [("mmlu:subject=law/id0",)]
    assert [name for name, hint in art.metrics.items() if not hint.incidental] == ["exact_match"]
    assert len(art.notes) == 2


def test_trec_eval_leads_with_a_score_and_leaves_out_all(tmp_path):
    [sheet] = sheets_of(tmp_path, "trec_eval")
    assert list(sheet.metrics) == ["map", "num_ret"]
    assert rows(sheet, "map") == [("1", 0.5), ("2", 0.1)]


@pytest.mark.parametrize("given", ["", "x.json", "x_samples.jsonl"])
def test_every_eval_evers_lines_of_one_sample_are_one_trial(tmp_path, given):
    [sheet] = read(write_files(tmp_path, FILES["every-eval-ever"]) / given)
    assert rows(sheet, "acc", "wer") == [("sums/1", 1, 0.2), ("sums/2", 0, None)]
    assert [hint.better for hint in sheet.metrics.values()] == ["higher", "lower"]


@pytest.mark.parametrize(
    ("scores", "trials"),
    [
        ((0.5, 0.5), [("sums/1", "error", 0.5), ("sums/2", "error", None)]),
        (
            (1, 0),
            [
                *(("sums/1", "ok", 1), ("sums/1", "ok", 0)),
                *(("sums/1", "error", None), ("sums/2", "error", None)),
            ],
        ),
    ],
)
def test_every_eval_evers_fillers_are_no_scores_and_no_repeats(tmp_path, scores, trials):
    lines = [sample(1, "acc", score) for score in scores]
    lines += [sample(name, None, 0.5) | {"error": "crashed"} for name in (1, 2)]
    files = {"x_samples.jsonl": [line | {"metadata": {"epoch": "1"}} for line in lines]}
    [sheet] = read(write_files(tmp_path, files))
    assert rows(sheet, "status", "score") == trials


def test_every_eval_evers_samples_of_another_task_are_refused(tmp_path):
    write_files(tmp_path, FILES["every-eval-ever"] | {"x_samples.jsonl": [sample(1, "f1", 1)]})
    with pytest.raises(InputError, match="belong to none of its results"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"resolved": ["a"], "no_generation": []}, "not those that failed"),
        ({"resolved_ids": ["a"], "unresolved_ids": ["a"]}, "'a' as resolved, and also as not"),
        ({"a": {"resolved": True, "patch_successfully_applied": True}}, "MODEL.RUN_ID.json"),
        ("runid \tall\tbm25\nmap \tall\t0.3\n", "trec_eval -q"),
        ("map \t1\t0.3\nmap \t1\t0.4\n", "line 2: gives map of the query 1 a second time"),
        ("map \t1\t0.3\nmap \t2\n", "line 2: is not a measure, a query and a number"),
        (FILES["every-eval-ever"]["x.json"], "as results_samples.jsonl"),
        ([{"instance_id": "a", "train_trial_index": 0, "stats": 1}], "entry 1: stats:"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place_and_cause(tmp_path, content, message):
    assert message in refusal(tmp_path, file_bytes("results", content))


@pytest.mark.parametrize(("overall", "headlines"), [("0.5000", [0.5]), ("0.7500", [])])
def test_trec_evals_own_figure_is_kept_where_it_counts_more_queries(tmp_path, overall, headlines):
    [sheet] = read(write_files(tmp_path, {"a": f"map 1 1.0\nmap 2 0.5\nmap all {overall}\n"}) / "a")
    assert [each.value for each in sheet.facts.headlines] == headlines
