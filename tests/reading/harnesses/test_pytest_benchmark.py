import json

from tests.support.tables import recorded_text, refusal, sheet_from


def report(commit="unversioned", **stats):
    benchmarks = [
        {"name": "test_it", "fullname": f"{file}::test_it", "stats": {"iterations": 5, **stats}}
        for file in ("a.py", "b.py")
    ]
    about = {"machine_info": {"node": "some-laptop"}, "commit_info": {"id": commit, "dirty": True}}
    return json.dumps({**about, "benchmarks": benchmarks})


def test_rounds_are_samples_of_the_full_name(tmp_path):
    sheet = sheet_from(tmp_path, report(rounds=1, data=[0.5]))
    assert sheet.rows.select("item", "time").rows() == [
        ("a.py::test_it", 0.5),
        ("b.py::test_it", 0.5),
    ]
    assert sheet.notes == (
        "pytest-benchmark does not record failed tests: check that pytest passed.",
    )
    assert sheet.facts.commit is None
    assert "laptop" not in recorded_text(sheet)


def test_trimmed_data_and_uncommitted_code_are_noticed(tmp_path):
    sheet = sheet_from(tmp_path, report("abc123", rounds=9, data=[0.5]))
    assert (sheet.facts.planned_trials, sheet.facts.commit) == (18, "abc123-dirty")
    assert "a.py::test_it ran 9 rounds; the file has 1." in sheet.notes


def test_a_saved_run_without_data_is_told_how_to_keep_it(tmp_path):
    assert "--benchmark-save-data" in refusal(tmp_path, report(rounds=9))
