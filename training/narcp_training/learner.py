"""The NAR-CP update: from a piece of experience to new weights."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from narcp_ros.core.state import Floats, Ints
from narcp_ros.policy.joint import divergence
from narcp_ros.policy.scorer import Vocabulary
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import Language, Task
from narcp_ros.tasks.observation import Observation
from narcp_training import losses
from narcp_training.config import Config
from narcp_training.models import Critic, LanguagePolicy, Policy
from narcp_training.optimiser import make_optimiser
from narcp_training.rewards import joint_rewards
from narcp_training.rollouts import Experience, Taken

CRITIC_STEPS = 4


class Diverged(NarcpError):
    def __init__(self) -> None:
        super().__init__(
            "Training diverged (the loss is not finite) and its last good checkpoint is kept; "
            "start a new run with a lower optimiser.learning_rate, or with the usual weights."
        )


class Tried(NamedTuple):
    """The actions that PPO judges. Each tensor has shape (states, samples)."""

    actions: Tensor
    log_probs: Tensor  # under the policy that drew them
    advantages: Tensor
    entropy_weight: float  # of the bonus, where the advantages do not hold it


class Learner:
    """Holds the policy, the critic and their optimisers.

    With several processes, all fly the same episodes and each runs the model on its share of
    every batch, so the result is that of one process.
    """

    def __init__(
        self, config: Config, task: Task, policy: Policy, critic: Critic, accelerator: Accelerator
    ) -> None:
        self.config, self.task, self.policy, self.critic = config, task, policy, critic
        self._accelerator = accelerator
        self._weights = [weight for weight in policy.parameters() if weight.requires_grad]
        self.optimiser = make_optimiser(policy, config.optimiser)
        self.critic_optimiser = torch.optim.Adam(
            self.critic.parameters(), config.ppo.critic_learning_rate
        )
        self.updates = 0
        self._vocabulary: Vocabulary | None = None  # of the consistency loss; None is the whole

    def _mine(self, rows: Ints) -> Ints:
        return rows[self._accelerator.process_index :: self._accelerator.num_processes]

    def _summed(self, tensor: Tensor) -> Tensor:
        if self._accelerator.num_processes == 1:
            return tensor
        total: Tensor = self._accelerator.reduce(tensor.to(self._accelerator.device), "sum")
        return total

    @torch.no_grad()
    def behaviour(self, seen: Observation) -> Floats:
        rows = self._mine(np.arange(len(seen)))
        log_probs = torch.zeros(len(seen), len(self.policy.writer.phrases))
        if len(rows):
            log_probs[rows] = self.policy(seen.take(rows)).cpu()
        log_probs = self._summed(log_probs).cpu()
        if log_probs.isnan().any():
            raise Diverged
        return log_probs.double().numpy()

    def check_finite(self) -> None:
        if not all(weight.isfinite().all() for weight in self._weights):
            raise Diverged

    def learn(
        self, experience: Experience, progress: float, rng: np.random.Generator, warm: bool = False
    ) -> dict[str, float]:
        """Update on one collection. `progress` runs from 0 to 1 over the run.

        In a `warm` start the update is the all-candidate one, whatever follows it.
        """
        config, seen = self.config, experience.seen
        writer = self.policy.writer
        rewards, normalised = joint_rewards(self.task, seen, writer.values, config.reward)
        taken = experience.taken if config.update == "ppo" and not warm else None
        if warm and config.ppo.gamma < 1:  # else PPO would begin with no baseline, and undo it
            expected = ((rewards / config.all_candidate.temperature).softmax(dim=1) * rewards).sum(
                1
            )
            self._fit_critic(seen, expected / (1 - config.ppo.gamma))
        start, end = config.ppo.entropy
        entropy_weight = start + (end - start) * progress
        tried = self._tried(seen, taken, rewards, entropy_weight, rng) if taken else None
        sums: defaultdict[str, float] = defaultdict(float)
        if config.consistency.weight:
            self._draw_vocabulary(seen, rng)

        def learn_from(batch: Ints, noise: Tensor, compared: int) -> Tensor:
            some = seen.take(batch)
            log_probs = self.policy(some).cpu()
            report = _describe(log_probs.detach(), normalised[batch], writer.language)
            if tried:
                log_ratio = log_probs.gather(1, tried.actions[batch]) - tried.log_probs[batch]
                loss = losses.clipped_ppo(log_ratio, tried.advantages[batch], config.ppo.clip)
                loss = loss.mean(dim=1)
                if tried.entropy_weight:
                    loss = loss - tried.entropy_weight * losses.entropy(log_probs)
                clipped = log_ratio.expm1().abs() > config.ppo.clip
                report["clipped_share"] = clipped.float().mean(dim=1)
            else:
                temperature = config.all_candidate.temperature
                loss = losses.all_candidate(log_probs, rewards[batch], temperature)
            if config.consistency.weight and compared:
                few = slice(compared)
                apart = self._consistency(some.take(few), log_probs[few].detach(), noise[few])
                padded = torch.nn.functional.pad(apart, (0, len(batch) - compared))
                report["consistency"] = padded / config.consistency.share
                loss = loss + config.consistency.weight * report["consistency"]
            for name, per_state in {**report, "loss": loss}.items():
                sums[name] += per_state.sum().item()
            return loss.sum()

        for _ in range(config.optimiser.epochs):
            batches = math.ceil(len(seen) / config.optimiser.batch_states)
            for batch in np.array_split(rng.permutation(len(seen)), batches):
                noise = torch.tensor(rng.random((len(batch), rewards.shape[1])))
                mine = self._mine(np.arange(len(batch)))
                compared, loss = int((mine < config.consistency.share * len(batch)).sum()), None
                if len(mine):
                    loss = learn_from(batch[mine], noise[mine], compared) / len(batch)
                self._step(loss, self._learning_rate(progress))
                self.updates += 1
        share = len(seen) * config.optimiser.epochs / self._accelerator.num_processes
        return {name: total / share for name, total in sums.items()}

    def _draw_vocabulary(self, seen: Observation, rng: np.random.Generator) -> None:
        """Once for a collection, from all of its states, so that every process draws the same."""
        assert isinstance(self.policy, LanguagePolicy)
        size = self.config.consistency.vocabulary
        self._vocabulary = self.policy.sample_vocabulary(seen, size, rng)

    def _consistency(self, seen: Observation, teacher: Tensor, noise: Tensor) -> Tensor:
        assert isinstance(self.policy, LanguagePolicy)
        joint_indices = self.policy.writer.joint_indices
        actions = losses.compared_actions(teacher, joint_indices, self.config.consistency, noise)
        with self.policy.scorer.using(self._vocabulary):
            composite = self.policy.composite(seen, actions).cpu()
        return divergence(teacher.gather(1, actions), composite)

    def _tried(
        self,
        seen: Observation,
        taken: Taken,
        rewards: Tensor,
        entropy_weight: float,
        rng: np.random.Generator,
    ) -> Tried:
        if (samples := self.config.ppo.samples) == 1 or taken.policy is None:
            flown = torch.tensor(taken.actions), torch.tensor(taken.log_probs).float()
            advantages = self._advantages(seen, taken, rewards)
            return Tried(flown[0][:, None], flown[1][:, None], advantages[:, None], entropy_weight)
        policy = torch.from_numpy(taken.policy).float()
        actions = losses.drawn_actions(policy, torch.tensor(rng.random((len(seen), samples))))
        log_probs = policy.gather(1, actions)
        advantages = losses.group_advantages(rewards.gather(1, actions), log_probs, entropy_weight)
        return Tried(actions, log_probs, advantages, 0.0)

    def _advantages(self, seen: Observation, taken: Taken, rewards: Tensor) -> Tensor:
        """GAE for the actions taken. The critic then learns from the same steps."""
        config = self.config
        live = torch.tensor(taken.live)
        reward, values = torch.zeros(live.shape), torch.zeros(len(live) + 1, live.shape[1])
        reward[live] = rewards[np.arange(len(seen)), taken.actions]
        reward += config.reward.sparse * torch.tensor(taken.outcomes.reward).float()
        with torch.no_grad():
            values[:-1][live], values[-1] = self.critic(seen), self.critic(taken.last)
        ended = torch.tensor(taken.outcomes.terminated) | ~live
        advantage = losses.advantages(
            reward, values, ended, config.ppo.gamma, config.ppo.gae_lambda
        )
        advantage, returns = advantage[live], (advantage + values[:-1])[live]
        self._fit_critic(seen, returns)
        if config.ppo.normalise_advantages:
            advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        return advantage

    def _fit_critic(self, seen: Observation, returns: Tensor) -> None:
        for _ in range(CRITIC_STEPS):
            self.critic_optimiser.zero_grad()
            (self.critic(seen) - returns).square().mean().backward()
            self.critic_optimiser.step()

    def _learning_rate(self, progress: float) -> float:
        config = self.config.optimiser
        warm = min(1.0, (self.updates + 1) / (config.warmup_updates + 1))
        cosine = (1 + math.cos(math.pi * progress)) / 2
        return (
            config.learning_rate * warm * (config.final_share + (1 - config.final_share) * cosine)
        )

    def _step(self, loss: Tensor | None, learning_rate: float) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate * group["factor"]
        self.optimiser.zero_grad()
        if loss is not None:
            self._accelerator.backward(loss)
        for weight in self._weights:
            gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = self._summed(gradient).to(weight.device)
        norm = torch.nn.utils.clip_grad_norm_(
            self._weights, self.config.optimiser.max_gradient_norm
        )
        if not norm.isfinite():
            raise Diverged
        self.optimiser.step()


def _describe(log_probs: Tensor, normalised: Tensor, language: Language) -> dict[str, Tensor]:
    """For each state: the policy's expected normalised reward, and each axis's entropy."""
    candidates = len(language.values[0])
    report = {"reward": (log_probs.exp() * normalised).sum(dim=1)}
    for index, axis in enumerate(language.axes):
        shape = (len(log_probs), candidates**index, candidates, -1)  # axes before, it, axes after
        marginal = log_probs.view(shape).logsumexp(dim=(1, 3))
        report[f"entropy_{axis}"] = losses.entropy(marginal)
        reward = normalised.view(shape).mean(dim=(1, 3))  # the other axes' average to zero
        report[f"reward_{axis}"] = (marginal.exp() * reward).sum(dim=1)
    return report
