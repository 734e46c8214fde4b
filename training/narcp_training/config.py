"""Every training setting. The defaults are NAR-CP as the experiments train it."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from narcp_ros.core.vehicle_file import VehicleSettings
from narcp_ros.inference.base_model import Base
from narcp_ros.support.errors import NarcpError, check_choice
from narcp_ros.support.schema import Share, Strict, validate
from narcp_ros.support.yaml_file import parse_yaml, read_yaml
from narcp_ros.tasks import Task
from narcp_ros.tasks.language import Language
from narcp_ros.tasks.registry import DEFAULT_TASK, find_task
from narcp_ros.tasks.setup import Setup, Variety

CONFIGS = Path(str(files("narcp_training.configs")))
MAX_EXTENDS = 8

MAX_COLLECTION_STATES = 100_000
MAX_COLLECTION_ACTIONS = 10**8  # each joint action of each state has a reward and a probability

# The upper ends are far beyond any use: they only keep a slip from overflowing a number or memory.
Count = Annotated[int, Field(ge=0, le=10**12)]
PositiveInt = Annotated[int, Field(ge=1, le=10**6)]
Width = Annotated[int, Field(ge=1, le=4096)]
PositiveFloat = Annotated[float, Field(ge=1e-12, le=1e12)]
Weight = Annotated[float, Field(ge=0, le=1e12)]
Seconds = Annotated[float, Field(gt=0, le=5)]


class ModelConfig(Strict):
    kind: Literal["language", "mlp"] = "language"  # mlp: the control, on the prompts' numbers
    base: Base = Base()
    view: Literal["joint", "composite"] = "joint"  # composite: one whole prompt, as in TWOSOME
    lora_rank: Width = 16
    lora_alpha: PositiveFloat = 32
    precision: Literal["auto", "fp32", "bf16"] = "auto"  # auto: bf16 where the hardware has it
    gradient_checkpointing: bool = False
    logit_scale: PositiveFloat = 0.12  # of the base model's logits at the start


class RewardConfig(Strict):
    dense: Weight = 1.0  # of phi(s') - phi(s)
    sparse: Weight = 0.0  # of the task's own reward (pursuit: 1 for a precise step); not normalised
    normalise: bool = True  # NAR
    min_std: Weight = 0.0  # a floor on NAR's sigma
    lookahead_s: tuple[Seconds, ...] = ()  # for each axis, in a task that looks ahead
    power: float = Field(default=1.0, gt=0, le=20)  # phi = -|error| ** power
    axis_weights: tuple[Weight, ...] = ()  # by default 1 for each axis


class PpoConfig(Strict):
    clip: PositiveFloat = 0.2
    gamma: Share = 0.5
    gae_lambda: Share = 0.95
    entropy: tuple[Weight, Weight] = (0.6, 0.55)  # the weight at the start and at the end
    normalise_advantages: bool = False
    critic_learning_rate: PositiveFloat = 3e-3
    # Actions drawn in each state. Above 1 they are each other's baseline, and there is no critic.
    samples: int = Field(default=1, ge=1, le=1024)


class AllCandidateConfig(Strict):
    temperature: PositiveFloat = 0.25


class ConsistencyConfig(Strict):
    weight: Weight = 5.0  # 0 turns CP off
    share: float = Field(default=1.0, gt=0, le=1)  # of each batch's states; they cost the most
    top_k: int = Field(default=4, ge=2)
    # Top-k says nothing of other actions. To fly the composite view, also compare on
    neighbours: Count = 3  # this many that differ from the best on one axis,
    random: Count = 1  # and this many of any kind.
    vocabulary: Count = 1024  # tokens drawn to stand for all in the phrases' softmax; 0 takes all


class OptimiserConfig(Strict):
    kind: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    attention_factor: PositiveFloat = 4.0  # on it, for queries and keys: they must find the digits
    warmup_updates: Count = 20
    final_share: Share = 0.05  # of the learning rate, reached by a cosine
    max_gradient_norm: PositiveFloat = 1.0
    batch_states: PositiveInt = 16
    epochs: PositiveInt = 1


class RolloutConfig(Variety):
    scenario: str | None = None  # null: the task's first
    environments: int = Field(default=16, ge=1, le=4096)
    steps: PositiveInt = 4  # of each environment between two updates of the policy
    collections: PositiveInt = 6  # of `steps` in a round; each round starts new episodes


class RecordingsConfig(Strict):
    paths: tuple[str, ...] = ()
    share: Share = 1.0  # of the states; the rest are simulated


class ContinuousConfig(Strict):
    states: Count = 0  # to fit the continuous head on, after the policy; 0 fits none
    lookahead_s: tuple[Seconds, ...] = ()  # by default the reward's
    width: Width = 64
    updates: PositiveInt = 3000


class EvaluationConfig(Strict):
    times: Count = 5  # in a run, the last at its end; a short run has fewer
    episodes: int = Field(default=4, ge=1, le=4096)


class Config(Strict):
    """A task changes these defaults by its `training`, and gives the language."""

    format_version: Literal[2] = 2
    task: str = DEFAULT_TASK  # a name, or module:Class
    seed: int = Field(default=0, ge=0, lt=2**64)
    states: Count = 10_000  # the budget; rounded up to whole rounds
    keep_every_states: Count = 0  # also keep a checkpoint after each such number; 0 keeps none
    update: Literal["ppo", "all_candidate"] = "ppo"
    warm_start_states: Count = 0  # the first so many of them take the all-candidate update
    actions: Literal["discrete", "continuous"] = "discrete"  # how the bundle flies unless told
    init: str | None = None  # a bundle to start from; its base, LoRA size and language are kept
    sim: str = "builtin"
    vehicle: VehicleSettings = VehicleSettings()  # of the look-ahead and the built-in simulator
    model: ModelConfig = ModelConfig()
    language: Language
    reward: RewardConfig = RewardConfig()
    ppo: PpoConfig = PpoConfig()
    all_candidate: AllCandidateConfig = AllCandidateConfig()
    consistency: ConsistencyConfig = ConsistencyConfig()
    optimiser: OptimiserConfig = OptimiserConfig()
    rollout: RolloutConfig = RolloutConfig()
    recordings: RecordingsConfig = RecordingsConfig()
    continuous: ContinuousConfig = ContinuousConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @model_validator(mode="before")
    @classmethod
    def _add_the_tasks_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(
            name := data.get("task", DEFAULT_TASK), str
        ):
            return data
        if data.get("format_version") == 1:  # version 2 only adds keys
            data = {**data, "format_version": 2}
        task = find_task(name)
        defaults = {
            "language": task.language.model_dump(mode="json"),
            "reward": {"axis_weights": [1.0] * len(task.language.axes)},
            "consistency": {} if task.language.composite else {"weight": 0},
        }
        if isinstance(language := data.get("language"), dict):
            for key in language:
                check_choice("key of language", key, defaults["language"])
        return merge(merge(defaults, dict(task.training)), data)

    def make_task(self) -> Task:
        reward, rollout = self.reward, self.rollout
        vehicle = self.vehicle.build()
        setup = Setup(rollout.scenario, None, vehicle, reward.lookahead_s, reward.power, rollout)
        return find_task(self.task)(setup)

    @model_validator(mode="after")
    def _check(self) -> Config:
        self.vehicle.build()
        for key, each in (
            ("reward.lookahead_s", self.reward.lookahead_s),
            ("reward.axis_weights", self.reward.axis_weights),
            ("continuous.lookahead_s", self.continuous.lookahead_s),
        ):
            if each and len(each) != len(self.language.axes):
                raise ValueError(f"{key} needs a value for each of {', '.join(self.language.axes)}")
        if self.consistency.weight and not self.language.composite:
            raise ValueError("consistency needs language.composite, or a weight of 0")
        has_sub_prompts = self.model.kind == "language" and self.model.view == "joint"
        if not has_sub_prompts and (self.consistency.weight or self.continuous.states):
            raise ValueError(
                "an mlp or a composite view needs consistency.weight and continuous.states at 0"
            )
        if (self.update == "all_candidate" or self.warm_start_states) and self.reward.sparse:
            raise ValueError("the sparse reward is known only for the action taken: use ppo")
        if self.ppo.samples > 1 and (self.ppo.gamma or self.reward.sparse):
            raise ValueError(
                "only one of a state's samples is flown, so several need ppo.gamma and "
                "reward.sparse at 0"
            )
        states = self.rollout.environments * self.rollout.steps
        most = min(MAX_COLLECTION_STATES, MAX_COLLECTION_ACTIONS // self.language.joint_actions)
        if states > most:
            raise ValueError(f"rollout.environments times rollout.steps must be {most:,} at most")
        compared = self.consistency.top_k + self.consistency.neighbours + self.consistency.random
        if self.consistency.weight and compared > self.language.joint_actions:
            raise ValueError("consistency compares more joint actions than there are")
        return self


def merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both_nested = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = merge(under[key], value) if both_nested else value
    return merged


def _read_extended(name: str | Path, beside: Path, depth: int = 0) -> dict[str, Any]:
    path = beside / name
    if not path.is_file() and (CONFIGS / f"{name}.yaml").is_file():
        path = CONFIGS / f"{name}.yaml"
    if depth > MAX_EXTENDS:
        raise NarcpError(f"{path}: `extends` goes round in a circle; remove one.")
    data = read_yaml(path)
    if "extends" not in data:
        return data
    if not isinstance(parent := data.pop("extends"), str) or not parent:
        raise NarcpError(f"{path}: extends names no file; give one, or remove the line.")
    return merge(_read_extended(parent, path.parent, depth + 1), data)


def names_task(name: str | Path) -> bool:
    """Whether a config, or one that it extends, says which task it is for."""
    return "task" in _read_extended(name, Path())


def setting(text: str) -> dict[str, Any]:
    """`a.b=1` as {"a": {"b": 1}}."""
    key, equals, value = text.partition("=")
    if not equals:
        raise NarcpError(f"--set {text!r} has no value; write it as key=value, like states=2000.")
    nested = parse_yaml(value, f"--set {key}")
    for part in reversed(key.strip().split(".")):
        nested = {part: nested}
    return dict(nested)


def load_config(
    name: str | Path | None = "fast",
    changes: Sequence[dict[str, Any]] = (),
    changed_by: str = "the settings",
) -> Config:
    """Read a file or a committed config's name. Keys that it leaves out keep their defaults."""
    data = _read_extended(name, Path()) if name else {}
    changed, unchanged = data, data
    for change in changes:
        changed = merge(changed, change)
        if isinstance(task := change.get("task"), str):  # it decides which keys there are
            find_task(task)
            unchanged = {**data, "task": task}
    try:
        return validate(Config, changed, changed_by)
    except NarcpError as error:
        try:  # the file is to blame only if it has this fault without the changes
            validate(Config, unchanged, changed_by)
        except NarcpError as without:
            if name and str(without) == str(error):
                validate(Config, unchanged, name)
        raise


def differences(old: Any, new: Any, key: str = "") -> dict[str, tuple[Any, Any]]:
    """The dotted keys whose values differ, each with both values."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if old == new else {key: (old, new)}
    found: dict[str, tuple[Any, Any]] = {}
    for name in {**old, **new}:
        found |= differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    return found
