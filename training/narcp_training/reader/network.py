"""The reader's network for training: a frozen BERT encoder, a LoRA, the marks and the head."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from narcp_ros.inference.tensors import Singles
from narcp_ros.orders.bundle import EncoderShape
from narcp_ros.orders.marking.columns import AT, COLUMNS, STEP_FIELDS
from narcp_ros.orders.marking.encoder import NORMS, PRODUCTS, stacked
from narcp_ros.orders.marking.prompt import MARKS


def first_bias() -> list[float]:
    """Most words are plain, go on with their step, and say no field."""
    bias = [0.0] * COLUMNS
    for key in ("role", "start", *list(STEP_FIELDS)[1:]):
        bias[AT[key].start] = 4.0 if key in ("role", "start") else 5.0
    return bias


class Network(nn.Module):
    """Its parameters have the names that the adapter's file gives them, with _ for a dot."""

    def __init__(
        self, read: Callable[[str], Singles], shape: EncoderShape, rank: int, own_tokens: list[int]
    ) -> None:
        """Each of `own_tokens` gets its own vector and scores, to tell near opposites apart."""
        super().__init__()
        self.shape, self.learned = shape, nn.ParameterDict()
        names = [f"embeddings.{kind}_embeddings.weight" for kind in ("word", "position")]
        self._words, self._positions = (torch.tensor(read(name)) for name in names)
        self._positions += torch.tensor(read("embeddings.token_type_embeddings.weight")[0])
        frozen = {"norm": stacked(read, ["embeddings.LayerNorm"])}
        for layer in range(shape.layers):
            for name, parts in (PRODUCTS | NORMS).items():
                pair = stacked(read, [f"encoder.layer.{layer}.{part}" for part in parts])
                frozen[f"{layer}_{name}"] = pair
                if name in PRODUCTS and layer >= shape.frozen_layers:
                    outputs, inputs = pair[0].shape
                    down = torch.randn(inputs, rank) * inputs**-0.5
                    self.learned[f"{layer}_{name}_down"] = down
                    self.learned[f"{layer}_{name}_up"] = torch.zeros(rank, outputs)
        self._base = {k: [torch.tensor(array) for array in v] for k, v in frozen.items()}
        self.learned["marks"] = torch.zeros(MARKS, shape.width)
        self.own_tokens = torch.tensor(own_tokens)
        self._rows = torch.zeros(len(self._words), dtype=torch.long)
        self._rows[self.own_tokens] = torch.arange(len(own_tokens)) + 1
        self.learned["words"] = torch.zeros(len(own_tokens), shape.width)
        self.learned["votes"] = torch.zeros(len(own_tokens), COLUMNS)
        self.learned["head"] = torch.randn(shape.width, COLUMNS) * 0.01
        self.learned["bias"] = torch.tensor(first_bias())

    def _product(self, x: Tensor, name: str) -> Tensor:
        out = functional.linear(x, *self._base[name])
        if f"{name}_up" not in self.learned:
            return out
        return out.addmm_(x @ self.learned[f"{name}_down"], self.learned[f"{name}_up"])

    def _norm(self, x: Tensor, name: str) -> Tensor:
        gain, bias = self._base[name]
        return functional.layer_norm(x, gain.shape, gain, bias, self.shape.norm_epsilon)

    def _own(self, table: str, tokens: Tensor) -> Tensor:
        return functional.pad(self.learned[table], (0, 0, 1, 0))[self._rows[tokens]]

    def hidden(
        self, tokens: Tensor, marks: Tensor, standing: Tensor, positions: Tensor, owners: Tensor
    ) -> Tensor:
        """Of every token, row after row. A token sees those of its own example."""
        x = self._norm(self._words[tokens] + self._positions[positions], "norm").flatten(0, 1)
        sees = (owners[:, :, None] == owners[:, None])[:, None]
        for layer in range(self.shape.layers):
            if layer == self.shape.frozen_layers:  # no gradient need go below this
                table = self.learned["marks"]
                x = x + table[marks.flatten()] + table[standing.flatten()]
                x = x + self._own("words", tokens.flatten())
            three = self._product(x, f"{layer}_qkv").view(*tokens.shape, 3, self.shape.heads, -1)
            queries, keys, values = three.permute(2, 0, 3, 1, 4)
            seen = functional.scaled_dot_product_attention(queries, keys, values, sees)
            x = x + self._product(seen.transpose(1, 2).reshape(x.shape), f"{layer}_mixed")
            x = self._norm(x, f"{layer}_first_norm")
            inner = functional.gelu(self._product(x, f"{layer}_inner"))
            x = self._norm(x + self._product(inner, f"{layer}_outer"), f"{layer}_last_norm")
        return x

    def forward(self, *inputs: Tensor) -> Tensor:
        """The head's columns for each word, given what `inputs_of` returns."""
        *tokens, places = inputs
        out: Tensor = self.hidden(*tokens)[places] @ self.learned["head"] + self.learned["bias"]
        return out + self._own("votes", tokens[0].flatten()[places])
