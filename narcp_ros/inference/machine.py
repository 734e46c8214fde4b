"""What this CPU is, for whatever is built or measured for it alone."""

import hashlib
import platform
from pathlib import Path


def cpu_description() -> tuple[str, list[str]]:
    """The CPU's name and features."""
    fields: dict[str, str] = {}
    if Path("/proc/cpuinfo").exists():
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            key, _, value = line.partition(":")
            fields.setdefault(key.strip(), value.strip())
    features = fields.get("flags", fields.get("Features", "")).split()
    return fields.get("model name", platform.machine()), features


def machine_digest(*more: object) -> str:
    return hashlib.sha256(repr((cpu_description(), more)).encode()).hexdigest()[:16]
