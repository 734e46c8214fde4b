"""The trainer through the worker and the double. The small control model keeps it quick."""

from narcp_training.checkpoint import read_position
from narcp_training.cli import main
from narcp_training.metrics import read_metrics

SETTINGS = {
    "sim": "isaac",
    "states": 3072,
    "model.kind": "mlp",
    "consistency.weight": 0,
    "continuous.states": 0,
    "optimiser.learning_rate": 0.003,
    "rollout.environments": 64,
    "rollout.steps": 4,
    "rollout.collections": 2,
}


def test_a_run_survives_its_worker_and_the_reward_rises(double, tmp_path, monkeypatch, capsys):
    arguments = ["--out", str(tmp_path), *(f"--set={k}={v}" for k, v in SETTINGS.items())]
    monkeypatch.setenv("ISAAC_DOUBLE_FAULT", "die:200")  # a round is 80 physics steps
    assert main(arguments) == 2
    assert "The Isaac Gym worker died" in capsys.readouterr().err.splitlines()[-1]
    assert read_position(tmp_path).rounds == 2

    monkeypatch.delenv("ISAAC_DOUBLE_FAULT")
    assert main([*arguments, "--resume"]) == 0
    rewards = [record["reward"] for record in read_metrics(tmp_path)]
    assert len(rewards) == 6
    assert rewards[-1] > rewards[0] + 0.2
