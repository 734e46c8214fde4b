"""The bridge that speaks MAVLink to PX4 or ArduPilot."""

from collections.abc import Sequence
from pathlib import Path

from narcp_ros.bridges.mavlink.signing import read_key
from narcp_ros.nodes.bridge import BridgeNode
from narcp_ros.nodes.runner import run_node


class MavlinkNode(BridgeNode):
    def __init__(self) -> None:
        # Late, so that a missing pymavlink is one line and not a traceback.
        from narcp_ros.bridges.mavlink.client import MavlinkClient, MavlinkOptions
        from narcp_ros.bridges.mavlink.transport import FORMS

        super().__init__()
        params, default = self.params, MavlinkOptions()
        own = params.text("signing_key_file", "", "Sign with the key in it, and demand signatures")
        about = "The same for target_connection; empty: the pursuer's key; none: unsigned"
        target = params.text("target_signing_key_file", "", about) or own
        key, target_key = (
            None if name in ("", "none") else read_key(Path(name).expanduser())
            for name in (own, target)
        )
        options = MavlinkOptions(
            params.text("connection", default.connection, f"To the pursuer: {FORMS}"),
            params.text("target_connection", "", "To the target; empty: the pursuer's"),
            params.integer("system_id", default.system_id, "The pursuer's", 1, 255),
            params.integer("target_system_id", default.target_system_id, "0: no target", 0, 255),
            params.number("telemetry_hz", default.telemetry_hz, "Asked of both vehicles", 5, 100),
            self.geodetic,
            key,
            target_key,
        )
        self._client = MavlinkClient(options, self.frame, self.rules, self.publish)
        self.start(self._client.bridge, options.target_system_id > 0, options.telemetry_hz)

    def poll(self, now_s: float) -> None:
        self._client.poll(now_s)

    def link_status(self) -> dict[str, str]:
        return self._client.status()

    def close(self) -> None:
        super().close()
        self._client.close()


def main(argv: Sequence[str] | None = None) -> int:
    return run_node(MavlinkNode, argv)
