"""Reading YAML as people save it."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from narcp_ros.support.errors import NarcpError

MAX_BYTES = 1_000_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would keep the last of two equal keys without a word.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        if self.check_event(yaml.AliasEvent):
            self._aliases = getattr(self, "_aliases", 0) + 1
            if self._aliases > 20:  # nested aliases expand without bound
                raise yaml.MarkedYAMLError(problem="it has more than 20 aliases")
        return super().compose_node(parent, index)

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        # As in YAML 1.2. PyYAML would read 010 as 8, and 1:30 as 90.
        if ":" in node.value:
            return str(node.value)
        if node.tag.endswith("float"):
            return float(self.construct_yaml_float(node))
        padded = re.fullmatch(r"[-+]?0[\d_]+", node.value)
        return int(node.value.replace("_", "") if padded else self.construct_yaml_int(node))


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)


def parse_yaml(text: str, source: object) -> Any:
    text = text.replace("\u00a0", " ")
    text = re.sub(r"(?m)^[ \t]+|[ \t]+$|(?<=:)\t+", lambda run: run[0].expandtabs(2), text)
    try:
        return yaml.load(text, Loader=_Loader)
    except Exception as error:  # a value that does not fit its tag fails in many ways
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "unreadable text"
        raise NarcpError(f"{source}{where} is not valid YAML: {problem}; correct it.") from None


def read_yaml(path: Path | str) -> dict[str, Any]:
    """The mapping in a file of up to 1 MB, in UTF-8, UTF-16 or Windows-1252."""
    try:
        with open(path, "rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise NarcpError(f"Cannot read {path}: {error.strerror}; check the path.") from None
    if len(raw) > MAX_BYTES:
        raise NarcpError(f"{path} is over 1 MB, too large for settings; check the path.")
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    data = parse_yaml(text.replace("\r\n", "\n"), path)
    if not isinstance(data, dict):
        raise NarcpError(f"{path} holds no settings; write them as `key: value` lines.")
    return data
