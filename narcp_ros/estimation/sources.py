"""Which topics hold the states, and how far to trust them."""

import re
from dataclasses import dataclass

from narcp_ros.support.errors import NarcpError

TARGET_SOURCES = ("auto", "odom", "pose", "fix")
ACCEPT_LEAPS = ("none", "target", "all")
TRUST_HEIGHT = ("auto", "always", "never")
ONLY_TARGET = "target"  # the name and the topics' prefix, where no target is named
MAX_TARGETS = 16


@dataclass(frozen=True)
class Sources:
    """Each field is the policy node's parameter of that name."""

    state_timeout: float = 0.5
    fix_timeout: float = 1.5
    target_source: str = "auto"
    target_position_noise: float = 0.05
    uav_twist_frame: str = "body"
    target_twist_frame: str = "body"
    targets: tuple[str, ...] = ()
    accept_leaps: str = "none"
    trust_height: str = "auto"
    max_position_noise: float = 25.0
    max_target_depth: float = 40.0
    give_up_distance: float = 0.0

    def prefixes(self) -> dict[str, str]:
        """Each target's name in words, and what its topics begin with."""
        if len(self.targets) > MAX_TARGETS:
            raise NarcpError(f"There are {len(self.targets)} targets; name at most {MAX_TARGETS}.")
        prefixes: dict[str, str] = {}
        for given in self.targets:
            token = "_".join(given.split())
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", token):
                raise NarcpError(
                    f"{given!r:.70} in targets cannot be part of a topic's name; use up to 64 "
                    "letters, digits and underscores, starting with a letter."
                )
            name = " ".join(token.replace("_", " ").split())
            if name.lower() in map(str.lower, prefixes):
                raise NarcpError(f"targets has {name} twice; give each target its own name.")
            prefixes[name] = f"targets/{token}"
        return prefixes or {ONLY_TARGET: ONLY_TARGET}


# For a node that only watches: nobody would resume it, and it shows altitudes as they are sent.
WATCHING = Sources(accept_leaps="all", trust_height="always")
