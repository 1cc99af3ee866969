import shutil

import pytest

from benchledger.history.looks import all_looks
from benchledger.history.privacy import PrivateItems
from tests.support.projects import abandon, add_experiment, record, write_questions
from tests.support.records import edit_quietly, seal_again


def looks(study):
    return [(each.name, each.count, each.budget) for each in all_looks(study.workspace())]


def refusal(study, experiment):
    before = study.rounds()
    message = study.bench("run", experiment, status=1).stderr
    assert study.rounds() == before
    return message


def repin(study):
    config = study.read("bench.yaml").splitlines()
    study.write("bench.yaml", "\n".join(line for line in config if "sha256" not in line) + "\n")
    study.bench("pin")


def test_tuning_spends_no_look(study):
    assert looks(study) == [("questions/eval", 0, 1)]


def test_a_look_past_the_budget_needs_a_reason_which_is_recorded(study):
    first = record(study, "confirm")
    message = refusal(study, "confirm")
    assert "look 2 at the holdout questions/eval, which allows 1" in message
    assert first in message
    second = record(study, "confirm", "--reason", "The judge was down.")
    assert study.stored(second).plan.look_reason == "The judge was down."
    assert looks(study) == [("questions/eval", 2, 1)]


def test_a_reason_that_quotes_a_holdout_item_is_refused(study):
    question = "Which river flows through Vienna?"
    write_questions(study, wording=question)
    repin(study)
    before = study.rounds()
    refused = study.json("run", "confirm", "--reason", f"It failed on: {question}", status=2)
    assert "reason-quotes-private-item" in str(refused) and study.rounds() == before


def test_a_holdouts_ids_are_known_to_be_private_after_an_interrupted_round(study):
    abandon(study, "confirm")
    assert PrivateItems(study.workspace()).known_of("questions") == 40


def test_looks_are_counted_without_a_budget(study):
    study.edit("bench.yaml", ", looks: 1", "")
    record(study, "confirm")
    record(study, "confirm")
    assert looks(study) == [("questions/eval", 2, None)]


@pytest.mark.parametrize(
    "edits",
    [
        {"looks: 1": "looks: 9"},
        {", holdout: true, looks: 1": ""},
        {"  eval:": "  fresh:", "split: eval": "split: fresh"},
        {"  questions:": "  exam:", "dataset: questions": "dataset: exam"},
        {"    split: eval\n": ""},
    ],
    ids=["more looks", "no holdout", "split renamed", "dataset renamed", "whole dataset"],
)
def test_no_edit_of_the_declaration_gives_a_look_back(study, edits):
    record(study, "confirm")
    for old, new in {**edits, "  confirm:": "  renamed:"}.items():
        study.edit("bench.yaml", old, new)
    assert "look 2" in refusal(study, "renamed")


def test_reworded_items_are_known_by_their_ids(study):
    record(study, "confirm")
    write_questions(study, wording="Reworded")
    repin(study)
    assert "look 2" in refusal(study, "confirm")


def test_items_copied_to_another_dataset_are_known_by_their_content(study):
    record(study, "confirm")
    study.write("copy.jsonl", study.read("questions.jsonl").splitlines()[-1])
    study.edit("bench.yaml", "questions", "copy")
    study.edit("bench.yaml", ", holdout: true, looks: 1", "")
    repin(study)
    assert "look 2 at the holdout questions/eval" in refusal(study, "confirm")


def test_fresh_items_have_a_fresh_budget(study):
    record(study, "confirm")
    write_questions(study, first_id=101)
    repin(study)
    record(study, "confirm")
    assert looks(study) == [("questions/eval", 1, 1)] * 2


def test_the_same_ids_in_an_unrelated_dataset_are_other_items(study):
    record(study, "confirm")
    study.write("other.jsonl", study.read("questions.jsonl").replace("Question", "Riddle"))
    study.edit("bench.yaml", "questions", "other")
    repin(study)
    record(study, "confirm")
    assert looks(study) == [("questions/eval", 1, 1), ("other/eval", 1, 1)]


def test_a_round_on_the_whole_dataset_spends_a_holdout_that_never_ran(study):
    add_experiment(study, "everything")
    record(study, "everything")
    assert "look 2" in refusal(study, "confirm")


def test_an_abandoned_round_is_a_look(study):
    assert abandon(study, "confirm") in refusal(study, "confirm")


def test_a_withdrawn_round_is_a_look(study):
    study.bench("withdraw", record(study, "confirm"), "--reason", "Unlucky.")
    assert "look 2" in refusal(study, "confirm")


def test_a_removed_round_is_one_look_before_and_after_it_is_deleted(study):
    stored = study.stored(record(study, "confirm"))
    study.bench("amend", "remove", stored.id, "--reason", "Unlucky.")
    assert looks(study) == [("questions/eval", 1, 1)]
    shutil.rmtree(stored.folder)
    study.edit("bench.yaml", "    split: eval\n", "")
    study.edit("bench.yaml", ", holdout: true, looks: 1", "")
    assert stored.id in refusal(study, "confirm")
    record(study, "tuning")
    assert looks(study) == [("questions/eval", 1, 1)]


def test_a_removal_remembers_the_plan_as_it_was_committed(study):
    stored = study.stored(record(study, "confirm"))
    study.commit()
    edit_quietly(stored.folder / "plan.json", '"looks": 1', '"looks": 9')
    seal_again(stored)
    study.edit("bench.yaml", "looks: 1", "looks: 9")
    study.commit()
    study.bench("amend", "remove", stored.id, "--reason", "Edited.")
    shutil.rmtree(stored.folder)
    assert looks(study) == [("questions/eval", 1, 1)]


def test_a_count_from_edited_items_is_not_kept_once_they_are_restored(study):
    record(study, "confirm")
    add_experiment(study, "everything")
    items = study.stored(record(study, "everything", "--reason", "All of it.")).folder / "items.csv"
    original = items.read_text()
    items.write_text("".join(original.splitlines(keepends=True)[:41]))
    assert looks(study) == [("questions/eval", 1, 1)]
    items.write_text(original)
    assert looks(study) == [("questions/eval", 2, 1)]
