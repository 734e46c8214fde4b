"""What the tests of both releases share. Unlike the programs, it may follow the code."""

import io
import json
import os
import random
import subprocess
import sys
from contextlib import redirect_stdout, suppress

import numpy as np
import pytest
from safetensors.numpy import load_file

from narcp_ros import State
from narcp_ros.cli.main import main as narcp


def states(count):
    """Own and target states and a stand-off, from nearly perfect to far astray."""
    draw = random.Random(0).random  # whose stream, unlike numpy's, is promised to stay

    def around(size, count=3):
        return np.array([size * (2 * draw() - 1) for _ in range(count)])

    for number in range(count):
        size = (0.1, 0.3, 1.0, 6.0)[number % 4]
        standoff_m, yaw, velocity = 3 + 5 * draw(), around(np.pi, 1)[0], around(2)
        own = State((0, 0, 30), tuple(velocity + around(size / 2)), yaw, around(0.5, 1)[0])
        ahead = np.array([standoff_m * np.cos(yaw), standoff_m * np.sin(yaw), 30])
        yield own, State(tuple(ahead + around(size)), tuple(velocity)), standoff_m


def choices(pilot, count=1000):
    """The candidates that the pilot takes in each state, as in '203 441 ...'."""
    taken = []
    for own, target, standoff_m in states(count):
        pilot.reset()
        pilot.decide(own, target, standoff=standoff_m)
        taken.append("".join(map(str, pilot.decision.indices)))
    return " ".join(taken)


def printed(program, *words):
    with redirect_stdout(io.StringIO()) as out, suppress(SystemExit):
        assert not program(list(map(str, words)))
    return out.getvalue()


def command(*words):
    return json.loads(printed(narcp, *words, "--json"))


def assert_holds(now, then, where=""):
    """All that was there is there still, and equal. Keys may have been added."""
    if isinstance(then, dict):
        assert set(then) <= set(now), where
        for key in then:
            assert_holds(now[key], then[key], f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    else:
        assert now == (pytest.approx(then, abs=2e-4) if isinstance(then, float) else then), where


def assert_resumes(train):
    """The run `unfinished` goes on to its end, with the optimiser's state that it stored."""
    before = load_file("unfinished/checkpoint.safetensors")
    result = train("--out", "unfinished", "--resume")
    assert (result["states"], result["update"]) == (32, "ppo")
    after = load_file("unfinished/checkpoint.safetensors")
    steps = [name for name in before if name.startswith("policy.") and name.endswith("/step")]
    assert steps and all(after[name] == 2 * before[name] for name in steps)


def without_torch(scratch, *words):
    """Runs Python as on a drone, with an empty cache. Returns its output."""
    for name in ("torch", "transformers", "peft"):  # a file, so that child processes lack them too
        (scratch / f"{name}.py").write_text("raise ImportError('not on this drone')")
    path = os.pathsep.join([str(scratch), *filter(None, sys.path)])
    done = subprocess.run(
        [sys.executable, *words],
        env={**os.environ, "PYTHONPATH": path, "NARCP_CACHE": str(scratch / "cache")},
        capture_output=True,
        text=True,
        cwd=scratch,
    )
    assert done.returncode == 0, done.stderr
    assert "damaged" not in done.stderr and not list(scratch.glob("cache/**/compiled.json"))
    return done.stdout
