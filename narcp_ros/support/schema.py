"""The base of every config and manifest, and its errors in one line."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from narcp_ros.support.errors import NarcpError

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]


def refuse_flag(value: object) -> object:
    """YAML reads yes and on as true, which pydantic would take for 1."""
    if isinstance(value, bool):
        raise ValueError("it needs a number, not yes or no")
    return value


class Strict(BaseModel):
    """Frozen; an unknown key or a number that is not finite is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_yes_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        is_number = cls.model_fields[str(info.field_name)].annotation in (int, float)
        return refuse_flag(value) if is_number else value


Model = TypeVar("Model", bound=BaseModel)


def validate(schema: type[Model], data: object, source: object, fix: str = "correct it") -> Model:
    """Check `data`, naming `source` and the first wrong key if it fails."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"]) or "the top level"
        if first["type"] == "extra_forbidden":
            problem = "is not a known key"
        elif first["type"] == "missing":
            problem = "is missing"
        elif first["type"] == "value_error":
            problem = f"is wrong: {first['msg'].removeprefix('Value error, ')}"
        else:
            problem = f"is {str(first['input'])[:60]!r}: {first['msg'].lower()}"
        raise NarcpError(f"{source}: {key} {problem}; {fix}.") from None
