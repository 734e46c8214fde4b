"""Whether a pilot was trained for the vehicle that it is given."""

from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.limits import Limits

PAPERS_POLICIES = ("fast", "full")


def mismatch(pilot: Pilot, limits: Limits) -> str | None:
    """A warning, if the limits describe another vehicle than the only one that the pilot knows."""
    usual = vars(Limits())
    other = any(usual[name] != value for name, value in vars(limits).items() if "vehicle" in name)
    if not (other and pilot.name in PAPERS_POLICIES):
        return None
    return (
        f"{pilot.name} was trained on the benchmark's quick vehicle only, and swings back and "
        "forth on a real autopilot; use policy:=wingman."
    )
