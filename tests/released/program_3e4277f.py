"""A user's program, written against the docs of commit 3e4277f. Never change it to suit new code.

It runs in a copy of the folder `3e4277f/`, whose `code/` has those docs' own code and examples.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
from released_support import printed
from rosbags.highlevel import AnyReader

import narcp_ros.env  # noqa: F401  (registers the Gymnasium ids)
from narcp_ros import NarcpError, Order, OrderRefused, State, load_pilot
from narcp_ros.cli.main import main as narcp
from narcp_ros.core.state import States
from narcp_ros.evaluation import evaluate
from narcp_ros.orders.reader import load_reader
from narcp_ros.recordings import read_recording
from narcp_ros.safety.limits import Limits
from narcp_ros.tasks import FlightTask, NumberFormat, Observation
from narcp_ros.tasks.flight.task import scene_columns
from narcp_training.cli import main as narcp_train
from narcp_training.experiments.cli import main as narcp_experiments
from narcp_training.reader.cli import main as narcp_train_reader

WINGMAN = Path(__file__).with_name("3e4277f") / "wingman"  # as it was shipped then
FLAG = r"--[a-z][a-z-]+"
OTHER_PROGRAMS = {
    "narcp-train": narcp_train,
    "narcp-train-reader": narcp_train_reader,
    "narcp-experiments": narcp_experiments,
}
OWN_TASKS = {
    "lift": "lift:Lift",
    "landing": "examples.landing:Landing",
    "acrobot": "examples.acrobot:Acrobot",
}
# For each block of code in the docs, what it has worked out when it ends.
BLOCKS = {
    "method_1": "speed_mps.item()",
    "orders_1": "[order.readback, pilot.progress.order]",
    # On any engine. A later wingman may close in faster.
    "python_1": "[min(round(command.velocity[0]), 4), round(command.yaw_rate)]",
    "python_2": "evaluate(load_pilot('classical'), 'circle', episodes=2, seed=0)['precise']",
    "python_3": "info['candidate_rewards'].tolist()",  # the rest follows from a random action
    "reader_1": "order.readback",
    "ros_1": "[pilot.decision.prompts, pilot.decision.choices]",
    "simulators_1": "True",  # it asserts
    "your-own-task_1": "Lift().name",
    "your-own-task_2": "[info['prompts'], choice.actions.tolist()]",
}
FLIGHTS = {
    "wingman": None,
    "wingman follows": "follow target=van distance=6 height=2 side=left",
    "wingman orbits": "orbit target=van distance=6 height=2 speed=1 direction=cw",
    "fast": None,
    "fast follows": "follow target=van distance=6 height=2",
    "classical": None,
    "classical follows": "follow target=van distance=6 height=2 side=left",
    "classical orbits": "orbit target=van distance=6 height=2 speed=1 direction=cw",
}


def plain(found):
    """As JSON would hold it."""
    return json.loads(json.dumps(found))


def lay_out():
    """Puts the files where the docs have them."""
    Path("examples").mkdir()
    for name in ("acrobot", "landing"):
        shutil.copyfile(f"code/{name}.txt", f"examples/{name}.py")
    Path("examples/__init__.py").touch()  # so that the checkout's own are not taken
    shutil.copyfile("code/your-own-task_1.txt", "lift.py")
    Path("narcp_ros/policies").mkdir(parents=True)
    Path("narcp_ros/policies/wingman").symlink_to(Path("wingman").absolute())


def run_block(name):
    names = {}
    if name == "ros_1":  # the only block that is no whole program
        with AnyReader([Path("ros_recording")]) as bag:
            topics = [each for each in bag.connections if each.topic.endswith("narcp/decision")]
            topic, _, raw = next(bag.messages(topics))
            message = bag.deserialize(raw, topic.msgtype)
        pilot = load_pilot(f"narcp_ros/policies/{message.policy}", engine="onnx")
        names = {"np": np, "States": States, "message": message, "pilot": pilot}
    exec(compile(Path(f"code/{name}.txt").read_text(), name, "exec"), names)
    return plain(eval(BLOCKS[name], names))


def own_task(name):
    """The score of the best candidates, and what the stored bundle chooses."""
    import gymnasium

    task = OWN_TASKS[name]
    env = gymnasium.make("narcp/Task-v0", task=task)
    numbers, info = env.reset(seed=1)
    best = evaluate(load_pilot("oracle", task=task), episodes=1)
    pilot = load_pilot(f"runs/{name}", task=task, engine="torch")
    if name == "landing":
        command = pilot.decide(State((1, -0.5, 5)), State((0, 0, 2), (1, 0, 0)))
        found = [best["seconds"], command.velocity, pilot.decision.probabilities]
    else:
        columns = dict.fromkeys(("height", "shoulder", "elbow"), np.linspace(-3, 3, 13))
        found = [best["return"], pilot.choose(Observation(columns)).actions.tolist()]
    return plain([numbers.tolist(), info["prompts"], *found])


def fly(name, pinned=None):
    """The commands of 3 s behind a van that turns.

    The drone moves by the `pinned` commands, so that one difference cannot grow into many.
    """
    policy = WINGMAN if "wingman" in name else name.split()[0]
    pilot = load_pilot(policy, **({} if "classical" in name else {"engine": "onnx"}))
    if FLIGHTS[name]:
        pilot.order(FLIGHTS[name], targets=["van"])
    own, commands = np.array([0.0, 0, 20, 0, 0, 0, 0.1, 0]), []
    for step in range(30):
        sine, cosine = np.sin(0.03 * step), np.cos(0.03 * step)
        van = State(
            (7 + 5 * sine, 6 - 5 * cosine, 19 + 0.02 * step), (1.5 * cosine, 1.5 * sine, 0.2)
        )
        drone = State(tuple(own[:3]), tuple(own[3:6]), own[6], own[7])
        command = pilot.decide(drone, {"van": van}, standoff=5.0, dt_s=0.1)
        commands.append([round(float(x), 4) for x in (*command.velocity, command.yaw_rate)])
        own[[3, 4, 5, 7]] += 0.3 * ((pinned or commands)[step] - own[[3, 4, 5, 7]])
        own[[0, 1, 2, 6]] += 0.1 * own[[3, 4, 5, 7]]
    return commands


def refusal(call, *arguments):
    try:
        call(*arguments)
    except OrderRefused as refused:
        return refused.reason
    return None


def readings(folder, **options):
    """Of a reader that has learned four words of Spanish."""
    reader, targets = load_reader(folder, **options), ["cyclist", "van"]
    up, land, follow = (
        reader.read(words, targets) for words in ("sube cinco metros", "aterriza", "sigue van")
    )
    refused = refusal(reader.read, "hola", targets)
    return [up.verb, up.direction, up.distance_m, land.verb, follow.verb, follow.target, refused]


def typed_orders():
    lengths = {"distance_m": 4.126, "height_m": 2}
    steps = [
        Order(verb="orbit", target="van", speed_mps=1, direction="cw", **lengths),
        Order(verb="pass", target="van", side="left", distance_m=3, beyond_m=4),
        Order(verb="move", direction="up", distance_m=3, slope_deg=30),
        Order(verb="turn", direction="left", angle_deg=45),
    ]
    order = Order("move", altitude_m=20, then=steps)
    assert Order.from_json(order.to_json()) == order and order.readback
    names = "verb target side direction distance_m height_m beyond_m altitude_m speed_mps"
    names += " angle_deg slope_deg"
    return {
        "json": order.to_json(),
        "steps": [[getattr(step, name) for name in names.split()] for step in order.steps],
    }


def ordering():
    pilot, own, van = load_pilot("classical"), State((0, 0, 12)), State((6, 0, 10))

    def progress():
        now = pilot.progress
        told = (now.order.verb, now.step, now.target, now.place, now.done, now.lost)
        return [*told, bool(now.note)]

    order = pilot.check("approach target=van distance=6 height=2", ["van"])
    found = {"checked": [order.distance_m, pilot.progress.order]}
    pilot.give(order)
    for _ in range(30):
        pilot.decide(own, {"van": van})
    found["arrived"] = progress()
    pilot.order("follow target=van distance=8 height=2")
    pilot.decide(own, {"van": van})
    found["following"] = progress()
    hover = pilot.decide(own, {"van": None})
    found["lost"] = [pilot.progress.lost, bool(pilot.progress.note), *hover.velocity]
    pilot.resume()
    pilot.decide(own, {"van": van})
    found["resumed"] = progress()
    pilot.limits = Limits(min_separation=4.0)
    found["refused"] = [
        refusal(pilot.order, "follow target=van distance=1 height=0", ["van"]) is not None,
        refusal(pilot.order, "follow target=bus distance=6", ["van"]),
    ]
    pilot.reset(colour="blue")
    return found


def limits():
    values = {"min_separation": 2.0, "floor": 3.0, "ceiling": 50.0, "fence_radius": 40.0}
    values |= {"fence_center": (1.0, 2.0), "max_speed": 4.0, "max_climb": 1.0}
    values |= {"max_yaw_rate": 1.0, "max_acceleration": 3.0}
    return [[getattr(each, name) for name in values] for each in (Limits(), Limits(**values))]


def environments():
    import gymnasium

    found = {}
    for name in ("narcp/Pursuit-v0", "narcp/Station-v0"):
        options = {"sim": "builtin", "vehicle": "guided", "normalise_rewards": True}
        env = gymnasium.make_vec(name, 2, **options)
        env.reset(seed=0)
        observation, reward, _, _, info = env.step(np.ones_like(env.action_space.sample()))
        assert {"prompts", "candidate_rewards", "task_reward"} <= set(info)
        found[name] = [observation.tolist(), reward.tolist(), info["task_reward"].tolist()]
    return found


def prose():
    """The names, arguments and attributes that the docs' sentences and tables show."""
    assert issubclass(NarcpError, ValueError) and callable(scene_columns)
    for name in ["draw", "draw_training", "start_training", "measure", "decode", "judge", "score"]:
        assert callable(getattr(FlightTask, name)), name
    for name in ("score_units", "decoder", "controllers", "touches_target"):
        assert hasattr(FlightTask, name), name
    options = {"view": "joint", "actions": "discrete", "sample": True, "seed": 3, "threads": 1}
    pilot = load_pilot(policy="station", engine="torch", task="station", **options)
    pilot.decide(State((0, 0, 30)), State((8, 1, 31), (2, 0, 0)))
    decision = pilot.decision
    return plain(
        {
            "sampled": [decision.prompts, decision.choices, decision.probabilities],
            "pilots": [
                len(load_pilot(name).decide(State((0, 0, 9)), State((8, 1, 9))).velocity)
                for name in ("classical", "tuned", "oracle", "random", "hold")
            ],
            "knee": NumberFormat(scale=100, knee=0.2).knee,
            "typed orders": typed_orders(),
            "ordering": ordering(),
            "limits": limits(),
            "environments": environments(),
            "has episodes": bool(read_recording("ros_recording").episodes),
        }
    )


def flags(line):
    program, *words = line.split()
    return set(re.findall(FLAG, printed(OTHER_PROGRAMS.get(program, narcp), *words, "--help")))


def fields(path):
    """The fields and constants of a message or a service, without comments."""
    lines = path.read_text().splitlines()
    return [" ".join(words) for line in lines if (words := line.split("#")[0].split())]
