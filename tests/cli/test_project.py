"""`Project` refuses the options that the command refuses."""

import pytest

from benchledger import InputError, Project


@pytest.mark.parametrize("option", ["top_up", "fresh"])
def test_if_stale_is_not_overridden_by_an_option_that_starts_a_manual_run(tmp_path, option):
    (tmp_path / "bench.yaml").write_text("experiments: {}\n")
    with pytest.raises(InputError) as raised:
        Project(tmp_path).run("trial", if_stale=True, **{option: True})
    assert raised.value.code == "conflicting-options"
