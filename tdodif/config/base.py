"""What all groups of settings share: strict keys, paths as people type them, clear errors."""

import difflib
import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from tdodif.contents import BY_CONTENT

Item = TypeVar("Item")


def locate(path: str, info: ValidationInfo) -> str:
    root = (info.context or {}).get("data_root", "")
    return os.path.normpath(os.path.join(os.path.expanduser(root), os.path.expanduser(path)))  # noqa: PTH111, PTH118


DataPath = Annotated[str, Field(min_length=1), AfterValidator(locate), BY_CONTENT]
OneOrMore = Annotated[list[Item], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Side = Annotated[int, Field(ge=32, le=8192)]


class Settings(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _known_keys(cls, given: Any, validate: Any) -> Any:
        """Report unknown keys, each with the nearest real one, together with all other errors."""
        if not isinstance(given, Mapping):
            return validate(given)
        problems = [
            (f"unknown key. {suggest(str(key), cls.model_fields)}", (str(key),))
            for key in given
            if key not in cls.model_fields
        ]
        try:
            # `--config` delivers every leaf as text.
            settings = validate({k: None if v in ("null", "None") else v for k, v in given.items()})
            if not problems:
                return settings
        except ValidationError as error:
            problems += [(_explain(detail), detail["loc"]) for detail in error.errors()]  # type: ignore[misc]
        details = [
            InitErrorDetails(
                type=PydanticCustomError("setting", "{text}", {"text": text}), loc=key, input=None
            )
            for text, key in problems
        ]
        raise ValidationError.from_exception_data(cls.__name__, details)


def suggest(key: str, known: Mapping[str, object]) -> str:
    nearest = difflib.get_close_matches(key, known, n=1, cutoff=0.5)
    return f"Did you mean `{nearest[0]}`?" if nearest else f"The keys are {', '.join(known)}."


def _explain(detail: Any) -> str:
    if detail["type"] in ("setting", "missing", "value_error"):
        return detail["msg"].removeprefix("Value error, ")
    return f"{detail['msg']}, not {detail['input']!r}."


def describe(error: ValidationError) -> Iterator[str]:
    """One line per problem, starting with its dotted key."""
    for detail in error.errors():
        key = ".".join(map(str, detail["loc"])).replace("source.0", "source")
        yield f"{key}: {_explain(detail)}" if key else _explain(detail)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, group by group. A new layout replaces a data set."""
    merged = dict(base)
    for key, new in changes.items():
        old = merged.get(key)
        both_groups = isinstance(old, Mapping) and isinstance(new, Mapping)
        if both_groups and new.get("layout", old.get("layout")) == old.get("layout"):  # type: ignore[union-attr]
            new = merge(old, new)  # type: ignore[arg-type]
        merged[key] = new
    return merged
