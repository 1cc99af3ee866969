"""A small output of each tool, with the features that its reader must tell apart."""

import json
from pathlib import Path


def jmh(mode="avgt", unit="us/op", **keys):
    metric = {"score": 2, "scoreError": "NaN", "scoreUnit": unit, "rawData": [[1, 2], [3, 4]]}
    return {"benchmark": "a.B.c", "mode": mode, "threads": 1, "primaryMetric": metric} | keys


def launch(index, nanoseconds, stage="Result"):
    return {
        "IterationMode": "Workload",
        "IterationStage": stage,
        "LaunchIndex": index,
        "Operations": 10,
        "Nanoseconds": nanoseconds,
    }


def point(metric, value, **tags):
    return {"metric": metric, "type": "Point", "data": {"value": value, "tags": tags}}


def stat(name, mean, split="test"):
    return {"name": {"name": name, "split": split}, "count": 1, "mean": mean}


def sample(name, result, score):
    return {
        "model_id": "lab/small",
        "evaluation_name": "sums",
        "evaluation_result_id": result,
        "sample_id": name,
        "input": {"raw": f"What is {name}?", "reference": ["2"]},
        "evaluation": {"score": score, "is_correct": bool(score)},
    }


def case(number, score, **keys):
    verdict = {"name": "Toxicity", "threshold": 0.5, "score": score, "success": score <= 0.5}
    return {
        "name": f"test_case_{number}",
        "input": f"Question {number}",
        "success": score <= 0.5,
        "metricsData": [verdict | {"evaluationModel": "judge-a"} | keys],
    }


def evaluated(name, passed, **keys):
    def result(evaluator, value):
        return {evaluator: {"value": value, "source": {"name": evaluator, "arguments": None}}}

    return {
        "name": name,
        "inputs": f"Question {name[0]}",
        "metrics": {"cost": 0.5},
        "scores": result("Length", 0.2) | result("LLMJudge", 0.9),
        "assertions": result("Polite", True) | ({} if passed is None else result("Equals", passed)),
        "task_duration": 2,
    } | keys


PYTEST_REPORT = """<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="mine" errors="2" failures="2" skipped="2" tests="8">
<testcase classname="t" name="good" time="0.5">
  <properties><property name="words" value="7"/></properties>
</testcase>
<testcase classname="t" name="rerun"/><testcase classname="t" name="rerun"><failure/></testcase>
<testcase classname="t" name="both"><failure/></testcase>
<testcase classname="t" name="both"><error message="failed on teardown"/></testcase>
<testcase classname="t" name="broken"><error message="Question 1"/></testcase>
<testcase classname="t" name="known"><skipped type="pytest.xfail"/></testcase>
<testcase classname="t" name="later"><skipped message="no GPU"/></testcase>
</testsuite></testsuites>
"""
HISTOGRAM = {"scoreUnit": "ms/op", "rawDataHistogram": [[[[1, 3], [5, 1]]], [[[4, 1]]]]}


def vitest_report(**latency):
    tasks = [{"name": "a", "latency": latency}, {"name": "stored", "fromStore": True}]
    test = {"fullName": "sorts", "status": "passed", "benchmarks": [{"tasks": tasks}]}
    file = {"name": "/home/mine/x.bench.ts", "assertionResults": [test]}
    return {"numTotalTests": 1, "testResults": [file]}


FILES = {
    "jmh": {
        "jmh.json": [
            jmh(params={"n": "8"}, secondaryMetrics={"gc.alloc.rate.norm": {"score": 24}}),
            jmh("thrpt", "ops/ms", params={"n": "8"}),
            jmh("sample", primaryMetric=HISTOGRAM),
        ]
    },
    "benchmarkdotnet": {
        "report-full.json": {
            "HostEnvironmentInfo": {"Configuration": "RELEASE", "ProcessorName": "Chip 1"},
            "Benchmarks": [
                {
                    "FullName": "A.B(N: 1)",
                    "Statistics": {"OriginalValues": [2, 3]},
                    "Memory": {"BytesAllocatedPerOperation": 24},
                    "Measurements": [launch(1, 900, "Warmup"), launch(1, 20), launch(2, 30)],
                },
                {"FullName": "A.Broken", "Statistics": None, "Measurements": []},
            ],
        }
    },
    "pyperf": {
        "suite.json": {
            "version": "1.0",
            "metadata": {"name": "timeit", "unit": "second", "hostname": "mine", "cpu_count": 2},
            "benchmarks": [{"runs": [{"warmups": [[1, 9]]}, {"values": [1, 2]}, {"values": [3]}]}],
        }
    },
    "asv": {
        "machine.json": {"machine": "mine", "version": 1},
        "abc-py3.json": {
            "commit_hash": "abc",
            "params": {"machine": "mine", "cpu": "Chip 1"},
            "result_columns": ["result", "params", "version", "samples"],
            "results": {
                "s.time_a": [[2, None, float("nan")], [["1", "2", "3"]], "v", [[1, 3], None, None]],
                "s.peakmem_a": [[4096], [], "v"],
                "s.time_unsampled": [[5], [], "v"],
            },
        },
    },
    "criterion": {
        f"{folder}/{baseline}/{name}": content
        for folder in ("fib 20", "sum/iter/10")
        for baseline, time in (("main", 10), ("pr", 30), ("new", 30))
        for name, content in {
            "benchmark.json": {"group_id": "g", "full_id": folder},
            "sample.json": {"iters": [1, 2], "times": [time, 2 * time + 2]},
        }.items()
    },
    "k6": {
        "run.jsonl": [
            {"type": "Metric", "metric": "checks", "data": {"type": "rate"}},
            point("http_req_duration", 99, name="https://a.example/login", group="::setup"),
            point("http_req_duration", 10, method="GET", name="https://a.example/users/1?k=v"),
            point("http_req_waiting", 8, method="GET", name="https://a.example/users/1?k=v"),
            point("http_req_duration", 12, method="GET", name="https://a.example/users/2"),
            point("http_req_duration", 1, name="home", expected_response="false", status="500"),
            point("grpc_req_duration", 5, name="/shop/Get", status="0"),
            point("grpc_req_duration", 1, name="/shop/Get", status="14"),
            point("checks", 1),
            point("vus_max", 5),
        ]
    },
    "vitest": {"bench.json": vitest_report(samples=[1, 2])},
    "junit": {"junit.xml": PYTEST_REPORT},
    "pydantic-evals": {
        "report.json": {
            "cases": [
                evaluated("a [1/2]", True, source_case_name="a"),
                evaluated("a [2/2]", False, source_case_name="a"),
                evaluated("b", None, evaluator_failures=[{"source": {"name": "Equals"}}]),
            ],
            "failures": [{"name": "c", "inputs": "c", "error_message": "KeyError: 'Question'"}],
        }
    },
    "swe-bench": {
        "model.run.json": {
            "total_instances": 5,
            "submitted_ids": ["a", "b", "c", "d", "elsewhere"],
            "resolved_ids": ["a"],
            "unresolved_ids": ["b"],
            "empty_patch_ids": ["c"],
            "error_ids": ["d"],
            "incomplete_ids": ["e"],
        }
    },
    "terminal-bench": {
        "run/results.json": {
            "results": [
                {"task_id": "a", "is_resolved": True, "failure_mode": "agent_timeout"},
                {"task_id": "b", "is_resolved": None, "failure_mode": "parse_error"},
            ],
            "resolved_ids": ["a"],
            "accuracy": 0.5,
        },
        "run/run_metadata.json": {"agent_name": "coder", "model_name": "lab/small"},
        "run/tb.lock": {"run_config": {"global_timeout_multiplier": 2.0}},
        "run/a/a.1-of-1/results.json": {"task_id": "a", "is_resolved": True},
    },
    "deepeval": {
        "run.json": {"testCases": [case(0, 0.1), case(1, 0.9), case(2, 0.9, error="timed out")]}
    },
    "helm": {
        f"{subject}/{name}": content
        for subject in ("art", "law")
        for name, content in {
            "run_spec.json": {
                "name": f"mmlu:subject={subject},model=lab_small",
                "adapter_spec": {"model": "lab/small", "temperature": 0},
            },
            "per_instance_stats.json": [
                {"instance_id": "id0", "stats": [stat("num_prompt_tokens", 9)]},
                {"instance_id": "id0", "stats": [stat("exact_match", 1)]},
                {"instance_id": "id0", "perturbation": {"name": "typos"}, "stats": [stat("f1", 0)]},
                {"instance_id": "id1", "stats": [stat("exact_match", 0, "valid")]},
            ],
        }.items()
    },
    "trec_eval": {
        "run.txt": "num_ret \t1\t9\nmap \t1\t0.5\nmap \t2\t0.1\nrunid \tall\tbm25\nmap \tall\t0.3\n"
    },
    "every-eval-ever": {
        "x_samples.jsonl": [sample(1, "acc", 1), sample(1, "wer", 0.2), sample(2, "acc", 0)],
        "x.json": {
            "evaluation_id": "x",
            "model_info": {"id": "lab/small"},
            "evaluation_results": [
                {
                    "evaluation_name": "sums",
                    "evaluation_result_id": name,
                    "metric_config": {"lower_is_better": name == "wer"},
                }
                for name in ("acc", "wer")
            ],
        },
    },
}
"""By format: each file's content, by its path in a folder."""


def file_bytes(name, content):
    if isinstance(content, bytes):
        return content
    if not isinstance(content, str):
        is_lines = name.endswith(".jsonl") and isinstance(content, list)
        content = "\n".join(map(json.dumps, content if is_lines else [content]))
    return content.encode()


def write_files(folder: Path, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(file_bytes(name, content))
    return folder
