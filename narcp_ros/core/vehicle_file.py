"""A vehicle by its name, or as a YAML file."""

import os
from pathlib import Path
from typing import Literal

import yaml
from pydantic import field_validator, model_validator

from narcp_ros.core.fleet import NAMED
from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import write_text
from narcp_ros.support.schema import Strict, refuse_flag, validate
from narcp_ros.support.yaml_file import read_yaml


class VehicleSettings(Strict):
    velocity_lag_s: float = NOMINAL.velocity_lag_s
    yaw_lag_s: float = NOMINAL.yaw_lag_s
    max_acceleration_mps2: float = NOMINAL.max_acceleration_mps2
    delay_s: float = NOMINAL.delay_s
    vertical_lag_s: float | None = None
    max_vertical_acceleration_mps2: float | None = None
    max_jerk_mps3: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _look_up_a_name(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if (name := value.strip().lower()) not in NAMED:
            raise ValueError(f"it names none of {', '.join(NAMED)}")
        return NAMED[name].given()

    @field_validator("*", mode="before")
    @classmethod
    def _check_not_a_flag(cls, value: object) -> object:
        return refuse_flag(value)

    def build(self) -> Vehicle:
        return Vehicle(**self.model_dump(include=set(VehicleSettings.model_fields)))


class _VehicleFile(VehicleSettings):
    format_version: Literal[1, 2] = 1  # 2 adds the keys of a shaped vehicle


def read_vehicle(path: Path | str) -> Vehicle:
    """Read a vehicle file or, if there is no such file, look up a name such as "guided".

    Keys that the file leaves out keep the nominal vehicle's values.
    """
    if not os.path.isfile(path):
        if named := NAMED.get(str(path).strip().lower()):
            return named
        if str(path).isalpha():
            raise NarcpError(
                f"There is no vehicle or file {str(path)[:60]!r}; choose one of "
                f"{', '.join(NAMED)}, or a file that `narcp fit` wrote."
            )
    data = {}
    for key, value in read_yaml(path).items():
        if (name := str(key).strip().lower()) in data:
            raise NarcpError(f"{path}: {name} is given twice; remove one.")
        data[name] = value
    settings = validate(_VehicleFile, data, path)
    try:
        return settings.build()
    except NarcpError as error:
        raise NarcpError(f"{path}: {error}") from None


def write_vehicle(path: Path | str, vehicle: Vehicle) -> None:
    fields = {name: round(float(value), 4) for name, value in vehicle.given().items()}
    version = 2 if vehicle.shaped else 1
    write_text(Path(path), yaml.safe_dump({"format_version": version, **fields}, sort_keys=False))
