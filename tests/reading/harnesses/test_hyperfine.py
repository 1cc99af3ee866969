import json

from benchledger.reading import read
from tests.support.tables import own_trials, recorded_text, refusal, written


def command(text, times=(0.5, 0.0), **more):
    return {"command": text, "mean": 0.25, "user": 0, "system": 0, "times": times, **more}


def exported(folder, *commands, alone=False):
    return read(written(folder, json.dumps({"results": commands})), own_arms=alone)


def test_commands_are_items_unless_the_file_is_given_alone(tmp_path):
    commands = command("grep x"), command("rg x", [0.1])
    [sheet] = exported(tmp_path, *commands)
    assert sheet.rows.select("item", "time").rows() == [
        ("grep x", 0.5),
        ("grep x", 0),
        ("rg x", 0.1),
    ]
    arms = [(s.arm, set(s.rows["item"])) for s in exported(tmp_path, *commands, alone=True)]
    assert arms == [("grep-x", {"workload"}), ("rg-x", {"workload"})]


def test_a_scan_of_two_commands_pairs_them_on_its_parameters(tmp_path):
    scan = [
        command(f"{tool} -{n}", [1], parameters={"n": n}) for n in "19" for tool in ("xz", "gz")
    ]
    arms = {s.arm: s.rows["item"].to_list() for s in exported(tmp_path, *scan, alone=True)}
    assert arms == {"xz": ["n=1", "n=9"], "gz": ["n=1", "n=9"]}


def test_a_failed_run_is_not_a_fast_one(tmp_path):
    [sheet] = exported(tmp_path, command("make", [0.7, 0.03, 0.02], exit_codes=[0, 3, None]))
    rows = own_trials(sheet).select("reason", "time").rows()
    assert rows == [(None, 0.7), ("exit status 3", None), ("killed", None)]
    assert sheet.facts.headlines[0].how.endswith("including 2 that failed")


def test_commands_lose_their_paths_and_stay_distinct(tmp_path):
    [sheet] = exported(tmp_path, command("/home/someone/old/run"), command("/home/someone/new/run"))
    assert sheet.rows["item"].n_unique() == 2
    assert "someone" not in recorded_text(sheet)


def test_an_export_without_times_is_told_how_to_get_them(tmp_path):
    assert "--export-json" in refusal(tmp_path, json.dumps({"results": [command("make", None)]}))
