"""What a release made public is still there. Additions are free."""

import json
import os
import shutil
import subprocess

import pytest

from tests.released.frozen import missing, recorded
from tests.released.surface import PARTS

KNOWN_TO_BE_GONE = {
    # A listed change of methods halves this p. A sample is now counted against its split.
    ("format-1", "vocabulary"): {"look-ups": ["p_adjusted: 0.0002", "sample: 24 of 44 items"]},
    ("format-2", "vocabulary"): {"look-ups": ["sample: 24 of 44 items"]},
}


@pytest.mark.parametrize("part", PARTS)
def test_nothing_public_is_removed_or_changed(release, upgraded, part):
    gone = missing(recorded(release, "surface")[part], PARTS[part](upgraded))
    assert gone == KNOWN_TO_BE_GONE.get((release.name, part), {})


def test_the_manuals_reader_still_works_through_its_entry_point(release, repo):
    repo.write("plugins/my_package/__init__.py", "")
    shutil.copy(release / "tap.py", repo.root / "plugins/my_package")
    about = "plugins/my_package-1.0.dist-info"
    repo.write(f"{about}/METADATA", "Metadata-Version: 2.1\nName: my-package\nVersion: 1.0\n")
    repo.write(f"{about}/entry_points.txt", "[benchledger.readers]\ntap = my_package.tap:READER\n")
    for arm, passes in (("old", 10), ("new", 30)):
        lines = [f"{'ok' if n < passes else 'not ok'} {n + 1} - case {n}\n" for n in range(40)]
        repo.write(f"{arm}.tap", "TAP version 14\n" + "".join(lines))

    done = subprocess.run(
        ["bench", "compare", "old=old.tap", "new=new.tap", "--json"],
        cwd=repo.root,
        env=os.environ | {"PYTHONPATH": str(repo.root / "plugins")},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    gain = next(r for r in json.loads(done.stdout)["results"] if r["id"] == "passed/new/old")
    assert (gain["delta"], gain["n_items"], gain["verdict"]) == (0.5, 40, "improved")
    assert (gain["better"], gain["range"]) == ("higher", [0, 1])
