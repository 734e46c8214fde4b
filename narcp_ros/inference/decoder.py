"""The sizes and parts of a Llama-style decoder, which the pilots and the reader both are."""

from narcp_ros.support.schema import Strict

# Each product of a layer: the base model's matrices that it joins, and the norm before it.
PARTS: dict[str, tuple[tuple[str, ...], str | None]] = {
    "qkv": (("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"), "input_layernorm"),
    "out": (("self_attn.o_proj",), None),
    "gate_up": (("mlp.gate_proj", "mlp.up_proj"), "post_attention_layernorm"),
    "down": (("mlp.down_proj",), None),
}


class DecoderShape(Strict):
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_width: int
    inner: int
    norm_epsilon: float

    @property
    def products(self) -> dict[str, tuple[int, int]]:
        """The inputs and outputs of each of PARTS."""
        attended = self.heads * self.head_width
        return {
            "qkv": (self.width, attended + 2 * self.kv_heads * self.head_width),
            "out": (attended, self.width),
            "gate_up": (self.width, 2 * self.inner),
            "down": (self.inner, self.width),
        }

    @property
    def weights(self) -> int:
        """In the products of all layers."""
        return self.layers * sum(inner * outer for inner, outer in self.products.values())
