"""One job in a process of its own: OUT PRESET METHOD SEED. It trains, then scores."""

import hashlib
import json
import sys
from pathlib import Path

from narcp_ros.policy.baselines import BASELINES
from narcp_ros.policy.bundle import open_bundle
from narcp_ros.support.console import run_guarded
from narcp_ros.support.errors import require
from narcp_ros.support.files import write_text
from narcp_training.experiments.plan import DRAWN_FLIGHTS, METHODS, PLAIN, PRESETS, Job
from narcp_training.experiments.results import Result

CURVES = ("states", "reward", "reward_turn", "reward_climb", "reward_speed")


def source(job: Job) -> str:
    """Changes when the job would give another result."""
    name, preset = job.method.name, job.preset
    if job.method.trained:
        name = job.config().model_dump_json(exclude={"evaluation"})
    elif name not in BASELINES:
        name = open_bundle(name).digest
    how = (name, job.episodes, preset.steps, preset.bias_states)
    return hashlib.sha256(repr(how).encode()).hexdigest()[:16]


def result_path(out: Path, job: Job) -> Path:
    return out / "results" / f"{job.name}.json"


def run_job(out: Path, job: Job) -> None:
    trainer = require("narcp_training.trainer", "train")
    from narcp_training.experiments import scoring
    from narcp_training.metrics import read_metrics

    run, training, curves, update = out / "runs" / job.name, {}, {}, None
    if job.method.trained:
        position = trainer.train(job.config(), run, resume=True)
        update = position.update_name
        training = position.model_dump(include={"states", "seconds"})
        records = read_metrics(run)
        curves = {name: tuple(round(record[name], 3) for record in records) for name in CURVES}
    elif job.method.name not in BASELINES:
        provenance = open_bundle(job.method.name).manifest.training
        update, training = provenance.update, {"states": provenance.states_seen}
    pilot_for = scoring.pilots(job, run)
    plain, scores = pilot_for(PLAIN), {}
    for trial in job.trials:
        same = (trial.view, trial.actions) == (PLAIN.view, PLAIN.actions)
        scores[trial.key] = scoring.score(plain if same else pilot_for(trial), trial, job)
    drawn = job.method.name in DRAWN_FLIGHTS and job.seed == 0
    result = Result(
        method=job.method.name,
        seed=job.seed,
        source=source(job),
        episodes=job.episodes,
        engine=plain.engine,
        update=update,
        training=training,
        curves=curves,
        scores=scores,
        flight=scoring.sample_flight(plain, job.preset) if drawn else (),
    )
    write_text(result_path(out, job), json.dumps(result.model_dump(mode="json")) + "\n")


if __name__ == "__main__":
    folder, preset_name, method_name, seed = sys.argv[1:]
    chosen = Job(METHODS[method_name], int(seed), PRESETS[preset_name])
    sys.exit(run_guarded(chosen.name, lambda: run_job(Path(folder), chosen)))
