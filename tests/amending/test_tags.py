import pytest

from tests.support.projects import abandon


def tag(study, *arguments, status=0):
    return study.bench("amend", "tags", study.first, *arguments, "--reason", "Why.", status=status)


def added(study):
    return {t.name: (t.values, t.outcome) for t in study.workspace().ledger.added_tags(study.first)}


def result(study, name):
    return next(r for r in study.json("show", "tuning")["results"] if r["id"] == name)


def test_added_tags_give_slices_that_are_labelled_post_hoc(study):
    rows = (f"{n:03};{'edit' if n > 20 else 'read'}\n" for n in range(1, 40))
    study.write("tags.csv", "Item;kind\n" + "".join(rows))
    assert "kind (edit: 19, read: 20; 1 item untagged)" in tag(study, "tags.csv").stdout
    edits = result(study, "correct/new/old[kind=edit]")
    assert (edits["standing"], edits["n_items"]) == ("post-hoc", 19)
    assert edits["delta"] == pytest.approx(12 / 19)
    assert study.stored(study.first).seal_problems == []


def test_a_split_by_an_outcome_is_labelled_not_causal(study):
    assert "correct_new (none: 8, some: 32)" in tag(study, "--outcome", "correct/new").stdout
    caveats = result(study, "correct/new/old[correct_new=some]")["caveats"]
    assert any("Not causal" in caveat["message"] for caveat in caveats)


def test_an_outcome_that_always_happens_is_split_at_its_median(study):
    study.write("ms.csv", "item,ms\na,1\nb,9\nc,9\nd,9\n")
    study.bench("import", "speed", "a=ms.csv", "--model", "none", "--lower-is-better", "ms")
    study.first = study.rounds()[-1]
    tag(study, "--outcome", "ms/a")
    assert added(study)["ms_a"][0] == {"a": "low", "b": "high", "c": "high", "d": "high"}


def test_columns_can_be_chosen_and_marked_as_coming_from_an_outcome(study):
    study.write("tags.jsonl", '{"task": "007", "called": true, "note": "Private."}')
    tag(study, "tags.jsonl", "--item", "task", "--tag", "called", "--outcome", "correct/new")
    assert added(study) == {"called": ({"007": "true"}, "correct/new")}
    assert "cannot be replaced" in tag(study, "tags.jsonl", "--item", "task", status=2).stderr


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("item,kind\n001,a\n7,b\n", "line 3, column 'item': '7' is not an item"),
        ("item,kind\n001,a\n001,b\n", "line 3, column 'kind': is 'b', but an earlier row"),
        ("task,kind\n001,a\n", "--item COLUMN"),
        ("item,kind\n001,\n", "has nothing besides the items"),
        ("item,kind\n001,\x1b[32medit\n", "control character"),
        ("item,correct\n001,1\n", "already has 'correct'"),
        ("item,a=b\n001,x\n", "cannot be part of a result's id"),
        (f"item,kind\n001,{'x' * 81}\n", "a tag may have 80"),
        ("item,kind\n001,/home/me/notes.txt\n", "tags are published"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(study, table, cause):
    study.write("tags.csv", table)
    assert cause in tag(study, "tags.csv", status=2).stderr
    assert added(study) == {}


def test_tagging_needs_a_source_a_known_outcome_and_a_sealed_round(study):
    assert "nothing to tag by" in tag(study, status=2).stderr
    assert "Did you mean 'correct/new'" in tag(study, "--outcome", "correct/nw", status=2).stderr
    study.first = abandon(study, "tuning")
    assert "no seal" in tag(study, "--outcome", "correct/old", status=1).stderr
