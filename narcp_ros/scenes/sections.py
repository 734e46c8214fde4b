"""What the sections of a scene file have in common: how keys and numbers may be written."""

from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from narcp_ros.scenes.plan import MAX_SECONDS
from narcp_ros.support.schema import Strict, refuse_flag

MAX_REACH_M = 1e5
SPELLINGS = {"color": "colour", "centre": "center", "fence_centre": "fence_center"}


def folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def plain_keys(value: object) -> object:
    """In lower case and our spelling, without those that are left empty."""
    if not isinstance(value, dict):
        return value
    plain = {}
    for given, item in value.items():
        key = str(given).strip().lower()
        if (key := SPELLINGS.get(key, key)) in plain:
            raise ValueError(f"{key} is given twice")
        plain[key] = item
    return {key: item for key, item in plain.items() if item is not None}


Number = Annotated[float, BeforeValidator(refuse_flag)]
Metres = Annotated[Number, Field(ge=-MAX_REACH_M, le=MAX_REACH_M)]
Seconds = Annotated[Number, Field(ge=0, le=MAX_SECONDS)]
Point = tuple[Metres, Metres, Metres]


class Section(Strict):
    _keys = model_validator(mode="before")(plain_keys)
