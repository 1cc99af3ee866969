import pytest

from tests.released.frozen import RELEASES, checkout


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def old(release, tmp_path):
    return checkout(release, tmp_path / "project")


@pytest.fixture
def upgraded(old):
    """The project after the changelog's one general upgrade step, which must touch no record."""
    old.bench("sync")
    assert old.git("status", "--porcelain", "ledger") == ""
    return old
