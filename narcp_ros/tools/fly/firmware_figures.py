"""The figures that only a firmware's flight has."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.recordings.legs import OrderLeg, held_errors, rates_of
from narcp_ros.tasks.pursuit.scores import rates
from narcp_ros.tools.fly.log import Row

SETTLED_S = 15.0  # both vehicles start from a hover


def firmware_figures(
    rows: Sequence[Row], errors: Floats, legs: Sequence[OrderLeg] = ()
) -> dict[str, object]:
    """`errors` are the rows' bearing, elevation and gap. Empty for any other simulator."""
    if not rows[0].measures:
        return {}
    engaged = float(np.mean([row.measures["engaged"] for row in rows]))
    figures: dict[str, object] = {"engaged_share": engaged, "settled": None}
    settled = np.array([row.time_s > SETTLED_S for row in rows])
    if settled.any():
        tilt_rad = np.array([row.measures["tilt_rad"] for row in rows])[settled]
        scores: dict[str, float | None] = {
            "precise": float(rates(errors[settled])["precise"]),
            "gap_peak_to_peak_m": float(np.ptp(errors[settled, 2])),
        }
        if ordered := rates_of(legs, SETTLED_S):
            worst_m = float(held_errors(legs, SETTLED_S)[0].max())
            scores = {
                "precise": ordered["precise"],
                "worst_m": worst_m if worst_m < np.inf else None,
            }
        tilt_deg = float(np.degrees(np.sqrt(np.mean(tilt_rad**2))))
        figures["settled"] = {**scores, "tilt_rms_deg": tilt_deg}
        # A firmware that is short of CPU lets its own clock fall behind.
        flown_s = rows[-1].measures["clock_s"] - rows[0].measures["clock_s"]
        figures["real_time_factor"] = flown_s / (rows[-1].wall_s - rows[0].wall_s)
    return figures


def describe_firmware(result: Mapping[str, Any]) -> list[str]:
    """Lines for a flight's summary."""
    lines = []
    if settled := result.get("settled"):
        spread = "gap {gap_peak_to_peak_m:.2f} m peak to peak, "
        if "worst_m" in settled:
            spread = "" if settled["worst_m"] is None else "at most {worst_m:.2f} m off the place, "
        line = (
            "  settled    precise {precise:.1f}%, " + spread + "tilt {tilt_rms_deg:.1f} degrees rms"
        )
        lines.append(line.format(**settled))
    if (share := result.get("engaged_share", 1)) < 1:
        lines.append(f"  bridge     flew only {share:.1%} of the time; mavlink.log says why")
    return lines
