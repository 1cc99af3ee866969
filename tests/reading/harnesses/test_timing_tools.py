"""JMH, BenchmarkDotNet, pyperf, asv, criterion, k6 and vitest."""

import copy

import pytest

from benchledger.core.errors import InputError
from benchledger.reading import read
from tests.support.cli import bench, bench_json
from tests.support.harness_files import FILES, jmh, vitest_report, write_files
from tests.support.tables import own_trials, recorded_text


def runs(folder, format, *columns, **options):
    sheets = read(write_files(folder, FILES[format]), **options)
    assert {sheet.format for sheet in sheets} == {format}
    assert "mine" not in "".join(map(recorded_text, sheets))
    return [own_trials(sheet).select("item", *columns).rows() for sheet in sheets]


def test_jmh_forks_are_runs_and_every_mode_has_its_unit(tmp_path):
    first, second = runs(tmp_path, "jmh", "time", "throughput", "gc.alloc.rate.norm")
    assert first == [
        ("a.B.c(n=8) avgt", 1000, None, 24),
        ("a.B.c(n=8) avgt", 2000, None, 24),
        ("a.B.c(n=8) thrpt", None, 1000, None),
        ("a.B.c(n=8) thrpt", None, 2000, None),
        ("a.B.c", 2e6, None, None),
    ]
    assert second[-1] == ("a.B.c", 4e6, None, None)


def test_a_file_of_times_and_rates_improves_when_both_do(tmp_path):
    def file(time, rate):
        forks = [[100 + step + fork / 9 for step in range(8)] for fork in range(3)]
        return [
            jmh(
                mode,
                primaryMetric={"scoreUnit": unit, "rawData": [[v * by for v in f] for f in forks]},
            )
            for mode, unit, by in (("avgt", *time), ("thrpt", *rate))
        ]

    old, new = file(("us/op", 1), ("ops/s", 1)), file(("ns/op", 500), ("ops/ms", 0.002))
    write_files(tmp_path, {"old.json": old, "new.json": new})
    report = bench_json(tmp_path, "compare", "old.json", "new.json", "--require", "improved")
    changes = [each for each in report["results"] if each["kind"] == "difference"]
    assert [each["arm_value"] / each["baseline_value"] for each in changes] == pytest.approx(
        [0.5, 2]
    )


@pytest.mark.parametrize(
    ("format", "before", "after"),
    [
        ("jmh", '"threads": 1', '"threads": 8'),
        ("jmh", '"threads": 1', '"threads": 1, "warmupIterations": 0'),
        ("benchmarkdotnet", '"FullName"', '"DisplayInfo": "A: Job(WarmupCount=0)", "FullName"'),
        ("benchmarkdotnet", "RELEASE", "DEBUG"),
        ("pyperf", '"cpu_count": 2', '"cpu_count": 64'),
        ("asv", "Chip 1", "Chip 2"),
        ("k6", '"value": 5', '"value": 50'),
    ],
)
def test_other_conditions_make_the_comparison_unfair(tmp_path, format, before, after):
    write_files(tmp_path / "old", FILES[format])
    for file in write_files(tmp_path / "new", FILES[format]).iterdir():
        file.write_text(file.read_text().replace(before, after))
    assert "one-variable" in bench(tmp_path, "compare", "old", "new", "--all").stdout


def test_benchmarkdotnet_launches_are_runs_and_a_broken_benchmark_is_an_error(tmp_path):
    assert runs(tmp_path, "benchmarkdotnet", "status", "time", "bytes_per_op") == [
        [("A.B(N: 1)", "ok", time, 24), ("A.Broken", "error", None, None)] for time in (2, 3)
    ]


def test_pyperf_workers_are_runs_and_calibration_is_none(tmp_path):
    assert runs(tmp_path, "pyperf", "time") == [[("timeit", 1), ("timeit", 2)], [("timeit", 3)]]


def test_pyperf_before_1_0_calls_its_values_samples(tmp_path):
    suite = {"version": 4, "benchmarks": [{"runs": [{"samples": [1, 2]}, {"samples": [3]}]}]}
    sheets = read(write_files(tmp_path, {"suite.json": suite}))
    assert [sheet.rows["time"].to_list() for sheet in sheets] == [[1, 2], [3]]


def test_asv_tells_failed_from_skipped_and_memory_from_time(tmp_path):
    [rows] = runs(tmp_path, "asv", "status", "time", "memory")
    assert rows == [
        ("s.time_a(1)", "ok", 1, None),
        ("s.time_a(1)", "ok", 3, None),
        ("s.time_a(2)", "error", None, None),
        ("s.time_a(3)", "skipped", None, None),
        ("s.peakmem_a", "ok", None, 4096),
    ]
    assert "s.time_unsampled" in read(tmp_path)[0].notes[0]


def test_asv_without_samples_says_how_to_record_them(tmp_path):
    files = copy.deepcopy(FILES["asv"])
    del files["abc-py3.json"]["results"]["s.time_a"]
    with pytest.raises(InputError, match=r"(?s)only aggregates.*--record-samples"):
        read(write_files(tmp_path, files))


def test_criterions_baselines_are_arms_without_the_copy_in_new(tmp_path):
    main, pr = runs(tmp_path, "criterion", "time", own_arms=True)
    assert main == [("fib 20", 10), ("fib 20", 11), ("sum/iter/10", 10), ("sum/iter/10", 11)]
    assert [sheet.arm for sheet in read(tmp_path, own_arms=True)] == ["main", "pr"]
    assert runs(tmp_path, "criterion", "time") == [pr]


def test_criterion_before_0_3_4_writes_a_pair_of_lists(tmp_path):
    files = {"fib/new/sample.json": [[1, 2], [10, 22]], "fib/new/estimates.json": {}}
    [sheet] = read(write_files(tmp_path, files))
    assert sheet.rows.select("item", "time").rows() == [("fib", 10), ("fib", 11)]


def test_several_criterion_trees_are_runs(tmp_path):
    for run in ("1", "2"):
        write_files(tmp_path / run / "criterion", FILES["criterion"])
    assert [sheet.rows.height for sheet in read(tmp_path)] == [4, 4]


def test_k6_requests_pair_across_hosts_and_a_failed_one_has_no_time(tmp_path):
    [rows] = runs(tmp_path, "k6", "status", "http_req_duration", "http_req_waiting", "checks")
    assert rows == [
        ("GET users/:id", "ok", 10, 8, None),
        ("GET users/:id", "ok", 12, None, None),
        ("home", "error", None, None, None),
        ("shop/Get", "ok", None, None, None),
        ("shop/Get", "error", None, None, None),
        ("checks", "ok", None, None, 1),
    ]


def test_vitest_5_is_read_as_benchmarks_and_never_as_passed_tests(tmp_path):
    item = "x.bench.ts > sorts > a"
    assert runs(tmp_path, "vitest", "time") == [[(item, 1), (item, 2)]]
    with pytest.raises(InputError, match=r"benchmark\.retainSamples"):
        read(write_files(tmp_path, {"bench.json": vitest_report(mean=3)}))


def test_vitest_before_5_is_read_where_it_kept_samples(tmp_path):
    group = {"fullName": "x.bench.ts > sorts", "benchmarks": [{"name": "a", "samples": [1, 2]}]}
    [sheet] = read(write_files(tmp_path, {"bench.json": {"files": [{"groups": [group]}]}}))
    item = "x.bench.ts > sorts > a"
    assert sheet.rows.select("item", "time").rows() == [(item, 1), (item, 2)]
    assert sheet.metrics["time"].unit == "ms"


def test_benchmarkdotnets_exports_of_one_run_are_read_once_from_the_fullest(tmp_path):
    full = FILES["benchmarkdotnet"]["report-full.json"]
    brief = copy.deepcopy(full)
    del brief["Benchmarks"][0]["Measurements"]
    files = {"A-report-brief.json": brief, "A-report-full.json": full}
    sheets = read(write_files(tmp_path, files | {"A-report-full-compressed.json": full}))
    assert [sheet.rows["time"][0] for sheet in sheets] == [2, 3]
    brief["Benchmarks"][0]["Statistics"]["OriginalValues"] = [7]
    [earlier] = read(write_files(tmp_path, files) / "A-report-brief.json")
    assert earlier.rows["time"][0] == 7


def test_what_a_tool_printed_is_refused_with_what_to_export(tmp_path):
    (tmp_path / "out.txt").write_text("fib 20  time: [26.0 us 26.2 us 26.5 us]\nFound outliers\n")
    assert "target/criterion" in bench(tmp_path, "compare", "out.txt", status=2).stderr


def test_jmhs_format_is_read_as_kotlinx_benchmark_spells_it(tmp_path):
    [first, _] = read(write_files(tmp_path, {"main.json": [jmh("thrpt", "ops/sec")]}))
    assert first.rows["throughput"].to_list() == [1, 2]
