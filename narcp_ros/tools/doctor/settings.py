"""Judges the policy node's settings for a real vehicle. Its defaults are the simulator's."""

from collections.abc import Iterator

from narcp_ros.tools.doctor.findings import Finding
from narcp_ros.tools.monitor.survey import NodeSettings

FIXES = {
    "vehicle": "Set vehicle to any_stock, ardupilot, px4, or a file from `narcp fit`.",
    "confirm_orders": "Set confirm_orders to true.",
    "fence_radius": "Set fence_radius.",
}


def check_settings(settings: NodeSettings | None) -> Iterator[Finding]:
    if settings is None:
        for name in FIXES:
            fix = "Start the policy node in this namespace, as `narcp vehicle` does."
            yield Finding(name, "fail", "no policy node reports it", fix, name)
        return
    for name, passed, good, bad in (
        (
            "vehicle",
            not settings.brakes_as_nominal,
            f"the filter brakes for {settings.vehicle}",
            "the filter brakes for the simulator's nominal vehicle, which is too late",
        ),
        (
            "confirm_orders",
            settings.confirm_orders,
            "an order is flown only once it is confirmed",
            "a misread order would be flown at once",
        ),
        (
            "fence_radius",
            settings.fence_radius > 0,
            f"the filter keeps within {settings.fence_radius:g} m",
            "the filter has no fence",
        ),
    ):
        if passed:
            yield Finding(name, "ok", good, check=name)
        else:
            yield Finding(name, "fail", bad, FIXES[name], name)
