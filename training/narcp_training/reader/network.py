"""The reader's network for training: a Llama-style decoder in few, large products, with LoRA.

The library's model spends most of a CPU's time on small operations and on padding. This one
takes rows packed with examples, and its own masks.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from narcp_ros.inference.decoder import PARTS
from narcp_ros.orders.bundle import Shape
from narcp_ros.orders.choices import AT, COLUMNS, FIELD_WORDS
from narcp_ros.orders.prompt import LEVELS, MARKS, MAX_STEPS

LORA_SCALE = 2.0
MARK_SCALE = 0.5  # marks and the head learn at other rates than the LoRA
HEAD_SCALE = 1.5


class Adapted(nn.Module):
    """A frozen matrix, (inputs, outputs), and its LoRA. A norm's gain is folded into both."""

    def __init__(self, matrix: Tensor, gain: Tensor | None, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        inner, outer = matrix.shape
        self.gain = torch.ones(inner, 1) if gain is None else gain[:, None]
        self.matrix = (self.gain * matrix).to(dtype).contiguous()
        self.down = nn.Parameter(torch.randn(inner, rank) * inner**-0.5)
        self.up = nn.Parameter(torch.zeros(rank, outer))

    def factors(self) -> tuple[Tensor, Tensor]:
        return self.gain * self.down * LORA_SCALE, self.up

    def forward(self, x: Tensor) -> Tensor:
        down, up = (factor.to(x.dtype) for factor in self.factors())
        return (x @ self.matrix).addmm_(x @ down, up)


class Network(nn.Module):
    def __init__(
        self, model: Any, shape: Shape, opening: Sequence[int], rank: int, dtype: torch.dtype
    ) -> None:
        """`opening` is the text before every order. The LoRA does not apply to it."""
        super().__init__()
        self.shape, self.dtype = shape, dtype
        self.embedding = model.get_input_embeddings().weight.detach()
        self.frequencies = model.model.rotary_emb.inv_freq
        self.layers = nn.ModuleList()
        for layer in model.model.layers:
            parts = {}
            for name, (linears, norm) in PARTS.items():
                matrix = torch.cat([layer.get_submodule(part).weight for part in linears]).T
                gain = layer.get_submodule(norm).weight.detach() if norm else None
                parts[name] = Adapted(matrix.detach(), gain, rank, dtype)
            self.layers.append(nn.ModuleDict(parts))
        with torch.no_grad():
            cache = model.model(torch.tensor([opening]), use_cache=True).past_key_values.layers
        self.keys = torch.cat([layer.keys for layer in cache])
        self.values = torch.cat([layer.values for layer in cache])
        self.marks = nn.Parameter(torch.zeros(MARKS, shape.width))
        self.head = nn.Parameter(torch.randn(shape.width, COLUMNS) * 0.001)
        self.head.data[:, AT["number_query"].start :] *= 15  # a product of two zeros cannot grow
        self.bias = nn.Parameter(torch.zeros(COLUMNS))
        self.bias.data[AT["gain"]] = torch.linspace(0, 1, LEVELS) ** 2 * 4
        self.bias.data[AT["step_of_word"]] = -1.5 * torch.arange(MAX_STEPS + 1)
        self.bias.data[[AT[field].start for field in FIELD_WORDS]] = 3.5  # most are not said
        self.mean: Tensor
        self.spread: Tensor
        self.register_buffer("mean", torch.zeros(shape.width))
        self.register_buffer("spread", torch.ones(shape.width))

    def _normed(self, x: Tensor) -> Tensor:
        square = torch.linalg.vector_norm(x, dim=-1, keepdim=True) ** 2 / x.shape[-1]
        normed: Tensor = x * torch.rsqrt(square + self.shape.norm_epsilon)
        return normed

    def hidden(self, tokens: Tensor, marks: Tensor, positions: Tensor, masks: Tensor) -> Tensor:
        """(tokens, width), from inputs of (rows, length) and masks of (2, rows, length, length)."""
        shape, (rows, length), opening = self.shape, tokens.shape, self.keys.shape[2]
        x = (self.embedding[tokens] + self.marks[marks] * MARK_SCALE).flatten(0, 1)
        angles = (positions + opening)[:, :, None, None] * self.frequencies
        cos = angles.cos().repeat(1, 1, 1, 2).to(self.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], -1).to(self.dtype)
        # The heads that share a key become extra rows of one product.
        seen = functional.pad(masks, (opening, 0), value=True)
        seen = seen.repeat(1, 1, shape.heads // shape.kv_heads, 1)
        seen = seen.repeat_interleave(shape.kv_heads, 1)
        added = torch.zeros(seen.shape, dtype=self.dtype).masked_fill_(~seen, -torch.inf)
        openings = zip(self.keys.to(self.dtype), self.values.to(self.dtype), strict=True)
        layer: Any
        for number, (layer, first) in enumerate(zip(self.layers, openings, strict=True)):
            qkv = layer["qkv"](self._normed(x).to(self.dtype))
            heads = qkv.view(rows, length, -1, shape.head_width)
            both, value = heads.split([shape.heads + shape.kv_heads, shape.kv_heads], 2)
            both = torch.addcmul(both * cos, both.roll(shape.head_width // 2, -1), sin)
            query, key = both.transpose(1, 2).split([shape.heads, shape.kv_heads], 1)
            key, value = (
                torch.cat([start.expand(rows, -1, -1, -1), rest], 2)
                for start, rest in zip(first, (key, value.transpose(1, 2)), strict=True)
            )
            scores = torch.baddbmm(
                added[int(number >= shape.causal_layers)],
                query.reshape(rows * shape.kv_heads, -1, shape.head_width),
                key.flatten(0, 1).mT,
                alpha=shape.head_width**-0.5,
            )
            attended = (scores.softmax(-1) @ value.flatten(0, 1)).view(query.shape)
            x = x + layer["out"](attended.transpose(1, 2).reshape(len(x), -1))
            gate, up = layer["gate_up"](self._normed(x).to(self.dtype)).chunk(2, -1)
            x = x + layer["down"](functional.silu(gate) * up)
        return self._normed(x)

    def whole_head(self) -> tuple[Tensor, Tensor]:
        """With the standardising folded in: a few channels of a hidden state dwarf the rest."""
        matrix = self.head * HEAD_SCALE / self.spread[:, None]
        return matrix, self.bias - self.mean @ matrix

    def forward(self, *inputs: Tensor) -> Tensor:
        matrix, bias = self.whole_head()
        return torch.addmm(bias, self.hidden(*inputs), matrix)
