"""The usual ways to run the merged model in PyTorch, in fp32."""

from collections.abc import Sequence
from typing import Any

import torch

from narcp_ros.policy.engines.interface import ModelOutput
from narcp_ros.policy.engines.torch_engine import TorchEngine
from narcp_ros.policy.model_pilot import ModelPilot
from narcp_ros.policy.pilot import Choice
from narcp_ros.policy.scorer import ask
from narcp_ros.tasks.interface import values_at
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.writer import Prefixes


class Eager:
    """One row for each prompt, or with `per_action` one for each candidate with full logits."""

    shortfall = ""

    def __init__(self, reference: TorchEngine, per_action: bool) -> None:
        self.name = "per_action" if per_action else "torch"
        self._reference, self._per_action = reference, per_action

    def prepare(self, prefixes: Prefixes) -> None:
        """These keep nothing between decisions."""

    @torch.no_grad()
    def read(self, prompts: Sequence[Sequence[str]], prefixes: Sequence[Prefixes]) -> ModelOutput:
        scorer = self._reference.scorer
        questions = ask(scorer.tokenizer, prompts[0], self._reference.writer.words)
        if self._per_action or not all(question.one_token for question in questions):
            scores = scorer.answer(questions, plain=self._per_action)
            return ModelOutput(scores.log_probs[None].numpy(), scores.hidden[None].numpy(), 0.0)
        width = max(question.start for question in questions)
        tokens = torch.tensor([[*q.sequences[0][:-1], *[0] * (width - q.start)] for q in questions])
        states = scorer.model.base_model(input_ids=tokens, use_cache=False).last_hidden_state
        hidden = states[
            torch.arange(len(questions)), [question.start - 1 for question in questions]
        ]
        words = torch.tensor([[sequence[-1] for sequence in q.sequences] for q in questions])
        return ModelOutput(
            scorer.logits(hidden[:, None], words)[None].numpy(), hidden[None].numpy(), 0.0
        )


class Generating(ModelPilot):
    """The model writes the action after the composite prompt, held to valid words."""

    runner: TorchEngine

    @torch.no_grad()
    def choose(self, seen: Observation) -> Choice:
        scorer, prompts = self.runner.scorer, self.writer.composite_prompts(seen)
        if not hasattr(self, "_phrases"):  # tokenised once, which only helps this way
            (question,) = ask(scorer.tokenizer, prompts, [self.writer.phrases])
            self._phrases = [sequence[question.start :] for sequence in question.sequences]
        tokens = torch.tensor([scorer.tokenizer.backend_tokenizer.encode(prompts[0]).ids])
        start, end = tokens.shape[1], scorer.tokenizer.eos_token_id

        def allowed(_row: int, so_far: Any) -> list[int]:
            written = tuple(so_far[start:].tolist())
            done = len(written)
            return [p[done] for p in self._phrases if p[:done] == written and p[done:]] or [end]

        output = scorer.model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=max(map(len, self._phrases)),
            do_sample=False,
            prefix_allowed_tokens_fn=allowed,
            pad_token_id=end,
        )
        phrase = tuple(token for token in output[0, start:].tolist() if token != end)
        indices = self.writer.joint_indices[[self._phrases.index(phrase)]]
        return Choice(values_at(self.values, indices), indices, prompts=[prompts])
