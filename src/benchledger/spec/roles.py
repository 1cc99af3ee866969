"""Defines the role of an experiment's keys: the work that a change to a key makes necessary."""

from collections.abc import Collection
from enum import StrEnum
from functools import cache
from typing import Any, Self

from benchledger.core.record import Record


class Role(StrEnum):
    """The roles, starting with the one whose changes cost most."""

    MEASUREMENT = "measurement"
    """A change needs a new run."""
    GRADING = "grading"
    """A change needs regrading, or a new run where there is no `grade`."""
    ANALYSIS = "analysis"
    """A change needs reanalysis, which is free."""
    OPERATION = "operation"
    """A change needs nothing."""
    WORDS = "words"
    """A change needs nothing, and old rounds are shown with the new words."""


class Declaration(Record):
    """A part of an experiment. Each field is written `Annotated[TYPE, Role.X]`.

    If a field holds declarations, its role applies to adding or removing one of them.
    """

    @classmethod
    @cache
    def roles(cls) -> dict[str, Role]:
        fields = cls.model_fields.items()
        return {key: each for key, f in fields for each in f.metadata if isinstance(each, Role)}

    def role_of(self, key: str, other: Self) -> Role:
        """Return the role of a change to `key` between this declaration and `other`."""
        return self.roles()[key]

    def stated_keys(self) -> dict[str, Any]:
        """Return the keys that differ from their defaults, as JSON."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def keys_of(self, role: Role) -> dict[str, Any]:
        return self.keys_by_role()[role]

    def keys_by_role(self, stated: dict[str, Any] | None = None) -> dict[Role, dict[str, Any]]:
        """Group the keys by role, as JSON. Defaults are left out, so a new key changes no hash."""
        stated = self.stated_keys() if stated is None else stated
        found: dict[Role, dict[str, Any]] = {role: {} for role in Role}
        for key, written in stated.items():
            value, own = getattr(self, key), self.role_of(key, self)
            if isinstance(value, Declaration):
                inner = value.keys_by_role(written)
            elif _holds_declarations(value):
                inner = {role: {} for role in Role}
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
        """Return a copy that takes from `other` every key that has one of these roles."""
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
        return self.replace(**taken)


def _holds_declarations(value: object) -> bool:
    return isinstance(value, dict) and isinstance(next(iter(value.values()), None), Declaration)
