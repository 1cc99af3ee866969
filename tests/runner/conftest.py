import shutil
from copy import deepcopy

import pytest

from tests.support.forks import Forks
from tests.support.lab import Lab
from tests.support.repo import Repo


@pytest.fixture(scope="session")
def forks():
    with Forks.server() as process:
        yield Forks(process)


@pytest.fixture(scope="session")
def _built():
    return {}


@pytest.fixture
def built_once(_built, lab, tmp_path_factory):
    """Call `build(lab)` once in the session, and give each test its own copy of that project."""

    def copy_of(build):
        if build not in _built:
            original = Lab(Repo(tmp_path_factory.mktemp("built")))
            _built[build] = original, build(original)
        original, project = _built[build]
        shutil.rmtree(lab.root)
        shutil.copytree(original.root, lab.root)
        lab.config = deepcopy(original.config)
        moved = {id(original): lab, id(original.repo): lab.repo, id(original.root): lab.root}
        return deepcopy(project, moved)

    return copy_of
