"""The role of each key of an experiment: what a change to it means."""

from collections.abc import Collection
from enum import StrEnum
from functools import cache
from typing import Any, Self

from benchledger.core.record import Record


class Role(StrEnum):
    """What a change to a key calls for, costliest first."""

    MEASUREMENT = "measurement"
    """A change needs a new run."""
    GRADING = "grading"
    """A change needs regrading, or a new run where there is no `grade`."""
    ANALYSIS = "analysis"
    """A change needs reanalysis, which is free."""
    OPERATION = "operation"
    """A change needs nothing."""
    WORDS = "words"
    """A change needs nothing: today's words are shown."""


_ROLES = tuple(Role)


class Declaration(Record):
    """A part of an experiment. Each field is written `Annotated[TYPE, Role.X]`.

    Where a field holds declarations, its role is that of adding or removing one.
    """

    @classmethod
    @cache
    def roles(cls) -> dict[str, Role]:
        return {
            key: role
            for key, field in cls.model_fields.items()
            for role in field.metadata
            if isinstance(role, Role)
        }

    def role_of(self, key: str, other: Self) -> Role:
        """What it means for `key` to change between these two."""
        return self.roles()[key]

    def keys_of(self, role: Role) -> dict[str, Any]:
        return self.keys_by_role()[role]

    def keys_by_role(self, stated: dict[str, Any] | None = None) -> dict[Role, dict[str, Any]]:
        """As JSON. Defaults are left out, so that a new optional key changes no hash."""
        if stated is None:
            stated = self.model_dump(mode="json", exclude_defaults=True)
        found: dict[Role, dict[str, Any]] = {role: {} for role in _ROLES}
        for key, written in stated.items():
            value, own = getattr(self, key), self.role_of(key, self)
            if isinstance(value, Declaration):
                inner = value.keys_by_role(written)
            elif _holds_declarations(value):
                inner = {role: {} for role in _ROLES}
                for name, member in value.items():
                    for role, keys in member.keys_by_role(written[name]).items():
                        if keys or role is own:
                            inner[role][name] = keys
            else:
                inner = {own: written}
            for role, kept in inner.items():
                if kept or role is own:
                    found[role][key] = kept
        return found

    def taking(self, roles: Collection[Role], other: Self) -> Self:
        """This declaration, with the keys of `roles` as `other` has them."""
        taken = {}
        for key in self.roles():
            ours, theirs = getattr(self, key), getattr(other, key)
            chosen = theirs if self.role_of(key, other) in roles else ours
            if isinstance(ours, Declaration) and isinstance(theirs, Declaration):
                chosen = ours.taking(roles, theirs)
            elif _holds_declarations(chosen):
                shared = ours.keys() & theirs.keys()
                chosen = chosen | {name: ours[name].taking(roles, theirs[name]) for name in shared}
            taken[key] = chosen
        return self.model_copy(update=taken)


def _holds_declarations(value: object) -> bool:
    return isinstance(value, dict) and isinstance(next(iter(value.values()), None), Declaration)
