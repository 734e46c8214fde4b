"""Which base models can be compiled. Their config says so, and no weight is loaded to learn it."""

from pydantic import BaseModel, PositiveInt

from narcp_ros.inference.base_model import Base, locate
from narcp_ros.inference.decoder import DecoderShape
from narcp_ros.inference.errors import Unavailable
from narcp_ros.inference.integrity import read_manifest
from narcp_ros.inference.quantise import TILE
from narcp_ros.support.schema import validate

FAMILIES = ("llama", "qwen2")
MAX_WEIGHTS = 700_000_000  # compiled in fp32, these take 3 GB of disk
_FIX = "download the base model again"


class _Family(BaseModel):
    model_type: str


class _Sizes(BaseModel):
    """The part of a transformers config that FAMILIES share."""

    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    rms_norm_eps: float = 1e-6
    tie_word_embeddings: bool = False


def cannot_compile(reason: str) -> Unavailable:
    return Unavailable(f"This policy cannot be compiled: {reason}; use engine torch.")


def compilable_shape(base: Base) -> DecoderShape:
    """The shape of the layers that `base` keeps. Raises Unavailable if they cannot be compiled."""
    path = locate(base) / "config.json"
    config = read_manifest(path, _FIX)
    if (family := validate(_Family, config, path, _FIX).model_type) not in FAMILIES:
        raise cannot_compile(f"its model is a {family}, not a {' or '.join(FAMILIES)}")
    sizes = validate(_Sizes, config, path, _FIX)
    shape = DecoderShape(
        layers=base.layers or sizes.num_hidden_layers,
        width=sizes.hidden_size,
        heads=sizes.num_attention_heads,
        kv_heads=sizes.num_key_value_heads or sizes.num_attention_heads,
        head_width=sizes.head_dim or sizes.hidden_size // sizes.num_attention_heads,
        inner=sizes.intermediate_size,
        norm_epsilon=sizes.rms_norm_eps,
    )
    embeddings = sizes.vocab_size * shape.width * (1 if sizes.tie_word_embeddings else 2)
    if (weights := shape.weights + embeddings) > MAX_WEIGHTS:
        raise cannot_compile(f"its model has {weights:,} weights, and the most is {MAX_WEIGHTS:,}")
    attention = (heads * shape.head_width for heads in (shape.heads, shape.kv_heads))
    if any(size % TILE for size in (shape.width, shape.inner, *attention)):
        raise cannot_compile(f"its model's widths are not multiples of {TILE}")
    if shape.head_width % 4:
        raise cannot_compile("its model's heads are not a multiple of 4 wide")
    return shape
