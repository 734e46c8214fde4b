"""The warm start, consistency on a share of the states, and bundles that fly the mean."""

import numpy as np
import pytest
from small_models import on, small_config

from narcp_ros import State, load_pilot
from narcp_training import losses
from narcp_training.learner import Learner
from narcp_training.trainer import train


def test_a_warm_start_then_ppo_flown_by_the_mean(tiny_qwen2, tmp_path, monkeypatch):
    calls = []

    def spy(owner, name):
        real = getattr(owner, name)

        def counted(*arguments):
            calls.append((name, len(result := real(*arguments))))
            return result

        monkeypatch.setattr(owner, name, counted)

    spy(losses, "all_candidate"), spy(losses, "clipped_ppo"), spy(Learner, "_consistency")
    changes = {
        "states": 8,
        "warm_start_states": 4,
        "actions": "continuous",
        "consistency": {"share": 0.5},
        "rollout": {"steps": 1, "collections": 1},
    }
    train(small_config(on(tiny_qwen2), changes), tmp_path)
    half = ("_consistency", 2)
    assert calls == [("all_candidate", 4), half, ("clipped_ppo", 4), half]

    pilot = load_pilot(tmp_path, engine="torch")
    assert pilot.bundle.manifest.training.update == "all_candidate+ppo"
    pilot.decide(State((0, 0, 30)), State((6, 1, 31)))
    chances = np.array(pilot.decision.probabilities)
    assert pilot.decision.actions == pytest.approx((chances * pilot.values).sum(axis=1))
    assert pilot.decision.indices == tuple(chances.argmax(axis=1))
    for options in ({"sample": True}, {"view": "composite"}, {"actions": "discrete"}):
        assert load_pilot(tmp_path, engine="torch", **options).actions == "discrete"
