"""Rankings, suites, curves, audits, errata, derived rounds and early stops, as readers see them."""

from tests.support.lab import passing
from tests.support.showcase import (
    LONG_ARMS,
    block,
    cite,
    cited_round,
    latest,
    mentions,
    round_words,
    words,
)


def test_a_ranking_says_who_leads_in_prose_and_shows_what_each_arm_spends(varied):
    page = words(varied, "findings/board.html")
    assert f"It is {LONG_ARMS[7]} and {LONG_ARMS[6]} cannot be told apart for first place" in page
    assert "97.5% [88.6%, 100.0%] rank 1 to 2 · 12.7 calls · latency p50 236 ms" in page
    assert "correct by depth" in page
    assert "14 results on other metrics" in round_words(varied, "board")


def test_a_list_of_findings_says_whose_score_it_shows(varied):
    beside = words(varied, "findings.html").partition("97.5% [88.6%, 100.0%]")[2]
    assert LONG_ARMS[7] in beside[:120]


def test_two_arms_show_what_the_gain_was_bought_with(varied):
    assert "old 3.98 calls 50.0% new 5.22 calls 82.5%" in words(varied, "findings/lookup.html")


def test_a_suite_shows_each_dataset_with_its_weight(varied):
    page = words(varied, "findings/suite.html")
    assert "Weighted average +10.7 points" in page
    assert "chat, weight 75.0% +14.3 points" in page
    assert "notes, weight 25.0% 0.0 points" in page


def test_each_dataset_of_a_suite_is_listed_with_its_errata(varied):
    chat, _, notes = words(varied, "datasets.html").partition(" chat ")[2].partition(" notes ")
    assert "Licence MIT Items 20" in chat and "Used by suite" in chat
    assert "chat-5 left out Two answers are right." in chat
    assert "Used by suite" in notes and "Errata" not in notes


def test_errata_and_other_analyses_stand_beside_the_number(varied):
    for address in ("index.html", "findings/suite.html", "experiments.html"):
        page = words(varied, address)
        assert "leave out 6 items. Without the errata it is +30.0 points" in page
        assert "Other analyses: as measured (+30.0 points, improved)." in page
    assert "Every analysis of the same answers" in round_words(varied, "suite")


def test_a_judged_finding_gives_its_audit_or_says_that_it_has_none(varied):
    audited, judged = (words(varied, f"findings/{slug}.html") for slug in ("audited", "judged"))
    assert "the judge has not been audited" in judged
    assert "has not been audited" not in audited + words(varied, "findings/lookup.html")
    assert "Corrected for the judge's errors +35.0 points" in audited
    assert "new 14 of 16, 88%" in audited
    assert "Corrected: +35.0 points" in words(varied, "index.html")


def test_a_reanalysis_keeps_its_look_and_reaches_the_cached_page_of_its_source(showcase):
    source = cited_round(showcase, "presets")
    showcase.repo.write("errata.csv", "item,reason\nask-42,It has no answer.\n")
    showcase.config["datasets"]["questions"]["errata"] = "errata.csv"
    showcase.save()
    showcase.repo.bench("reanalyse", "presets")
    cite(showcase, "again", "presets")
    showcase.repo.bench("site")
    assert "Holdout looks 1 look at questions/eval" in words(showcase, "findings/again.html")
    assert "+46.2 points" in words(showcase, f"rounds/{source}/index.html")

    block(showcase, "again")
    showcase.repo.bench("site")
    assert "Other analyses: reanalysed (not shown)." in words(showcase, "findings/presets.html")
    assert mentions(showcase, "+46.2 points") == []


def test_a_renamed_experiment_has_one_history_and_keeps_its_old_address(lab):
    lab.declare(publish=True).honest_run()
    del lab.config["experiments"]["trial"]
    lab.declare("better", publish=True, was="trial")
    lab.run(*(passing(n) for n in (30, 50, 30)), name="better")
    lab.repo.bench("site")
    page = words(lab, "experiments/better/index.html")
    assert "formerly trial" in page and "History" in page
    assert "All its rounds are under better" in words(lab, "experiments/trial/index.html")
    assert latest(lab, "better") in lab.repo.read("public/experiments/better/index.html")


def test_an_early_stop_is_told_wherever_its_number_stands(varied):
    for address in ("index.html", "findings/early.html", "experiments.html"):
        assert "Stopped early" in words(varied, address)
    page = round_words(varied, "early")
    assert "ended at check 1 of 5, since its main claim was settled" in page
