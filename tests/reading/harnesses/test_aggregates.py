import pytest

from benchledger.reading import read
from tests.support.tables import refusal, written

REPORTS = {
    "hyperfine --export-json": "command,mean,stddev,median,user,system,min,max\nls,1,0,1,0,0,1,1\n",
    "pytest --benchmark-json": "name,min,max,mean,stddev,median,iqr,outliers,ops,rounds\n",
    "--benchmark_out_format=json": "Running ./a\nname,iterations,real_time,cpu_time,time_unit,"
    "bytes_per_second,items_per_second\nA_mean,3,1,1,ns,,\n",
    "-rf json": '"Benchmark","Mode","Threads","Samples","Score","Unit"\n"a","avgt",1,5,2,"ns/op"\n',
    "--exporters fulljson": "| Method | Mean | Error |\n|--|--|--|\n| A | 1 ns | 0.1 ns |\n",
    "--out json": '{"metrics": {"http_req_duration": {"avg": 1, "p(95)": 2}, "vus": {"avg": 1}}}',
    "--prediction-folder": '{"dataset_revision": "a", "mteb_version": "2", "scores": {}}',
    "sample.json": '{"mean": {"point_estimate": 1}, "median": {"point_estimate": 1}}',
    "per_instance_stats.json": '[{"name": {"name": "f1"}, "sum_squared": 1, "mean": 1}]',
}


@pytest.mark.parametrize("remedy", REPORTS)
def test_a_timing_tools_summary_is_not_read_as_trials(tmp_path, remedy):
    assert remedy in refusal(tmp_path, REPORTS[remedy])


def test_a_summary_beside_the_samples_is_left_out(tmp_path):
    written(tmp_path, REPORTS["hyperfine --export-json"], "summary.csv")
    written(tmp_path, "item,time\nls,1\n", "times.csv")
    [sheet] = read(tmp_path)
    assert sheet.notes[0].endswith("summary.csv.")
