"""Reading YAML 1.2 as people save it."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.events import AliasEvent

from narcp_ros.support.errors import NarcpError
from narcp_ros.support.text import decode_text

MAX_BYTES = 1_000_000
MAX_ALIASES = 20  # nested aliases expand without bound


def parse_yaml(text: str, source: object) -> Any:
    # YAML allows neither tabs nor the no-break spaces of a web page as indentation.
    text = text.replace("\r\n", "\n").replace("\u00a0", " ")
    text = re.sub(
        r"(?m)^[ \t]+|(?<![ \t])[ \t]+(?=#|$)|(?<=:)[ \t]+", lambda run: run[0].expandtabs(2), text
    )
    try:
        events = YAML(typ="safe", pure=True).parse(text) if "*" in text else ()
        if sum(isinstance(event, AliasEvent) for event in events) <= MAX_ALIASES:
            return YAML(typ="safe", pure=True).load(text)
    except Exception as error:  # a value that does not fit its tag fails in many ways
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = str(getattr(error, "problem", None) or "unreadable text")[:200]
        raise NarcpError(f"{source}{where} is not valid YAML: {problem}; correct it.") from None
    raise NarcpError(f"{source} has more than {MAX_ALIASES} aliases; write their values out.")


def read_yaml(path: Path | str) -> dict[str, Any]:
    """The mapping in a file of up to 1 MB."""
    try:
        with open(path, "rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise NarcpError(f"Cannot read {path}: {error.strerror}; check the path.") from None
    if len(raw) > MAX_BYTES:
        raise NarcpError(f"{path} is over 1 MB, too large for settings; check the path.")
    data = parse_yaml(decode_text(raw), path)
    if not isinstance(data, dict):
        raise NarcpError(f"{path} holds no settings; write them as `key: value` lines.")
    return data
