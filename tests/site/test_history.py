"""An experiment's history shows what was measured, when it was measured."""

import re

from tests.support.lab import SHARE, passing
from tests.support.shop import Shop
from tests.support.showcase import words


def readings(lab, experiment):
    source = lab.read(f"public/experiments/{experiment}/index.html")
    return re.findall(r"<title>.*? UTC(?:, commit \w+)?: ([\d.]+)%", source)


def test_a_step_is_marked_and_told_on_the_finding_and_a_reanalysis_is_no_recovery(lab):
    alone = {"arms": {"only": {}}, "order": ["only"], "baseline": None, "claims": None}
    lab.declare(**alone)
    rounds = [lab.run(passing((40 if night < 20 else 31) + night % 3 - 1)) for night in range(30)]
    lab.finding({"it": (rounds[4], "correct/only")}, "before", "exploratory")
    lab.finding({"it": (rounds[25], "correct/only")}, "after", "exploratory")
    lab.declare(**alone, contract=[{"metric": "correct", "min": 0.1}])
    lab.bench("reanalyse", rounds[2])
    lab.bench("site")
    page = words(lab, "experiments/trial/index.html")
    assert "worse correct: only moved by -14.8 points, 66.6% → 51.8%" in page
    assert f"Between {rounds[19]} and {rounds[20]}" in page
    assert re.search(r"step of -14.8 points, \w{7}\.\.\w{7}", page)
    drawn = readings(lab, "trial")
    assert (len(drawn), drawn[2], drawn[-1]) == (30, "68.3", "53.3")
    told = "After this was measured, correct: only moved by -14.8 points"
    assert told in words(lab, "findings/before.html")
    assert "moved" not in words(lab, "findings/after.html").partition("The evidence in full")[0]


def test_a_column_that_names_another_judge_breaks_the_line_between_imports(lab):
    nightly = {"model": "none", "arms": {"only": {}}, "metrics": {"correct": SHARE}}
    lab.config["experiments"]["nightly"] = nightly | {"publish": True}
    lab.save()
    for night, scorer in enumerate(("exact", "exact", "fuzzy", "fuzzy")):
        file = lab.save_rows("night.jsonl", passing(30 + night, scorer=scorer, user=f"u{night}"))
        lab.bench("import", "nightly", f"only={file}")
    lab.bench("site")
    page = words(lab, "experiments/nightly/index.html")
    assert page.count("Not comparable with the round before") == 1
    assert re.search(r" 3\. .* Not comparable with the round before: .* 2\. ", page)
    assert lab.read("public/experiments/nightly/index.html").count("<polyline") == 2


def test_a_top_up_shows_its_sittings_and_is_withheld_with_the_round_that_it_grew_from(lab):
    shop = Shop(lab, claims=None)
    shop.run()
    shop.arms(late=36)
    shop.run("--top-up")
    first, topped = lab.rounds()
    lab.finding({"it": (topped, "correct/late/old", "improved")}, status="exploratory")
    lab.bench("site")
    page = words(lab, "findings/result.html").partition("The evidence in full")[0]
    assert f"This top-up reuses answers from {first}." in page and "sitting 2, " in page

    lab.finding({"it": (first, "correct/new/old", "equivalent")})
    lab.bench("site")
    assert "would give away" in words(lab, f"rounds/{topped}/index.html")
