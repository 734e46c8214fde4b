"""The policy node's parameters."""

from typing import Any

from narcp_ros.estimation.odometry import TWIST_FRAMES
from narcp_ros.estimation.sources import ACCEPT_LEAPS, TARGET_SOURCES, TRUST_HEIGHT, Sources
from narcp_ros.nodes.parameters import Parameters
from narcp_ros.policy.loading import ACTIONS, ENGINES, FLYING_POLICY, VIEWS
from narcp_ros.tasks.registry import TASK_HELP


def pilot_options(params: Parameters) -> dict[str, Any]:
    """The arguments of `load_pilot`."""
    return {
        "policy": params.text(
            "policy",
            FLYING_POLICY,
            "A shipped policy, a bundle's folder, or a baseline such as classical.",
        ),
        "task": params.text("task", "", f"{TASK_HELP}; by default the policy's own.") or None,
        "engine": params.text("engine", ENGINES[0], "What runs the model.", ENGINES),
        "view": params.text("view", VIEWS[0], "Three short prompts, or one for all axes.", VIEWS),
        "actions": params.text("actions", ACTIONS[0], "The kind of commands.", ACTIONS),
        "sample": params.flag(
            "sample", False, "Draw actions at random, to record flights for PPO."
        ),
        "seed": params.integer("seed", 0, "For sampled and random actions.", 0, 2**32 - 1),
        "threads": params.integer("threads", 2, "The most CPU threads of one decision.", 1, 256),
    }


def sources(params: Parameters) -> Sources:
    usual = Sources()

    def twist_frame(whose: str) -> str:
        about = f"The frame of the twist on {whose}/odom. ROS's convention is body."
        return params.text(f"{whose}_twist_frame", TWIST_FRAMES[0], about, TWIST_FRAMES)

    return Sources(
        state_timeout=params.number(
            "state_timeout", usual.state_timeout, "The oldest state to fly on (s).", 0.01, 60
        ),
        fix_timeout=params.number(
            "fix_timeout", usual.fix_timeout, "The oldest target/fix to fly on (s).", 0.01, 60
        ),
        target_source=params.text(
            "target_source",
            usual.target_source,
            "The target's topic. auto takes the first of odom, pose and fix that is heard.",
            TARGET_SOURCES,
        ),
        target_position_noise=params.number(
            "target_position_noise",
            usual.target_position_noise,
            "Standard deviation of the noise on target/pose and target/fix (m).",
            1e-4,
            100,
        ),
        uav_twist_frame=twist_frame("uav"),
        target_twist_frame=twist_frame("target"),
        targets=tuple(
            params.texts("targets", "Names of the targets on targets/NAME/; none for target/.")
        ),
        accept_leaps=params.text(
            "accept_leaps",
            usual.accept_leaps,
            "Whose position may leap without a fault, as when one topic switches targets.",
            ACCEPT_LEAPS,
        ),
        trust_height=params.text(
            "trust_height",
            usual.trust_height,
            "Whether a target's height counts towards min_separation. always also takes a fix's "
            "altitude as it comes, with its datum and its steps.",
            TRUST_HEIGHT,
        ),
        max_position_noise=params.number(
            "max_position_noise",
            usual.max_position_noise,
            "A state whose covariance is wider is not flown on (m); 0 reads no covariance.",
            0,
            1e4,
        ),
        max_target_depth=params.number(
            "max_target_depth",
            usual.max_target_depth,
            "A target further below the frame's zero and the floor is a fault (m); 0 for any.",
            0,
            1e4,
        ),
        give_up_distance=params.number(
            "give_up_distance",
            usual.give_up_distance,
            "A target further beyond the stand-off is not chased (m); 0 for any.",
            0,
            1e5,
        ),
    )
