"""Scores candidate phrases after prompts. Rollouts, updates and the torch engine all use it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from narcp_ros.policy.packing import ROW_TOKENS, Packed, Tokens, pack, shared_length
from narcp_ros.support.errors import NarcpError

VOCABULARY_PART = 4096  # tokens whose logits are computed at once, so that they stay in the cache
Vocabulary = tuple[Tensor, Tensor | None]  # an output matrix and its bias
logger = logging.getLogger(__name__)
# For each tokenizer, a phrase's tokens after a given last token.
_ENDINGS: WeakKeyDictionary[Any, dict[tuple[Tokens, str], Tokens]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Question:
    """A prompt with each of its candidates appended, as tokens."""

    sequences: list[Tokens]
    start: int  # the candidates' tokens begin here
    word_counts: list[int]

    @property
    def one_token(self) -> bool:
        """Whether each candidate is one word of one token, so that its logit is its score."""
        return (
            {len(sequence) - self.start for sequence in self.sequences}
            == set(self.word_counts)
            == {1}
        )


@dataclass(frozen=True)
class Scores:
    log_probs: Tensor  # (questions, candidates): log softmax of log P(candidate) / words
    hidden: Tensor  # (questions, width): the model's final state at the end of the prompt


def ask(
    tokenizer: Any, prompts: Sequence[str], candidates: Sequence[Sequence[str]]
) -> list[Question]:
    """Tokenise each prompt joined to its candidates, since tokens can merge across the join."""
    backend, questions = tokenizer.backend_tokenizer, []
    # Whether they merge depends on the two tokens at the join, so a clean join is tried once.
    endings = _ENDINGS.setdefault(tokenizer, {})
    encoded = backend.encode_batch_fast(list(prompts))
    for prompt, phrases, encoding in zip(prompts, candidates, encoded, strict=True):
        alone, sequences = tuple(encoding.ids), []
        for phrase in phrases:
            if ending := endings.get((alone[-1:], phrase)):
                sequences.append(alone + ending)
                continue
            sequences.append(joined := tuple(backend.encode(f"{prompt} {phrase}").ids))
            if joined[: len(alone)] == alone:
                endings[alone[-1:], phrase] = joined[len(alone) :]
        # What the first and last in order share with the prompt, all do.
        start = min(shared_length(alone, min(sequences)), shared_length(alone, max(sequences)))
        if start == 0 or min(map(len, sequences)) == start:
            raise NarcpError(f"{prompt!r} or one of its candidates has no token; reword it.")
        questions.append(Question(sequences, start, [len(phrase.split()) for phrase in phrases]))
    return questions


class _Normaliser(torch.autograd.Function):
    """logsumexp over the vocabulary under a frozen output matrix, in one pass over the logits."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, vocabulary: Vocabulary) -> Tensor:
        weight, bias = vocabulary
        rows = len(hidden)
        # bf16 kernels are compiled for each shape, so keep the shapes few.
        padded = torch.nn.functional.pad(hidden, (0, 0, 0, -rows % 8)).to(weight.dtype)
        totals, means = [], []
        for first in range(0, len(weight), VOCABULARY_PART):
            part = slice(first, first + VOCABULARY_PART)
            logits = padded @ weight[part].T
            if bias is not None:
                logits += bias[part]
            probabilities = logits.softmax(dim=1)
            totals.append(logits.amax(dim=1).float() - probabilities.amax(dim=1).float().log())
            if ctx.needs_input_grad[0]:
                means.append(probabilities @ weight[part])
        by_part = torch.stack(totals)
        if means:
            mean = (by_part.softmax(dim=0)[:, :, None] * torch.stack(means)).sum(dim=0)
            ctx.save_for_backward(mean[:rows])
        return by_part.logsumexp(dim=0)[:rows]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient[:, None] * ctx.saved_tensors[0], None


class Scorer:
    """Candidate scoring over any causal model from transformers, with or without an adapter."""

    row_tokens = ROW_TOKENS

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.model = model.get_base_model() if hasattr(model, "peft_config") else model
        self._head = self.model.get_output_embeddings()
        self.vocabulary: Vocabulary = self._head.weight, self._head.bias
        self._bf16 = self._head.weight.dtype == torch.bfloat16
        mlps = [module for name, module in self.model.named_modules() if name.endswith(".mlp")]
        # Gradient checkpointing runs a layer again later, when our hooks would be gone.
        self._last_mlp = mlps[-1] if mlps and not self.model.is_activation_checkpointing else None
        self.packs = self._packing_is_exact()
        if not self.packs:
            logger.warning("This model cannot read packed prompts: scoring one row a candidate.")

    @property
    def device(self) -> torch.device:
        return torch.device(self._head.weight.device)

    def score(self, prompts: Sequence[str], candidates: Sequence[Sequence[str]]) -> Scores:
        """Every prompt needs the same number of candidates."""
        return self.answer(ask(self.tokenizer, prompts, candidates))

    def answer(self, questions: Sequence[Question], plain: bool = False) -> Scores:
        """`plain` gives each candidate a row of its own with full logits, as TWOSOME scores."""
        if plain or not self.packs:
            totals, hidden = self._plain(questions)
        else:
            totals, hidden = self._packed(questions, exact=False)
        words = torch.tensor([question.word_counts for question in questions], device=self.device)
        return Scores((totals / words).log_softmax(dim=1), hidden)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self._bf16, cache_enabled=False)

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def _packed(self, questions: Sequence[Question], exact: bool) -> tuple[Tensor, Tensor]:
        """log P(candidate | prompt), and the hidden state at the end of each prompt.

        Unless `exact`, a question's may be off by a constant, which saves a softmax over the
        vocabulary where it would cancel.
        """
        # bf16 kernels are compiled for each shape, so keep the shapes few.
        multiple = 16 if self._bf16 else 1
        packed = pack((s[:-1] for q in questions for s in q.sequences), multiple, self.row_tokens)
        slots: dict[int, int] = {}  # a packed token whose output is read, to its row in `hidden`
        edges: dict[tuple[int, int, bool], int] = {}  # (slot, next token, normalised) to its row
        edge_of, owner_of, roots = [], [], []
        count = len(questions[0].sequences)
        for number, question in enumerate(questions):
            root_cancels = not exact and len(set(question.word_counts)) == 1
            for index, sequence in enumerate(question.sequences):
                path = packed.paths[sequence[:-1]]
                for depth in range(question.start, len(sequence)):
                    slot = slots.setdefault(path[depth - 1], len(slots))
                    normalised = depth > question.start or not root_cancels
                    edge_of.append(
                        edges.setdefault((slot, sequence[depth], normalised), len(edges))
                    )
                    owner_of.append(number * count + index)
            roots.append(slots[path[question.start - 1]])

        hidden = self._read(packed, list(slots))
        edge_log_probs = self._token_log_probs(hidden, *self._tensor(list(edges)).T)
        totals = hidden.new_zeros(len(questions) * count)
        totals = totals.index_add(0, self._tensor(owner_of), edge_log_probs[edge_of])
        return totals.view(-1, count), hidden[roots]

    def _read(self, packed: Packed, slots: list[int]) -> Tensor:
        arrays = (packed.tokens, packed.positions, packed.visible, slots)
        return self.hidden_at(*map(self._tensor, arrays))

    def hidden_at(self, tokens: Tensor, positions: Tensor, visible: Tensor, read: Tensor) -> Tensor:
        """Run packed rows, and return the final hidden states at `read` in the flattened rows."""
        with self._autocast(), self._last_mlp_only_at(read):
            output = self.model.base_model(
                # In fp32, which keeps the residual stream in fp32 under autocast.
                inputs_embeds=self.model.get_input_embeddings()(tokens).float(),
                attention_mask=torch.where(visible[:, None], 0.0, -torch.inf),
                position_ids=positions,
                use_cache=False,
            )
        hidden: Tensor = output.last_hidden_state.flatten(0, 1)[read].float()
        return hidden

    def logits(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """The logits of these tokens alone, in fp32."""
        logits: Tensor = (hidden * self._head.weight[tokens].float()).sum(dim=-1)
        return logits if self._head.bias is None else logits + self._head.bias[tokens]

    def _token_log_probs(
        self, hidden: Tensor, slots: Tensor, tokens: Tensor, normalised: Tensor
    ) -> Tensor:
        logits = self.logits(hidden[slots], tokens)
        (which,) = normalised.nonzero(as_tuple=True)
        if len(which):
            needed, place = slots[which].unique(return_inverse=True)
            logits = logits.index_add(0, which, -self._normalisers(hidden[needed])[place])
        return logits

    def _normalisers(self, hidden: Tensor) -> Tensor:
        totals: Tensor = _Normaliser.apply(hidden, self.vocabulary)  # type: ignore[no-untyped-call]
        return totals

    @contextmanager
    def _last_mlp_only_at(self, read: Tensor) -> Iterator[None]:
        """Nothing reads the last layer's other outputs, so its MLP skips them."""
        if self._last_mlp is None:
            yield
            return
        shapes = []
        padded = torch.nn.functional.pad(read, (0, -len(read) % 16 if self._bf16 else 0))

        def select(_module: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            shapes.append(inputs[0].shape)
            return (inputs[0].flatten(0, 1)[padded][None], *inputs[1:])

        def scatter(_module: Any, _inputs: Any, output: Tensor) -> Tensor:
            whole = output.new_zeros(shapes[0]).flatten(0, 1)
            return whole.index_copy(0, read, output[0, : len(read)]).view(shapes[0])

        with (
            self._last_mlp.register_forward_pre_hook(select),
            self._last_mlp.register_forward_hook(scatter),
        ):
            yield

    def _plain(self, questions: Sequence[Question]) -> tuple[Tensor, Tensor]:
        rows = [(sequence, q.start) for q in questions for sequence in q.sequences]
        width = max(len(sequence) for sequence, _ in rows)
        tokens = self._tensor([[*s, *[0] * (width - len(s))] for s, _ in rows])
        scored = self._tensor([[start <= i < len(s) for i in range(1, width)] for s, start in rows])
        with self._autocast():
            output = self.model(input_ids=tokens, use_cache=False, output_hidden_states=True)
        log_probs = output.logits[:, :-1].float().log_softmax(dim=2)
        totals = (log_probs.gather(2, tokens[:, 1:, None])[..., 0] * scored).sum(dim=1)
        count = len(questions[0].sequences)
        last = output.hidden_states[-1][::count]
        hidden = last[torch.arange(len(questions)), [q.start - 1 for q in questions]]
        return totals.view(-1, count), hidden.float()

    @torch.no_grad()
    def _packing_is_exact(self) -> bool:
        """Recurrent models, ALiBi and capped logits do not survive packing: try it and see."""
        questions = ask(self.tokenizer, ["Gap 12", "Gap 34 or so"], [["go on", "stop it now"]] * 2)
        try:
            packed = self._packed(questions, exact=True)[0]
        except (RuntimeError, TypeError, ValueError, AttributeError, IndexError):
            return False
        tolerance = 0.05 if self._bf16 else 1e-3
        return torch.allclose(packed, self._plain(questions)[0], rtol=tolerance, atol=tolerance)
