"""The policy node's `save_vehicle`: what it has learned of its vehicle, as a file."""

import os
from pathlib import Path

from narcp_ros.core.vehicle_file import write_vehicle
from narcp_ros.estimation.vehicle_learner import VehicleLearner
from narcp_ros.nodes.parameters import Parameters
from narcp_ros.support.errors import NarcpError


class VehicleFile:
    def __init__(self, params: Parameters) -> None:
        about = "A new file for the vehicle that it learns, written when the node ends."
        name = params.text("save_vehicle", "", about)
        self._path = path = Path(os.path.expanduser(name)) if name else None
        if path and os.path.lexists(path):
            raise NarcpError(f"{path} already exists; set save_vehicle to a new file.")
        if path and not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
            raise NarcpError(f"Cannot write in {path.parent}; set save_vehicle to another place.")

    def save(self, learner: VehicleLearner) -> str:
        """Returns a line for the log, if a file was asked for."""
        if not self._path:
            return ""
        vehicle = learner.vehicle()
        if not learner.windows:
            return f"No manoeuvre showed the vehicle, so {self._path} is not written."
        try:
            if os.path.lexists(self._path):
                raise FileExistsError("it exists by now")
            write_vehicle(self._path, vehicle)
        except OSError as error:
            return f"Cannot write {self._path} ({error}); the vehicle is {vehicle.given()}."
        return f"Wrote {self._path}; pass it as `vehicle` from now on."
