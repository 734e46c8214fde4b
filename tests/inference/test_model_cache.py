import errno
import os
import signal
import subprocess
import sys

import pytest

from narcp_ros.inference.cache import cached, compiled_model
from narcp_ros.support.errors import NarcpError

BUILD_AND_WAIT = """
from narcp_ros.inference.cache import cached
print(cached("readers", "a" * 24, lambda f: f if f.exists() else None, lambda f: f.mkdir()))
input()
"""


def opened(folder):
    return folder if folder.exists() else None


def build(folder):
    folder.mkdir()
    (folder / "weights").write_bytes(bytes(1000))


def test_the_cache_drops_the_model_of_any_kind_that_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path))
    monkeypatch.setenv("NARCP_CACHE_GB", "2500e-9")

    def use(kind, letter):
        return cached(kind, letter * 24, opened, build)

    (tmp_path / "engines/notes").mkdir(parents=True)  # not ours
    os.utime(use("readers", "a"), (1, 1))
    os.utime(use("engines", "b"), (2, 2))
    use("readers", "a"), use("readers", "c")
    assert sorted(p.name[0] for p in tmp_path.glob("*/*") if p.is_dir()) == ["a", "c", "n"]
    monkeypatch.setenv("NARCP_CACHE_GB", "lots")
    with pytest.raises(NarcpError, match="number of gigabytes"):
        use("readers", "a")


def test_a_full_disk_is_one_line(tmp_path, monkeypatch):
    def fail(_folder):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setenv("NARCP_CACHE", str(tmp_path))
    with pytest.raises(NarcpError, match=r"No space left.*make room"):
        compiled_model("readers", "a" * 24, tmp_path, opened, fail)


def test_a_killed_process_leaves_its_temporary_cache_only_until_the_next_start(tmp_path):
    (tmp_path / "file").touch()
    environment = {**os.environ, "NARCP_CACHE": f"{tmp_path}/file/cache", "TMPDIR": str(tmp_path)}

    def start():
        command, pipe = [sys.executable, "-uc", BUILD_AND_WAIT], subprocess.PIPE
        process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)
        return process, process.stdout.readline().strip()

    (running, kept), (killed, left) = start(), start()
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    assert os.path.isdir(left)
    start()[0].communicate("\n")
    assert os.path.isdir(kept) and not os.path.exists(left)
    running.communicate("\n")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
