"""Resolves an arm's `ref` to a commit, and identifies the code in it."""

from collections.abc import Sequence

from benchledger.core.errors import InputError
from benchledger.core.text import some_of
from benchledger.plans.checkout import Checkout
from benchledger.plans.file_sets import CommittedSets
from benchledger.plans.plan import Revision
from benchledger.spec.config import CONFIG_NAME


def revision_of(checkout: Checkout, ref: str, paths: Sequence[str]) -> Revision:
    return checkout.once(("revision", ref, tuple(paths)), lambda: _resolved(checkout, ref, paths))


def _resolved(checkout: Checkout, ref: str, paths: Sequence[str]) -> Revision:
    repository = checkout.git
    if repository is None:
        raise InputError(
            f"There is no git repository, and so no revision {ref!r}.",
            "Run `git init`, and commit the code to compare with.",
            code="no-repository",
        )
    commit, sets = repository.commit_of(ref), CommittedSets(repository)
    if sets.entries(commit, paths):
        return Revision(commit=commit, code=sets.at(commit, paths))
    for move in repository.moves(CONFIG_NAME):
        if sets.entries(commit, paths, move.old):
            return Revision(commit=commit, code=sets.at(commit, paths, move.old), folder=move.old)
    raise InputError(
        f"The revision {ref} ({commit[:10]}) has none of the `code`: {some_of(paths)}.",
        "Name a revision that has it. For code in a submodule, fetch that submodule's history.",
        code="revision-lacks-code",
    )
