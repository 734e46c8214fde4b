"""MAVLink 2 signing: the key's file, and the clock that signatures carry."""

import hashlib
import re
import time
from pathlib import Path

from narcp_ros.support.errors import NarcpError, first_line

MAX_FILE_BYTES = 1024
EPOCH_S = 1_420_070_400  # 1 January 2015
FIX = "give a file of one line, with the vehicle's signing passphrase or its key as 64 hex digits"


def read_key(path: Path) -> bytes:
    """The 32 bytes. A passphrase is hashed with SHA-256, as ground stations do."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise NarcpError(f"The key {path} is no file of at most {MAX_FILE_BYTES} bytes; {FIX}.")
        text = path.read_text(encoding="utf-8-sig").strip()
    except UnicodeError:  # whose own text would show a byte of the key
        raise NarcpError(f"The key {path} is not UTF-8 text; {FIX}.") from None
    except OSError as error:
        raise NarcpError(f"Cannot read the key {path} ({first_line(error)}); {FIX}.") from error
    if len(text.splitlines()) != 1:
        raise NarcpError(f"The key {path} has {len(text.splitlines())} lines; {FIX}.")
    if re.fullmatch(r"[0-9a-fA-F]{64}", text):
        return bytes.fromhex(text)
    return hashlib.sha256(text.encode()).digest()


def timestamp() -> int:
    """Now, in a signature's units of 10 microseconds."""
    return max(0, int((time.time() - EPOCH_S) * 1e5))
