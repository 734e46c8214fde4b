"""The figures that only a firmware's flight has."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.tasks.pursuit.scores import rates
from narcp_ros.tools.fly.log import Row

SETTLED_S = 15.0  # both vehicles start from a hover


def firmware_figures(rows: Sequence[Row], errors: Floats) -> dict[str, object]:
    """`errors` are the rows' bearing, elevation and gap. Empty for any other simulator."""
    if not rows[0].measures:
        return {}
    engaged = float(np.mean([row.measures["engaged"] for row in rows]))
    figures: dict[str, object] = {"engaged_share": engaged, "settled": None}
    settled = np.array([row.time_s > SETTLED_S for row in rows])
    if settled.any():
        tilt_rad = np.array([row.measures["tilt_rad"] for row in rows])[settled]
        figures["settled"] = {
            "precise": float(rates(errors[settled])["precise"]),
            "gap_peak_to_peak_m": float(np.ptp(errors[settled, 2])),
            "tilt_rms_deg": float(np.degrees(np.sqrt(np.mean(tilt_rad**2)))),
        }
        # A firmware that is short of CPU lets its own clock fall behind.
        flown_s = rows[-1].measures["clock_s"] - rows[0].measures["clock_s"]
        figures["real_time_factor"] = flown_s / (rows[-1].wall_s - rows[0].wall_s)
    return figures


def describe_firmware(result: Mapping[str, Any]) -> list[str]:
    """Lines for a flight's summary."""
    lines = []
    if settled := result.get("settled"):
        lines.append(
            "  settled    precise {precise:.1f}%, gap {gap_peak_to_peak_m:.2f} m peak to peak, "
            "tilt {tilt_rms_deg:.1f} degrees rms".format(**settled)
        )
    if (share := result.get("engaged_share", 1)) < 1:
        lines.append(f"  bridge     flew only {share:.1%} of the time; mavlink.log says why")
    return lines
