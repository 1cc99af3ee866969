"""An outcome in a notebook, a data frame and a failed assertion, and scores as plain lists."""

import base64
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchledger import InputError, compare

OLD, NEW = [1, 0, 0, 1] * 15, [1, 1, 0, 1] * 15


@pytest.mark.parametrize(
    "kind", [list, tuple, np.array, pl.Series, pd.Series, lambda s: [*np.array(s, bool)]]
)
def test_scores_need_no_table(kind):
    gain = compare(kind(OLD), kind(NEW)).results[0]
    assert (gain.metric, gain.delta, gain.verdict, gain.n_items) == ("score", 0.25, "improved", 60)


def test_series_pair_by_their_index_and_are_named_by_their_names():
    table = pd.DataFrame({"cost_old": range(10, 70), "cost_new": range(11, 131, 2)})
    gain = compare(table.cost_old, table.cost_new[::-1]).results[0]
    assert (gain.id, gain.verdict) == ("cost/cost_new/cost_old", "regressed")
    assert (gain.flips.gained, gain.flips.lost) == (0, 60)


def test_lists_take_options_and_gaps_but_not_unequal_lengths():
    loss = compare({"a": OLD, "b": [None, *NEW[1:]]}, lower_is_better=True, errors="exclude")
    assert (loss["score/b/a"].verdict, loss["score/b/a"].n_items) == ("regressed", 59)
    with pytest.raises(InputError, match="59 and 60 scores cannot be paired"):
        compare(OLD, NEW[1:])


def test_a_failed_assertion_shows_the_numbers():
    outcome = compare({"old": NEW, "new": OLD}, require="improved")
    shown = r"score/new/old: -25.0 points \[.*\] \(75.0% -> 50.0%\), regressed"
    with pytest.raises(AssertionError, match=f"not passed <{shown}"):
        assert outcome
    with pytest.raises(AssertionError, match=shown):
        assert outcome["score/new/old"].delta > 0


def test_many_arms_keep_the_repr_short():
    assert len(repr(compare({f"arm-{n}": OLD[n:] + OLD[:n] for n in range(12)}))) < 240


def test_a_notebook_gets_a_table_and_a_figure():
    html = compare({"old": OLD, "new": NEW}, metric="correct")._repr_html_()
    assert re.search(r"<td[^>]*>\+25.0 points</td>", html) and "<td>improved</td>" in html
    assert b"+25.0 points" in base64.b64decode(re.search('base64,(.*?)"', html)[1])


def test_data_frames_have_every_result_unrounded():
    outcome = compare({"old": OLD, "new": NEW})
    for frame in (outcome.to_polars(), outcome.to_pandas()):
        assert list(frame["id"]) == [result.id for result in outcome.results]
        assert list(frame["low"]) == [result.low for result in outcome.results]
    assert outcome.to_pandas()["noise_floor"].isna().all()
