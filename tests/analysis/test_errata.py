"""An item that errata leave out is left out of all that is read off a round."""

import pytest


@pytest.fixture
def corrected(lab):
    """`new` gains q030 to q049, of which errata leave out the first ten."""
    lab.write("errata.csv", "item,reason\n" + "".join(f"q{n:03},Leaked\n" for n in range(30, 40)))
    lab.config["datasets"]["questions"]["errata"] = "errata.csv"
    lab.declare().honest_run()
    return lab


def test_flips_and_power_count_the_items_that_the_result_counts(corrected):
    gained, shown = [f"q{n:03}" for n in range(40, 50)], corrected.json("show", "trial")
    assert [flip["item"] for flip in shown["flipped"]["gain"]] == gained
    assert [flip["item"] for flip in corrected.json("flips", "trial")["flips"]] == gained
    assert corrected.json("power", "trial")["needs"][0]["options"][0]["now"] == 50


def test_a_corrected_tag_that_looks_like_a_path_joins_the_datasets_slice(lab):
    lab.set_items(60, kind=lambda n: "/person/artist" if n < 20 else "other")
    lab.write("errata.csv", "item,reason,kind\nq059,Mislabelled,/person/artist\n")
    lab.config["datasets"]["questions"]["errata"] = "errata.csv"
    lab.declare(slices=["kind"]).honest_run()
    sizes = {result["n_items"] for result in lab.results().values() if result["slice"]}
    assert sizes == {21, 39}
