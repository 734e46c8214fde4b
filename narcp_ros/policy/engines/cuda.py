"""The scorer on a GPU, in bf16 if it has that. One state's prompts replay a captured graph."""

import time
from collections.abc import Sequence

import torch

from narcp_ros.inference.errors import Unavailable
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines.interface import ModelOutput
from narcp_ros.policy.engines.torch_engine import TorchEngine
from narcp_ros.policy.scorer import Question, Scorer, ask
from narcp_ros.tasks.writer import Prefixes


class FixedShapePass:
    """One row for each prompt, in buffers that never move, as graph capture needs."""

    def __init__(self, scorer: Scorer, questions: Sequence[Question]) -> None:
        self._scorer, device = scorer, scorer.device
        self._width = max(question.start for question in questions)
        steps = torch.arange(self._width, device=device)
        self._tokens = torch.zeros(len(questions), self._width, dtype=torch.long, device=device)
        self._positions = steps.expand_as(self._tokens)
        self._visible = (steps[None] <= steps[:, None]).expand(len(questions), -1, -1)
        ends = [row * self._width + question.start - 1 for row, question in enumerate(questions)]
        self._ends = torch.tensor(ends, device=device)
        words = torch.tensor([[sequence[-1] for sequence in q.sequences] for q in questions])
        self._words = words.to(device)
        self._graph: torch.cuda.CUDAGraph | None = None
        if device.type == "cuda":
            self._capture()

    def _forward(self) -> None:
        self._hidden = self._scorer.hidden_at(
            self._tokens, self._positions, self._visible, self._ends
        )
        self._logits = self._scorer.logits(self._hidden[:, None], self._words)

    def _capture(self) -> None:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):  # capture must not see the libraries' first allocations
                self._forward()
        torch.cuda.current_stream().wait_stream(stream)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._forward()

    def __call__(self, questions: Sequence[Question]) -> tuple[torch.Tensor, torch.Tensor]:
        rows = [[*q.sequences[0][: q.start], *[0] * (self._width - q.start)] for q in questions]
        self._tokens.copy_(torch.tensor(rows))
        if self._graph:
            self._graph.replay()
        else:
            self._forward()
        return self._logits.cpu(), self._hidden.cpu()


class CudaEngine(TorchEngine):
    name = "cuda"

    def __init__(self, bundle: Bundle, threads: int, device: str = "cuda") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise Unavailable("PyTorch sees no GPU; install its CUDA build, or use engine auto.")
        super().__init__(bundle, threads)  # the probes are replayed in fp32
        if device == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
            self.scorer = Scorer(self.scorer.model.to(device), self.scorer.tokenizer)
        else:
            self.to_bf16(device)
        self._passes: dict[tuple[int, ...], FixedShapePass] = {}
        self._probe = bundle.probe_states().take([0])

    def prepare(self, prefixes: Prefixes) -> None:
        (texts,), (starts,) = self.writer.prompts(self._probe), self.writer.prefixes(self._probe)
        joined = zip(prefixes, starts, texts, strict=True)
        self.read([[new + text[len(old) :] for new, old, text in joined]], [prefixes])

    @torch.no_grad()
    def read(self, prompts: Sequence[Sequence[str]], prefixes: Sequence[Prefixes]) -> ModelOutput:
        if len(prompts) > 1 or not self.scorer.packs:
            return super().read(prompts, prefixes)
        started = time.perf_counter()
        questions = ask(self.scorer.tokenizer, prompts[0], self.writer.words)
        tokens_ms = 1e3 * (time.perf_counter() - started)
        if not all(question.one_token for question in questions):
            return super().read(prompts, prefixes)
        shape = tuple(question.start for question in questions)
        if shape not in self._passes:
            self._passes[shape] = FixedShapePass(self.scorer, questions)
        logits, hidden = self._passes[shape](questions)
        return ModelOutput(logits[None].numpy(), hidden[None].numpy(), tokens_ms)
