"""The reference engine: the trainer's scorer on the merged model. It runs any bundle."""

import time
from collections.abc import Sequence

import numpy as np
import torch

from narcp_ros.core.state import Floats
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.interface import ModelOutput
from narcp_ros.policy.joint import MOST_PHRASES, score_composite, search_composite
from narcp_ros.policy.network import load_merged, narrow
from narcp_ros.policy.scorer import Scorer, ask
from narcp_ros.tasks.writer import Prefixes, Writer

PROBE_TOLERANCE = 0.01  # fp32 differs between machines by far less


class TorchEngine:
    name = "torch"
    shortfall = ""

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        if threads:
            torch.set_num_threads(threads)
        self.writer = Writer(bundle.manifest.language)
        self.scorer = Scorer(*load_merged(bundle.manifest.base, bundle.folder))
        probes = bundle.probe_states()
        reading = TorchEngine.read(self, self.writer.prompts(probes), self.writer.prefixes(probes))
        bundle.check_probes(reading.probabilities, PROBE_TOLERANCE)

    def to_bf16(self, device: str) -> None:
        self.scorer = Scorer(narrow(self.scorer.model).to(device), self.scorer.tokenizer)

    def prepare(self, prefixes: Prefixes) -> None:
        """Nothing: a batch's shared prefixes are computed once within the batch."""

    @torch.no_grad()
    def read(self, prompts: Sequence[Sequence[str]], prefixes: Sequence[Prefixes]) -> ModelOutput:
        started = time.perf_counter()
        texts = [text for each in prompts for text in each]
        questions = ask(self.scorer.tokenizer, texts, self.writer.words * len(prompts))
        tokens_ms = 1e3 * (time.perf_counter() - started)
        scores = self.scorer.answer(questions)
        logits, hidden = (
            part.unflatten(0, (len(prompts), -1)).cpu().numpy()
            for part in (scores.log_probs, scores.hidden)
        )
        return ModelOutput(logits, hidden, tokens_ms)

    @torch.no_grad()
    def read_composite(self, prompts: Sequence[str]) -> Floats:
        """The probabilities of all joint actions after each composite prompt."""
        if self.writer.language.joint_actions > MOST_PHRASES:
            return np.array([search_composite(self.scorer, self.writer, text) for text in prompts])
        return score_composite(self.scorer, self.writer, prompts).double().exp().cpu().numpy()
