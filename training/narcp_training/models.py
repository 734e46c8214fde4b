"""What is trained: the language policy, the MLP that controls for it, and the critic."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn

from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.joint import outer_sum, score_axes, score_composite
from narcp_ros.policy.network import load_base
from narcp_ros.policy.scorer import Vocabulary, ask
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks import Observation, Task
from narcp_ros.tasks.language import fields_of
from narcp_ros.tasks.writer import Writer
from narcp_training.config import Config, ModelConfig
from narcp_training.letters import in_order, letter_tokens, swapped_in, unwrap_letters
from narcp_training.scorer import TrainingScorer

SURVEYED_STATES, SURVEYED_PHRASES = 2, 7


def _mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


class Critic(nn.Module):
    """The value of a numeric state."""

    def __init__(self, task: Task, example: Observation) -> None:
        super().__init__()
        self._features = task.features
        self.net = _mlp(task.features(example).shape[1], 64, 64, 1)

    def forward(self, seen: Observation) -> Tensor:
        value: Tensor = self.net(torch.tensor(self._features(seen)).float())
        return value[:, 0]


class MlpPolicy(nn.Module):
    """A small network for each axis, on the numbers that its prompt would show."""

    def __init__(self, writer: Writer) -> None:
        super().__init__()
        self.writer, language = writer, writer.language
        self._shown = [
            [i for i, name in enumerate(language.numbers) if name in fields_of(axis.prompt)]
            for axis in language.axes.values()
        ]
        candidates = writer.values.shape[1]
        self.nets = nn.ModuleList(_mlp(len(shown), 64, 64, candidates) for shown in self._shown)

    def forward(self, seen: Observation) -> Tensor:
        numbers = torch.tensor(np.arcsinh(self.writer.numbers(seen) / 3)).float()
        logits = [net(numbers[:, shown]) for shown, net in zip(self._shown, self.nets, strict=True)]
        return outer_sum(torch.stack(logits, dim=1).log_softmax(dim=2))


class LanguagePolicy(nn.Module):
    """A base model with a LoRA adapter, as a distribution over joint actions."""

    def __init__(self, config: Config, device: torch.device, start: Bundle | None) -> None:
        super().__init__()
        self.writer = Writer(config.language)
        self.view = config.model.view
        model, tokenizer = load_base(config.model.base, training_dtype(config.model, device))
        if device.type == "cpu":  # the fused kernel's backward pass is slower on rows this short
            model.set_attn_implementation("eager")
        self.adapted: Any
        if start:
            self.adapted = PeftModel.from_pretrained(model, str(start.folder), is_trainable=True)
        else:
            norm_name = _soften(model, config.model.logit_scale)
            if letters := letter_tokens(config.language, tokenizer):
                embeddings = model.get_input_embeddings().weight.data
                embeddings[letters] = in_order(embeddings[letters].cpu()).to(embeddings.device)
            lora = LoraConfig(
                r=config.model.lora_rank,
                lora_alpha=config.model.lora_alpha,  # type: ignore[arg-type]
                target_modules="all-linear",
                modules_to_save=[norm_name] if norm_name else None,
                trainable_token_indices=letters or None,  # so that the adapter saves them
                task_type="CAUSAL_LM",
                fan_in_fan_out=any(type(part).__name__ == "Conv1D" for part in model.modules()),
            )
            self.adapted = get_peft_model(model, lora)
        self._wrappers = unwrap_letters(model)
        self.adapted.to(device).eval()  # no dropout: rollout and update must agree
        for module in self.adapted.modules():
            if hasattr(module, "cast_input_dtype_enabled"):
                module.cast_input_dtype_enabled = False  # autocast would only cast it back
        if config.model.gradient_checkpointing:
            model.activation_checkpointing_enable()
            for module in model.modules():
                if getattr(module, "gradient_checkpointing", False):
                    module.training = True  # of the layer alone, which leaves dropout off
        self.scorer = TrainingScorer(self.adapted, tokenizer)

    def forward(self, seen: Observation) -> Tensor:
        """Log-probabilities of all joint actions, shape (N, K ** axes)."""
        if self.view == "composite":
            return self.composite(seen)
        prompts = self.writer.prompts(seen)
        return outer_sum(score_axes(self.scorer, self.writer, prompts).log_probs)

    def save_adapter(self, folder: Path) -> None:
        with swapped_in(self.scorer.model, self._wrappers):
            self.adapted.save_pretrained(folder, save_embedding_layers=False)

    def composite(self, seen: Observation, actions: Tensor | None = None) -> Tensor:
        prompts = self.writer.composite_prompts(seen)
        return score_composite(self.scorer, self.writer, prompts, actions)

    def sample_vocabulary(
        self, seen: Observation, size: int, rng: np.random.Generator
    ) -> Vocabulary:
        """A sample that suits the composite prompts of these states."""
        prompts = self.writer.composite_prompts(seen.take(rng.choice(len(seen), SURVEYED_STATES)))
        phrases = [
            self.writer.phrases[i] for i in rng.choice(len(self.writer.phrases), SURVEYED_PHRASES)
        ]
        return self.scorer.sample_vocabulary(prompts, phrases, size, rng.random())

    def check_language(self, seen: Observation, colours: Sequence[str]) -> None:
        """Refuse candidates that tokenise alike, and prompts that overflow the model."""
        writer, one = self.writer, seen.take([0]).with_labels(colour=max(colours, key=len))
        texts, candidates = writer.prompts(one)[0], [*writer.words]
        if writer.language.composite:
            texts += writer.composite_prompts(one)
            candidates.append(writer.phrases)
        limit = getattr(self.scorer.model.config, "max_position_embeddings", None)
        questions = ask(self.scorer.tokenizer, texts, candidates)
        for text, phrases, question in zip(texts, candidates, questions, strict=True):
            first_with: dict[tuple[int, ...], str] = {}
            for phrase, tokens in zip(phrases, question.sequences, strict=True):
                if first_with.setdefault(tokens, phrase) != phrase:
                    raise NarcpError(
                        f"The candidates {first_with[tokens]!r} and {phrase!r} tokenise alike; "
                        "change one of them."
                    )
                if limit and len(tokens) > limit:
                    raise NarcpError(
                        f"The prompt {text[:40]!r} takes {len(tokens)} tokens with its candidate, "
                        f"and the model holds {limit}; shorten it."
                    )


def _soften(model: Any, scale: float) -> str | None:
    """Scale the logits through the final norm, and name it so that the adapter saves it.

    A model cut to its first layers starts almost certain of one word: PPO would never try the
    others, and each step would swing the logits too far.
    """
    if scale == 1:
        return None
    norms = [
        (name, module)
        for name, module in model.named_modules()
        if "norm" in type(module).__name__.lower() and not any(map(str.isdigit, name.split(".")))
    ]
    if not norms:
        raise NarcpError("This model has no final norm to scale; set model.logit_scale to 1.")
    name, norm = norms[-1]
    for weight in norm.parameters():
        weight.data *= scale
    return str(name)


def training_dtype(config: ModelConfig, device: torch.device) -> torch.dtype:
    """`auto` takes bf16 only where the hardware multiplies it: emulated, it is slower than fp32."""
    if config.precision != "auto":
        return torch.bfloat16 if config.precision == "bf16" else torch.float32
    if device.type == "cuda":
        pays = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        in_use = (
            torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
        pays = device.type == "cpu" and in_use and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if pays else torch.float32


Policy = LanguagePolicy | MlpPolicy
