"""Pilots by name."""

from functools import partial
from os import PathLike

from narcp_ros.orders.reader_process import read_for
from narcp_ros.policy.baselines import BASELINES
from narcp_ros.policy.pilot import Pilot
from narcp_ros.support.errors import check_choice
from narcp_ros.tasks.registry import TaskChoice, make_task

FLYING_POLICY = "wingman"  # the default wherever something flies; the benchmark's is `fast`
POLICY_HELP = (
    "wingman, fast, full, a bundle's folder, or classical, tuned[:VEHICLE], oracle, random or hold"
)
ENGINES = ("auto", "torch", "onnx", "int8", "cuda")
VIEWS = ("joint", "composite")
ACTIONS = ("auto", "discrete", "continuous")


def load_pilot(
    policy: str | PathLike[str] = "fast",
    *,
    engine: str = "auto",
    view: str = "joint",
    actions: str = "auto",
    sample: bool = False,
    seed: int = 0,
    threads: int = 2,
    task: TaskChoice | None = None,
) -> Pilot:
    """Load a pilot, ready to decide. Its reader loads with the first words that need it.

    Args:
        policy: A shipped name, a bundle's folder, or classical, tuned:VEHICLE, oracle, random
            or hold. The last five have no model, and ignore the options that concern one.
        engine: What runs the model. `auto` is int8, or a faster GPU, if it proves faithful.
        view: `joint` reads a prompt for each axis; `composite` reads one and ranks joint actions.
        actions: `discrete` takes the likeliest candidates. `continuous` reads the bundle's head or,
            in one made to fly without a head, averages the candidates by their probabilities.
            `auto` is the bundle's own choice, and `discrete` to sample or in the composite view.
        sample: Draw actions from the probabilities, to collect flights that PPO can learn from.
        seed: For sampled and random actions.
        threads: The most CPU threads that one decision uses. OMP_NUM_THREADS lowers it.
        task: A name, `module:Class` or the class. A bundle needs it only if its task is not
            installed; the pilots without a model fly the paper's task unless told.
    """
    check_choice("engine", engine, ENGINES)
    check_choice("view", view, VIEWS)
    check_choice("kind of actions", actions, ACTIONS)
    kind = "tuned" if isinstance(policy, str) and policy.startswith("tuned:") else policy
    if isinstance(kind, str) and kind in BASELINES:
        pilot: Pilot = BASELINES[kind](str(policy), seed, make_task(task) if task else None)
    else:
        from narcp_ros.policy.model_pilot import load_model_pilot

        pilot = load_model_pilot(policy, engine, view, actions, sample, seed, threads, task)
    pilot.read = partial(read_for, pilot.name)
    return pilot
