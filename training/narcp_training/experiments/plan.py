"""Which policies the experiments train, and which flights score each one."""

from dataclasses import dataclass, field
from typing import Any

from narcp_ros.tasks.flight.scenarios import EPISODE_STEPS
from narcp_ros.tasks.pursuit.scores import SUBTASKS
from narcp_training.config import CONFIGS, Config, load_config

UNSEEN = ("distance", "circle", "complex")
DRAWN_FLIGHTS = ("fast", "narcp", "classical")  # the figure shows the first that has run


@dataclass(frozen=True)
class Trial:
    """One evaluation. The policy bias is measured in the plain one."""

    task: str = "integrated"
    scenario: str = "straight"
    view: str | None = None  # None: the view that the policy was trained in
    actions: str = "discrete"

    @property
    def key(self) -> str:
        how = [word for word in (self.view, self.actions) if word not in (None, "discrete")]
        return "/".join([self.task, self.scenario, *map(str, how)])


PLAIN = Trial()
COMPOSITE = Trial(view="composite")
CONTINUOUS = Trial(actions="continuous")
ON_TASKS = tuple(Trial(task) for task in SUBTASKS)
ON_UNSEEN = tuple(Trial(scenario=name) for name in UNSEEN)


@dataclass(frozen=True)
class Method:
    name: str  # of a config in configs/methods, or of a pilot that needs no training
    label: str
    seeds: int = 1
    trials: tuple[Trial, ...] = ON_TASKS
    trained: bool = True
    first_seed_only: tuple[Trial, ...] = ()  # of its trials: ranking 125 phrases is slow
    max_episodes: int = 20  # fewer for the same reason


_EVERYWHERE = (*ON_TASKS, *ON_UNSEEN)
METHODS = {
    method.name: method
    for method in (
        Method("narcp", "NAR-CP", 3, (*_EVERYWHERE, COMPOSITE), first_seed_only=(COMPOSITE,)),
        Method("nar_only", "NAR only", 3),
        Method("cp_only", "CP only", 3),
        Method("neither", "neither", 3),
        Method("untuned", "untuned", 1, _EVERYWHERE),
        Method("all_candidate", "NAR-CP, all-candidate", 2, _EVERYWHERE),
        Method("mlp", "MLP", 1, _EVERYWHERE),
        Method("random_weights", "NAR-CP, random weights"),
        Method("twosome_dr", "TWOSOME-DR", 3, first_seed_only=ON_TASKS[:2], max_episodes=10),
        Method("twosome", "TWOSOME", max_episodes=10),
        Method("fast", "shipped `fast`", 1, (*_EVERYWHERE, COMPOSITE, CONTINUOUS), False),
        Method("fast_without_cp", "`fast` without CP", 1, (PLAIN,)),
        Method("full", "shipped `full`", 1, _EVERYWHERE, False),
        *(
            Method(name, f"`{name}`", 1, _EVERYWHERE, False)
            for name in ("classical", "oracle", "random", "hold")
        ),
    )
}


@dataclass(frozen=True)
class Preset:
    episodes: int
    bias_states: int
    max_seeds: int
    methods: tuple[str, ...] = tuple(METHODS)
    changes: dict[str, Any] = field(default_factory=dict)  # to every method's config
    steps: int = EPISODE_STEPS


PRESETS = {
    "paper": Preset(episodes=20, bias_states=512, max_seeds=3),
    # Shows that every part runs; its scores mean nothing.
    "quick": Preset(
        episodes=2,
        bias_states=8,
        max_seeds=1,
        methods=("narcp", "twosome_dr", "mlp", "classical", "random", "hold"),
        changes={"states": 32, "rollout": {"environments": 4, "collections": 1}},
        steps=10,
    ),
}


@dataclass(frozen=True)
class Job:
    method: Method
    seed: int
    preset: Preset

    @property
    def name(self) -> str:
        return f"{self.method.name}-{self.seed}" if self.method.trained else self.method.name

    @property
    def episodes(self) -> int:
        return min(self.preset.episodes, self.method.max_episodes)

    @property
    def trials(self) -> list[Trial]:
        skipped = self.method.first_seed_only if self.seed else ()
        return [trial for trial in self.method.trials if trial not in skipped]

    def config(self) -> Config:
        path = CONFIGS / "methods" / f"{self.method.name}.yaml"
        return load_config(path, [self.preset.changes, {"seed": self.seed}])


def jobs(preset: Preset, only: list[str] | None = None) -> list[Job]:
    """Every method's first seed comes first, so that a cut run already fills each table."""
    return [
        Job(METHODS[name], seed, preset)
        for seed in range(preset.max_seeds)
        for name in only or preset.methods
        if seed < METHODS[name].seeds
    ]
