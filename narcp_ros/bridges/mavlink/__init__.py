"""MAVLink: connections, framing, the bridge's side of the protocol, and a stand-in autopilot."""
