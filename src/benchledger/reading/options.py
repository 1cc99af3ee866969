"""What the user says about the files, where the files cannot say it."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.record import Record
from benchledger.reading.column_names import safe_column
from benchledger.spec.fields import Margin, Text, as_list

EVERY = "*"
"""In place of a metric's or an arm's name, where an option names none."""


def _by_name(value: Any) -> Any:
    """`VALUE`, `NAME=VALUE` or a list of those, as a mapping."""
    if isinstance(value, dict):
        return value
    pairs = (
        v.split("=", 1) if isinstance(v, str) and "=" in v else (EVERY, v) for v in as_list(value)
    )
    return {pair[0]: pair[1] for pair in pairs}


def _number(value: Any) -> Any:
    try:
        return float(value)
    except (TypeError, ValueError):
        return value


def _range(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value != "none" and value.count(":") != 1:
        raise ValueError("must be LOW:HIGH, such as 0:100, or none")
    return None if value == "none" else value.split(":")


def _rising(bounds: tuple[float, float] | None) -> tuple[float, float] | None:
    if bounds and bounds[0] >= bounds[1]:
        raise ValueError("must give the least value first")
    return bounds


def _ranges(value: Any) -> Any:
    is_pair = isinstance(value, list | tuple) and value and not isinstance(value[0], str)
    return {EVERY: value} if is_pair else _by_name(value)


def _flag_or_names(value: Any) -> Any:
    return [EVERY] if value is True else as_list(value or None)


_Column = Annotated[Text, AfterValidator(lambda name: name if name == EVERY else safe_column(name))]
_Columns = Annotated[tuple[_Column, ...], BeforeValidator(as_list)]
_Directed = Annotated[tuple[_Column, ...], BeforeValidator(_flag_or_names)]
_Margin = Annotated[Margin, BeforeValidator(_number)]
_Factor = Annotated[float, BeforeValidator(_number), Field(gt=0, allow_inf_nan=False)]
_Range = Annotated[tuple[float, float] | None, BeforeValidator(_range), AfterValidator(_rising)]


class Options(Record):
    """One field for each flag, under the flag's name."""

    rows: Text | None = None
    item: _Columns = ()
    metric: _Columns = ()
    cluster: _Column | None = None
    slice: _Columns = ()
    average_over: _Column | None = None
    axis: _Column | None = None
    arm: _Column | None = None
    baseline: Text | None = None
    lower_is_better: _Directed = ()
    higher_is_better: _Directed = ()
    range: Annotated[dict[_Column, _Range], BeforeValidator(_ranges)] = {}
    margin: Annotated[dict[_Column, _Margin], BeforeValidator(_by_name)] = {}
    errors: Literal["fail", "exclude"] | None = None
    empty: Literal["fail"] | None = None
    scale: Annotated[dict[str, _Factor], BeforeValidator(_by_name)] = {}
    unit: Literal["item", "trial"] | None = None
    require: Literal["improved", "no-worse"] | None = None
    vary: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    model: Annotated[dict[str, Text], BeforeValidator(_by_name)] = {}

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**given)
        except ValidationError as error:
            causes = {}
            for each in error.errors():
                name, cause = str(each["loc"][0]), each["msg"].removeprefix("Value error, ")
                if name not in cls.model_fields:
                    cause = f"There is no such option. {suggest(name, cls.model_fields)}"
                causes[f"--{name.replace('_', '-')} {each['input']}"] = cause
            raise InputError([Problem(cause, flag) for flag, cause in causes.items()]) from None

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(self.tag_flags)

    @property
    def tag_flags(self) -> dict[str, str]:
        """Each column that is named as a tag, and the flag that names it."""
        single = {
            "--cluster": self.cluster,
            "--average-over": self.average_over,
            "--axis": self.axis,
        }
        named = {tag: flag for flag, tag in single.items() if tag}
        return named | {tag: "--slice" for tag in self.slice if tag not in named}
