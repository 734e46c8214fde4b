"""A Llama or Qwen2 decoder with LoRA over packed prompts, in far fewer steps than transformers'.

It reads the model's own weights. Padding and the starts that rows repeat are left out of every
matrix product, and the last layer finishes only the tokens that are read.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from narcp_ros.core.state import Ints
from narcp_ros.policy.packing import Packed

FAMILIES = ("llama", "qwen2")
MULTIPLE = 16  # bf16 kernels are compiled for each shape, so keep the shapes few


def supports(model: Any) -> bool:
    """Whether the model is of these families, with plain LoRA on each of its matrices."""
    if model.config.model_type not in FAMILIES or model.is_activation_checkpointing:
        return False
    linears = [part for name, part in model.named_modules() if name.endswith("_proj")]
    return all(hasattr(part, "lora_A") and not part.lora_variant for part in linears)


class _Products(torch.autograd.Function):
    """x W' + (x A') B' for several frozen W of one input. Each sum is made in place."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, linears: list[Any], *factors: Tensor) -> tuple[Tensor, ...]:
        down = torch.cat(factors[::2]).to(x.dtype)
        ups = [up.to(x.dtype) for up in factors[1::2]]
        low = x @ down.T
        ctx.save_for_backward(x, low, down, *ups)
        ctx.linears, outputs = linears, []
        for linear, part, up in zip(linears, low.chunk(len(ups), dim=1), ups, strict=True):
            bias = None if linear.bias is None else linear.bias.to(x.dtype)
            output = nn.functional.linear(x, linear.weight, bias)
            outputs.append(output.addmm_(part, up.T, alpha=linear.scaling["default"]))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, low, down, *ups = ctx.saved_tensors
        scale, count = ctx.linears[0].scaling["default"], len(ups)
        of_low = scale * torch.cat([g @ up for g, up in zip(gradients, ups, strict=True)], dim=1)
        of_ups = [
            scale * (part.T @ g).T.float()
            for g, part in zip(gradients, low.chunk(count, dim=1), strict=True)
        ]
        of_downs, of_x = (of_low.T @ x).float().chunk(count), None
        if ctx.needs_input_grad[0]:
            of_x = of_low @ down
            for gradient, linear in zip(gradients, ctx.linears, strict=True):
                of_x.addmm_(gradient, linear.weight)
        return of_x, None, *(g for pair in zip(of_downs, of_ups, strict=True) for g in pair)


def _products(x: Tensor, *linears: Any) -> tuple[Tensor, ...]:
    factors = [part["default"].weight for each in linears for part in (each.lora_A, each.lora_B)]
    outputs: tuple[Tensor, ...] = _Products.apply(x, linears, *factors)  # type: ignore[no-untyped-call]
    return outputs


class _Norm(torch.autograd.Function):
    """An RMS norm with a frozen weight: fp32 in, and the matrices' type out."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, norm: Any, dtype: torch.dtype) -> Tensor:
        mean_square = torch.linalg.vector_norm(x, dim=1, keepdim=True).square() / x.shape[1]
        factor = (mean_square + norm.variance_epsilon).rsqrt()
        ctx.save_for_backward(x, factor, norm.weight)
        normed: Tensor = (x * factor).mul_(norm.weight).to(dtype)
        return normed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        x, factor, weight = ctx.saved_tensors
        gradient = gradient * weight
        along = torch.linalg.vecdot(gradient, x)[:, None] * factor.square() / x.shape[1]
        return gradient.addcmul_(x, along, value=-1).mul_(factor), None, None


def _padded(slots: Ints) -> Ints:
    return np.pad(slots, (0, -len(slots) % MULTIPLE), mode="edge")


@dataclass(frozen=True)
class _Queries:
    """Some tokens of the packed rows, laid out by row so that each attends within its own."""

    by_row: Tensor  # (rows, most in a row): the tokens' numbers
    place: Tensor  # of each token in `by_row`, flattened
    mask: Tensor  # (rows, 1, most in a row, 1, width), to add to the scores

    @staticmethod
    def of(slots: Ints, packed: Packed, dtype: torch.dtype) -> "_Queries":
        """`slots` are in rising order."""
        rows, width = packed.tokens.shape
        row = slots // width
        column = np.arange(len(slots)) - np.searchsorted(row, row)
        most = column.max() // 4 * 4 + 4
        by_row = np.zeros((rows, most), dtype=np.int64)
        by_row[row, column] = np.arange(len(slots))
        visible = torch.tensor(packed.visible[np.arange(rows)[:, None], slots[by_row] % width])
        mask = torch.where(visible, 0.0, -torch.inf).to(dtype)[:, None, :, None]
        return _Queries(torch.tensor(by_row), torch.tensor(_padded(row * most + column)), mask)


def _rotated(x: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    x = x.unflatten(1, (-1, cos.shape[2]))
    return torch.addcmul(x * cos, x.roll(cos.shape[2] // 2, dims=2), signed_sin)


def _attend(query: Tensor, key: Tensor, value: Tensor, keys: Tensor, queries: _Queries) -> Tensor:
    """From (tokens, heads, head width) each. The heads that share a key are taken together."""
    kv_heads, head_width = key.shape[1:]

    def in_rows(x: Tensor, index: Tensor) -> Tensor:
        taken = x.index_select(0, index.flatten()).view(*index.shape, kv_heads, -1, head_width)
        return taken.transpose(1, 2).flatten(2, 3)

    scores = in_rows(query, queries.by_row) @ in_rows(key, keys).mT
    rows, most = queries.by_row.shape
    scores = scores.view(rows, kv_heads, most, -1, keys.shape[1]) + queries.mask
    attended = scores.softmax(dim=4).flatten(2, 3) @ in_rows(value, keys)
    by_token = attended.view(rows, kv_heads, most, -1).transpose(1, 2).reshape(rows * most, -1)
    return by_token.index_select(0, queries.place)


def hidden_at(model: Any, packed: Packed, read: Ints) -> Tensor:
    """The final hidden states at the slots `read` of the flattened rows, in fp32."""
    decoder, dtype = model.model, model.get_output_embeddings().weight.dtype
    origins = packed.origins.ravel()
    slots = np.unique(origins)  # of the tokens to compute
    wanted, wanted_at = np.unique(origins[read], return_inverse=True)
    keys = torch.tensor(np.searchsorted(slots, packed.origins))
    tokens, positions = (
        torch.tensor(each.ravel()[_padded(slots)]) for each in (packed.tokens, packed.positions)
    )
    x = decoder.embed_tokens(tokens).float()
    cos, sin = (each[0, :, None].to(dtype) for each in decoder.rotary_emb(x, positions[None]))
    sin[..., : sin.shape[2] // 2] *= -1
    queries = _Queries.of(slots, packed, dtype)

    for layer in decoder.layers:
        attention, mlp = layer.self_attn, layer.mlp
        normed = _Norm.apply(x, layer.input_layernorm, dtype)  # type: ignore[no-untyped-call]
        kept: Tensor | slice = slice(None)
        if layer is decoder.layers[-1]:
            kept = torch.tensor(np.searchsorted(slots, _padded(wanted)))
            queries, x = _Queries.of(wanted, packed, dtype), x.index_select(0, kept)
            (query,) = _products(normed.index_select(0, kept), attention.q_proj)
            key, value = _products(normed, attention.k_proj, attention.v_proj)
        else:
            query, key, value = _products(
                normed, attention.q_proj, attention.k_proj, attention.v_proj
            )
        query = _rotated(query, attention.scaling * cos[kept], attention.scaling * sin[kept])
        key = _rotated(key, cos, sin)
        attended = _attend(query, key, value.view_as(key), keys, queries)
        x = x + _products(attended, attention.o_proj)[0]
        normed = _Norm.apply(x, layer.post_attention_layernorm, dtype)  # type: ignore[no-untyped-call]
        gate, up = _products(normed, mlp.gate_proj, mlp.up_proj)
        x = x + _products(mlp.act_fn(gate) * up, mlp.down_proj)[0]
    hidden: Tensor = decoder.norm(x.index_select(0, torch.tensor(wanted_at)))
    return hidden
