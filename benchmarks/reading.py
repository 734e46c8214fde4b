"""What ten times the samples cost each reader: CPU time and peak memory, as JSON.

python benchmarks/reading.py [--samples N]
"""

import argparse
import json
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from narcp_ros.recordings import read_recording

sys.path.append(str(Path(__file__).parents[1] / "tests" / "recordings"))
import exported_files as exported
import flight_files as files

REPEATS = 3


def flight(write, **options):
    def save(path, count):
        t = files.times(count / 20)
        rows = {"/odom": files.pursuer(t)} if write is files.write_bag else files.pursuer(t)
        return write(path, t, rows, **options)

    return save


def content(make):
    def save(path, count):
        made = make(count)
        path.write_bytes(made if isinstance(made, bytes) else made.encode())
        return path

    return save


def plotjuggler(count):
    header = "__time,/imu/x," + exported.columns("/odom/pose/pose/position/", "x y z")
    return exported.table(header, lambda t: [(t, 1, "", "", ""), (t, "", t, 0, 5)], count / 10)


def motive(count):
    header = ("Marker,Marker,Marker", "m,m,m", "Position,Position,Position", "X,Y,Z")
    return exported.motive(*header, lambda t: (200 * t, 1000, 0), seconds=count / 10)


READERS = {
    **{kind: flight(files.write_bag, kind=kind) for kind in ("mcap", "sqlite", "ros1")},
    **{
        name: flight(getattr(files, f"write_{name}"))
        for name in ("ulog", "ardupilot", "tum", "csv")
    },
    "plotjuggler": content(plotjuggler),
    "motive": content(motive),
    "gpx": content(exported.gpx),
    "tlog": content(lambda count: exported.tlog(count // 4)),
}


def cost(path):
    """Of the reading alone: the first round, which imports libraries, is never the least."""
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        read_recording(path, quiet=True)
        seconds.append(time.process_time() - started)
    tracemalloc.start()
    read_recording(path, quiet=True)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak_bytes / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000, help="of the smaller file")
    count, results = parser.parse_args().samples, {}
    with tempfile.TemporaryDirectory() as folder:
        for name, save in READERS.items():
            small, large = (cost(save(Path(folder, f"{name}{n}"), n)) for n in (count, 10 * count))
            results[name] = {
                "cpu_s": round(large[0], 3),
                "cpu_ratio": round(large[0] / small[0], 1),
                "peak_mb": round(large[1], 1),
                "memory_ratio": round(large[1] / small[1], 1),
            }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
