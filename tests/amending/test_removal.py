import shutil
import subprocess

from benchledger.ledger.safekeeping import tamperings
from benchledger.plans.plan import FORMAT
from tests.support.projects import abandon, record
from tests.support.records import edit_quietly, raise_a_score


def remove(study, *arguments, status=0):
    return study.bench("amend", "remove", *arguments, "--reason", "A trial run.", status=status)


def removal(study):
    (amendment,) = study.workspace().ledger.amendments.values()
    return amendment


def test_the_printed_command_deletes_committed_and_uncommitted_rounds(study):
    uncommitted, kept = record(study, "tuning"), record(study, "confirm")
    said = remove(study, study.first, uncommitted).stdout
    assert len(study.rounds()) == 3
    assert "finding tuned" in said
    subprocess.run(said[said.index("git rm") :], shell=True, cwd=study.root, check=True)
    study.commit()
    assert study.rounds() == [kept]
    assert tamperings(study.workspace()) == []


def test_a_round_that_was_deleted_long_ago_is_read_from_history(study):
    item_set = study.stored(study.first).plan.item_set
    shutil.rmtree(study.root / "ledger/rounds")
    study.commit()
    assert "git rm" not in remove(study, study.first[-8:]).stdout
    (look,) = removal(study).looks
    assert (look.round, look.dataset.split, look.item_set) == (study.first, "tune", item_set)
    assert len(removal(study).item_sets[item_set].ids) == 40


def test_a_round_that_was_never_readable_can_still_be_removed(study):
    study.write("ledger/rounds/tuning/20200101T000000Z-deadbeef/plan.json", "{")
    assert "cannot count as a look" in remove(study, "deadbeef").stdout
    assert removal(study).looks == ()


def test_all_clears_the_ledger_under_one_amendment_that_names_no_item(study):
    rounds = [study.first, record(study, "confirm"), abandon(study, "tuning")]
    shutil.rmtree(study.stored(study.first).folder)
    remove(study, "--all")
    assert list(removal(study).rounds) == rounds
    assert '"041"' not in removal(study).model_dump_json()
    assert "no round left" in remove(study, "--all", status=2).stderr


def test_a_removal_needs_rounds_that_are_known_and_not_removed_yet(study):
    assert "either rounds or" in remove(study, status=2).stderr
    assert "either rounds or" in remove(study, study.first, "--all", status=2).stderr
    assert "no round 'nonsense'" in remove(study, "nonsense", status=2).stderr
    remove(study, study.first)
    assert "already removed" in remove(study, study.first, status=2).stderr


def test_damaged_rounds_stop_no_removal(study):
    other = study.stored(record(study, "confirm"))
    raise_a_score(other)
    plan = study.stored(study.first).folder / "plan.json"
    edit_quietly(plan, f'"format": {FORMAT}', '"format": 9')
    remove(study, study.first)
    assert [look.round for look in removal(study).looks] == [study.first]
