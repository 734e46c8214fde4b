"""The compiler's process: BUNDLE FOLDER THREADS PARENT_PID. Status 3: it cannot be compiled."""

import os
import sys
import threading
import time
from pathlib import Path

from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.engines.interface import Unavailable
from narcp_ros.support.errors import NarcpError, require


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main(bundle: str, folder: str, threads: str, parent: str) -> int:
    threading.Thread(target=_leave_with, args=(int(parent),), daemon=True).start()
    try:
        compiler = require("narcp_ros.policy.engines.compiler", "torch")
        compiler.compile_bundle(open_bundle(Path(bundle)), Path(folder), int(threads))
    except NarcpError as error:
        print(error, file=sys.stderr)
        return 3 if isinstance(error, Unavailable) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
