"""Long runs that go on where they were cut off."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import write_json


def kept(folder: Path | None, name: str, work: Callable[[], Any]) -> Any:
    """What `work` returns, which must suit JSON. With a folder, it is done once for each name."""
    if folder is None:
        return work()
    path = folder / f"{name}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_json(path, work())
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        raise NarcpError(f"{path} is damaged; delete it, and run again.") from None
