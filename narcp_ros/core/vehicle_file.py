"""A vehicle's lags and delay as a YAML file."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

import yaml
from pydantic import field_validator

from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import write_text
from narcp_ros.support.schema import Strict, validate
from narcp_ros.support.yaml_file import read_yaml


class VehicleSettings(Strict):
    velocity_lag_s: float = NOMINAL.velocity_lag_s
    yaw_lag_s: float = NOMINAL.yaw_lag_s
    max_acceleration_mps2: float = NOMINAL.max_acceleration_mps2
    delay_s: float = NOMINAL.delay_s

    @field_validator("*", mode="before")
    @classmethod
    def _check_not_a_flag(cls, value: object) -> object:
        if isinstance(value, bool):  # pydantic would take `yes` as 1
            raise ValueError("it needs a number, not yes or no")
        return value

    def build(self) -> Vehicle:
        return Vehicle(**self.model_dump(include=set(VehicleSettings.model_fields)))


class _VehicleFile(VehicleSettings):
    format_version: Literal[1] = 1


def read_vehicle(path: Path | str) -> Vehicle:
    """Keys that the file leaves out keep the nominal vehicle's values."""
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
    fields = {name: round(float(value), 4) for name, value in asdict(vehicle).items()}
    write_text(Path(path), yaml.safe_dump({"format_version": 1, **fields}, sort_keys=False))
