"""The reference engine: the trainer's scorer on the merged model. It runs any bundle."""

import time
from collections.abc import Sequence

import torch

from narcp_ros.core.state import Floats
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.interface import Reading
from narcp_ros.policy.joint import score_composite
from narcp_ros.policy.language import Writer
from narcp_ros.policy.network import load_merged, narrow
from narcp_ros.policy.scorer import Scorer, ask
from narcp_ros.tasks.flight.scenarios import DEFAULT_COLOUR

PROBE_TOLERANCE = 0.01  # fp32 differs between machines by far less


class TorchEngine:
    name = "torch"

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        if threads:
            torch.set_num_threads(threads)
        self.writer = Writer(bundle.manifest.language)
        self.scorer = Scorer(*load_merged(bundle.manifest.base, bundle.folder))
        probes = bundle.probe_states()
        colours = [DEFAULT_COLOUR] * len(probes)
        reading = TorchEngine.read(self, self.writer.prompts(probes, colours), colours)
        bundle.check_probes(reading.probabilities, PROBE_TOLERANCE)

    def to_bf16(self, device: str) -> None:
        self.scorer = Scorer(narrow(self.scorer.model).to(device), self.scorer.tokenizer)

    def prepare(self, colour: str) -> None:
        """Nothing: a batch's shared prefixes are computed once within the batch."""

    @torch.no_grad()
    def read(self, prompts: Sequence[Sequence[str]], colours: Sequence[str]) -> Reading:
        started = time.perf_counter()
        texts = [text for three in prompts for text in three]
        questions = ask(self.scorer.tokenizer, texts, self.writer.words * len(prompts))
        tokens_ms = 1e3 * (time.perf_counter() - started)
        scores = self.scorer.answer(questions)
        logits, hidden = (
            part.unflatten(0, (-1, 3)).cpu().numpy() for part in (scores.log_probs, scores.hidden)
        )
        return Reading(logits, hidden, tokens_ms)

    @torch.no_grad()
    def read_composite(self, prompts: Sequence[str]) -> Floats:
        """The probabilities of all joint actions after each composite prompt, shape (N, K ** 3)."""
        return score_composite(self.scorer, self.writer, prompts).double().exp().cpu().numpy()
