"""The whole of `bench.yaml`. Field docstrings are the manual's key reference."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from benchledger.core.errors import InputError, suggest
from benchledger.core.record import Record
from benchledger.spec.experiment import Experiment
from benchledger.spec.fields import RelativePath, RelativePaths, Share, Text, Texts, empty_if_none
from benchledger.spec.shorthand import spelt_out


class Split(Record):
    where: dict[str, Texts] = {}
    """The rows of this split: each field must have the value, or one of the listed values."""
    holdout: bool = False
    """Every round that touches these items counts as a look, and `dvc repro` never starts one."""
    looks: Annotated[int, Field(ge=1)] | None = None
    """How many looks the holdout allows."""


class Dataset(Record):
    path: RelativePath
    """A file or a folder, which DVC may track."""
    sha256: Annotated[Text, Field(pattern="^[0-9a-f]{64}$")] | None = None
    """The pin. `bench pin` writes it."""
    url: Text | None = None
    """Where to download the file when it is absent. It is verified before use."""
    fetch: Text | None = None
    """A command that creates `path` when it is absent, in place of `url`."""
    items: Text | None = None
    """A command that prints the rows as JSON Lines, for nested data, task folders and samples."""
    item: Text = "id"
    """The field that names an item."""
    splits: dict[str, Annotated[Split, BeforeValidator(empty_if_none)]] = {}
    """Named subsets of the rows."""
    errata: RelativePath | None = None
    """A table of `item` and `reason`. Other columns correct fields; with none, it is left out."""
    inputs: Texts = ()
    """The fields that the system sees. With `grade`, the command gets only these and the id.
    Correcting one in the errata needs a new run, and correcting any other only regrading."""
    source: Text | None = None
    """Who made the data. Shown on the site."""
    licence: Text | None = None
    """Its licence. Shown on the site."""
    private: bool | None = None
    """`true` keeps item ids and errata off the site, which is the default for a holdout. `false`
    publishes them, and also the free text of trials and runs."""

    def shows(self, field: str) -> bool:
        """Whether `inputs` names this field, an object that holds it, or a part of it."""
        return any(
            f"{field}.".startswith(f"{name}.") or name.startswith(f"{field}.")
            for name in self.inputs
        )

    def split(self, name: str | None) -> Split:
        """With no name, all the rows."""
        return Split() if name is None else self.splits[name]


class CustomRule(Record):
    sql: Text
    """A query whose rows are violations. A `round` or `finding` column says whose they are."""
    message: Text | None = None
    """What a violation means."""
    remedy: Text | None = None
    """What to do about one."""
    outcome: Literal["block", "warn"] = "block"
    """What a violation does to the gate."""


def from_bare_query(rule: Any) -> Any:
    return {"sql": rule} if isinstance(rule, str) else rule


def from_list(rules: Any) -> Any:
    """Also takes a list of rules that each carry an `id`."""
    if isinstance(rules, list) and all(isinstance(r, dict) and "id" in r for r in rules):
        by_id = {str(r["id"]): {k: v for k, v in r.items() if k != "id"} for r in rules}
        if len(by_id) < len(rules):
            raise ValueError("two rules have the same id")
        return by_id
    return rules


class GateSettings(Record):
    files: RelativePaths = ("README.md",)
    """Files with bound numbers. Patterns such as `docs/*.md` work."""
    require_arms: Texts = ()
    """Arms that every published comparison must include."""
    max_errors: Share = 0.1
    """The share of an arm's trials that may error."""
    max_gap: Annotated[float, Field(gt=0)] = 24
    """Hours that may lie between imported runs."""
    strict: bool | Texts = ()
    """Rules whose warnings block, or `true` for all."""
    custom: Annotated[
        dict[str, Annotated[CustomRule, BeforeValidator(from_bare_query)]],
        BeforeValidator(from_list),
    ] = {}
    """The team's own rules, by id, as SQL over the ledger."""

    def is_strict(self, rule: str) -> bool:
        return self.strict if isinstance(self.strict, bool) else rule in self.strict


CONFIG_NAME = "bench.yaml"


class Config(Record):
    datasets: Annotated[dict[str, Dataset], BeforeValidator(empty_if_none)] = {}
    """The data that experiments run on, by name."""
    experiments: Annotated[
        dict[str, Annotated[Experiment, BeforeValidator(spelt_out)]], BeforeValidator(empty_if_none)
    ] = {}
    """The experiments, by name."""
    gate: Annotated[GateSettings, BeforeValidator(empty_if_none)] = GateSettings()
    """Settings of the publish gate."""

    def experiment(self, name: str) -> Experiment:
        if name not in self.experiments:
            raise InputError(
                f"{CONFIG_NAME} has no experiment {name!r}.",
                suggest(name, self.experiments),
                code="no-such-experiment",
                name=name,
            )
        return self.experiments[name]

    def dataset(self, name: str) -> Dataset:
        if name not in self.datasets:
            raise InputError(
                f"{CONFIG_NAME} has no dataset {name!r}.",
                suggest(name, self.datasets),
                code="no-such-dataset",
                name=name,
            )
        return self.datasets[name]

    def split_of(self, experiment: Experiment, dataset: str) -> Split:
        """The experiment's split of one of its datasets; without one, a split of every row."""
        return self.datasets[dataset].split(experiment.split)
