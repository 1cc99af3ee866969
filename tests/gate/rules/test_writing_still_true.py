"""`current`, `numbers`, `qualifier` and `decision`, each both ways, and what a change reaches."""

import pytest

from benchledger.core.hashing import hash_file
from tests.support.projects import FINDING, QUALIFIER

RULES = ("current", "numbers", "qualifier", "decision")
DELTA = "<!-- bench lookup/gain.delta -->+30.0 points<!-- /bench -->"
LOCK = "locks:\n  - {file: config.toml, key: search.pool, value: 20}"


@pytest.fixture
def written_up(desk):
    """Each finding has a decision and a file that rest on it."""
    desk.append("bench.yaml", "gate: {files: [lookup.md, other.md]}\n")
    for name in ("lookup", "other"):
        desk.decision(f"on-{name}", f"status: accepted\nfindings: [{name}]")
        desk.write(f"{name}.md", f"<!-- bench {name} table --><!-- /bench -->")
    desk.bench("sync")
    return desk


def repin(desk):
    items = desk.root / "lookup/items.jsonl"
    before = hash_file(items)
    items.write_text(items.read_text().replace("}", ', "hint": "reworded"}', 1))
    desk.edit("bench.yaml", before, hash_file(items))


def test_true_writing_passes(written_up):
    checks = written_up.json("publish-gate")["checks"]
    assert {check["rule"] for check in checks if check["outcome"] == "pass"} >= set(RULES)
    assert written_up.objections() == {}


def test_a_withdrawal_reaches_all_that_rests_on_it_and_nothing_else(written_up):
    written_up.bench(
        "withdraw", written_up.json("show", "lookup")["round"], "--reason", "The scorer leaked."
    )
    found = written_up.objections(*RULES)
    assert set(found) == {("lookup", "block"), ("on-lookup", "block"), ("lookup.md", "block")}
    assert all("The scorer leaked." in message for message in found.values())
    written_up.bench("sync")
    assert "(withdrawn)" in written_up.read("lookup.md")

    written_up.edit(FINDING, "status: current", "status: withdrawn")
    written_up.edit("ledger/decisions/on-lookup.md", "accepted", "superseded")
    written_up.bench("publish-gate")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda desk: desk.append("lookup/scorer.txt", "Stricter"), "(lookup/scorer.txt)"),
        (lambda desk: (desk.root / "lookup/scorer.txt").unlink(), "(lookup/scorer.txt)"),
        (lambda desk: desk.edit("bench.yaml", "lookup-judge", "kinder"), "is now kinder"),
        (repin, "the pin of lookup was"),
        (
            lambda desk: desk.edit(
                "bench.yaml", "    path: lookup", "    items: x\n    path: lookup"
            ),
            "chooses its items",
        ),
    ],
)
def test_a_change_of_instrument_or_items_supersedes_what_rests_on_it(written_up, change, cause):
    change(written_up)
    found = written_up.objections(*RULES)
    assert set(found) == {("lookup", "block"), ("on-lookup", "warn"), ("lookup.md", "block")}
    assert "superseded, pending rerun" in found["lookup", "block"]
    assert cause in found["lookup", "block"]


def test_an_equivalence_keeps_everything_standing_until_the_next_edit(written_up):
    written_up.append("lookup/scorer.txt", "# A comment")
    remedy = written_up.objections("current")["lookup", "block"]
    command = remedy.split("`bench amend ")[1].split("`")[0].split()
    written_up.bench("amend", *command)
    assert written_up.objections(*RULES) == {}
    written_up.append("lookup/scorer.txt", "Stricter")
    assert ("lookup", "block") in written_up.objections("current")


def test_undeclaring_an_edited_instrument_does_not_hide_the_edit(desk):
    desk.edit("bench.yaml", "    instrument: [lookup/scorer.txt]\n", "")
    assert desk.objections("current") == {}
    desk.append("lookup/scorer.txt", "Stricter")
    assert set(desk.objections("current")) == {("lookup", "block")}


def test_a_judge_declared_after_the_round_warns_that_the_rounds_own_is_unknown(desk):
    desk.edit("bench.yaml", "    judge: lookup-judge\n", "")
    desk.bench("run", "lookup")
    desk.bench("new", "finding", "unjudged", "--from", "lookup")
    assert ("unjudged", "warn") not in desk.objections("current")
    desk.edit(
        "bench.yaml", "    instrument: [lookup/", "    judge: kinder\n    instrument: [lookup/"
    )
    assert "whether it was kinder is unknown" in desk.objections("current")["unjudged", "warn"]


def test_changed_code_only_warns(written_up):
    written_up.append("lookup/system.sh", "# Faster\n")
    found = written_up.objections(*RULES)
    assert set(found) == {("lookup", "warn")}
    assert "lookup/system.sh" in found["lookup", "warn"]
    written_up.bench("publish-gate")


def test_current_cannot_be_waived(desk):
    desk.append("lookup/scorer.txt", "Stricter")
    desk.edit(FINDING, "evidence:", "waive: {current: It is fine.}\nevidence:")
    assert ("lookup", "block") in desk.objections("current")


def test_a_successor_unbinds_the_old_numbers_and_asks_for_a_review(written_up):
    written_up.bench("new", "finding", "newer", "--from", "lookup")
    written_up.edit("ledger/findings/newer.md", "evidence:", "supersedes: [lookup]\nevidence:")
    found = written_up.objections(*RULES)
    assert set(found) == {("on-lookup", "warn"), ("lookup.md", "block")}
    assert "superseded by newer" in found["lookup.md", "block"]

    written_up.edit("lookup.md", "bench lookup", "bench newer")
    written_up.edit("ledger/decisions/on-lookup.md", "[lookup]", "[lookup, newer]")
    assert written_up.objections(*RULES) == {}


def test_a_stale_number_blocks_with_both_values_until_it_is_synced(desk):
    desk.write("README.md", f"{QUALIFIER}\n{DELTA.replace('30.0', '31.0')}")
    message = desk.objections("numbers")["README.md", "block"]
    assert "README.md:2" in message
    assert "'+31.0 points' where the ledger gives '+30.0 points'" in message
    desk.bench("sync")
    assert desk.objections() == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DELTA.replace("lookup", "lookpu"), "Did you mean 'lookup'"),
        (DELTA.removesuffix("<!-- /bench -->"), "has no `<!-- /bench -->`"),
    ],
)
def test_an_unresolvable_number_blocks(desk, text, cause):
    desk.write("README.md", text)
    assert cause in desk.objections("numbers")["README.md", "block"]


def test_a_bad_look_up_blocks_even_under_a_waiver(desk):
    desk.edit(FINDING, "evidence:", "waive: {numbers: It is fine.}\nevidence:")
    desk.append(FINDING, "{{ gian }}\n")
    assert "Did you mean 'gain'" in desk.objections("numbers")["lookup", "block"]


def test_a_decision_looks_up_only_the_published_findings_that_it_rests_on(desk):
    desk.decision("d", "status: accepted\nfindings: [other]", "{{ lookup/gain }}")
    assert "does not rest on lookup" in desk.objections("numbers")["d", "block"]
    desk.edit("ledger/decisions/d.md", "[other]", "[lookup]")
    assert desk.objections() == {}
    desk.edit(FINDING, "status: current", "status: draft")
    assert "is a draft" in desk.objections("numbers")["d", "block"]


def test_typed_results_warn_with_file_and_line(desk):
    desk.write("README.md", "Needs Python 3.11.\n\nIt reaches 98.9%.\n")
    desk.append(FINDING, "It was correct on 32/40, with a 95% interval.\n")
    last_line = len(desk.read(FINDING).splitlines())
    found = desk.objections()
    assert set(found) == {("README.md", "warn"), ("lookup", "warn")}
    assert found["README.md", "warn"].startswith("README.md:3: ")
    assert found["lookup", "warn"].startswith(f"{FINDING}:{last_line}: ")
    assert "95%" not in found["lookup", "warn"]
    desk.bench("publish-gate")


@pytest.mark.parametrize("beside", ["", f"<!-- {QUALIFIER} -->", "Retrieval only."])
def test_a_number_without_its_qualifier_blocks(desk, beside):
    desk.write("README.md", f"Up {DELTA}. {beside}")
    assert QUALIFIER in desk.objections("qualifier")["README.md", "block"]


def test_the_qualifier_may_be_wrapped_and_emphasised(desk):
    desk.write("README.md", f"Up {DELTA}.\n\n> *Retrieval only*; not\n> [answer](a.md) accuracy")
    assert desk.objections() == {}


def test_a_bound_qualifier_in_older_words_is_stale_but_not_missing(desk):
    desk.write("README.md", f"{DELTA} <!-- bench lookup/gain.qualifier -->Old.<!-- /bench -->")
    assert desk.objections("qualifier") == {}
    assert ("README.md", "block") in desk.objections("numbers")


def test_a_locked_setting_blocks_when_it_changes_until_a_decision_supersedes_it(desk):
    desk.write("config.toml", "[search]\npool = 20\nunlocked = 1")
    desk.decision("pool", f"status: accepted\nfindings: [lookup]\n{LOCK}")
    desk.edit("config.toml", "unlocked = 1", "unlocked = 2")
    assert desk.objections() == {}

    desk.edit("config.toml", "20", "50")
    message = desk.objections("decision")["pool", "block"]
    assert "pool.md:7: It locks search.pool in config.toml at 20, which is now 50" in message

    desk.decision("bigger", "status: proposed\nfindings: [lookup]\nsupersedes: [pool]")
    desk.bench("publish-gate", status=1)
    desk.edit("ledger/decisions/bigger.md", "proposed", "accepted")
    assert desk.objections() == {}


def test_a_lock_that_cannot_be_checked_never_passes(desk):
    desk.decision("pool", f"status: accepted\n{LOCK}")
    assert "cannot be checked" in desk.objections("decision")["pool", "block"]


def test_an_unreadable_finding_blocks_and_the_others_are_still_judged(written_up):
    written_up.edit(FINDING, "status:", "state:")
    report = written_up.json("publish-gate", status=1)
    outcomes = {check["outcome"] for check in report["checks"] if check["subject"] == "other"}
    assert "pass" in outcomes
    assert "block" not in outcomes
    assert "cannot be read" in written_up.objections("decision")["on-lookup", "block"]
