import copy
import shutil

import pytest

from tests.support.lab import Lab
from tests.support.repo import Repo


@pytest.fixture(scope="session")
def _built_once():
    return {}


@pytest.fixture
def prepared(_built_once, tmp_path, tmp_path_factory):
    """Call it with a function of a `Lab` to get a copy of the project that the function makes."""

    def copied(build):
        if build not in _built_once:
            build(original := Lab(Repo(tmp_path_factory.mktemp("prepared"))))
            _built_once[build] = original
        lab = copy.deepcopy(_built_once[build])
        lab.repo = Repo(shutil.copytree(lab.root, tmp_path / "copy"))
        lab.root = lab.repo.root
        return lab

    return copied
