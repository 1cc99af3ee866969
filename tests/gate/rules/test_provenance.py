import shutil

from tests.support.lab import Lab
from tests.support.projects import cite, record


def run_uncommitted(study):
    study.write("system.sh", study.read("system.sh") + "# Faster.\n")
    cite(study, "tuned", record(study, "tuning"))


def test_running_first_and_committing_afterwards_is_fine(study):
    run_uncommitted(study)
    outcome, said = study.check("provenance", "tuned")
    assert (outcome, "git add system.sh" in said) == ("block", True)
    study.commit()
    study.write("system.sh", "# Later work.")
    study.commit()
    assert study.check("provenance", "tuned")[0] == "pass"


def test_code_that_changed_before_its_commit_blocks(study):
    run_uncommitted(study)
    study.write("system.sh", "# Later work.")
    study.commit()
    outcome, said = study.check("provenance", "tuned")
    assert (outcome, "Changed since: system.sh" in said) == ("block", True)


def test_squashing_loses_nothing_unless_it_loses_the_code(study):
    study.git("checkout", "--orphan", "squashed")
    study.commit("Squashed")
    assert study.check("provenance", "tuned")[0] == "pass"
    study.git("checkout", "--orphan", "rewritten")
    study.write("scorer.txt", "Another.")
    study.commit("Rewritten")
    outcome, said = study.check("provenance", "tuned")
    assert (outcome, study.stored(study.first).plan.commit[:10] in said) == ("warn", True)


def test_a_shallow_clone_that_cannot_tell_warns(study, tmp_path):
    study.write("system.sh", "# Later work.")
    study.commit()
    study.git("clone", "--depth=1", study.root.as_uri(), tmp_path / "clone")
    clone = Lab.at(tmp_path / "clone")
    assert clone.check("provenance", "tuned")[0] == "warn"
    clone.git("fetch", "--unshallow")
    assert clone.check("provenance", "tuned")[0] == "pass"


def test_no_git_blocks(study):
    shutil.rmtree(study.root / ".git")
    assert study.check("provenance", "tuned")[0] == "block"


def test_declaring_nothing_warns(study):
    study.edit("bench.yaml", "[system.sh]", "[]")
    # A file that the command named would count as its code.
    study.edit("bench.yaml", "command: sh system.sh", "command: sh $(echo sys)tem.sh")
    assert "It declares no code" in study.check("provenance", record(study, "tuning"))[1]
    study.edit("bench.yaml", "[scorer.txt]", "[]")
    assert study.check("provenance", record(study, "tuning"))[0] == "warn"


def test_an_import_warns(study):
    study.write("scores.csv", "item,correct\na,1\nb,0\n")
    study.bench("import", "loose", "a=scores.csv", "--model", "none")
    assert study.check("provenance", study.rounds()[-1])[0] == "warn"
