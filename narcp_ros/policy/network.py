"""Loading a causal language model, cut to its first layers, with or without an adapter."""

from pathlib import Path
from typing import Any

import torch
import transformers
from peft import PeftModel
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from narcp_ros.inference.base_model import Base, blame_override, locate
from narcp_ros.support.errors import NarcpError, first_line


def load_base(base: Base, dtype: torch.dtype = torch.float32) -> tuple[Any, Any]:
    """The model and its tokenizer. Only matrices take `dtype`; norms and biases stay fp32."""
    folder = locate(base)
    # Otherwise every layer that we leave out is listed as a surprise.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(folder)
        _cut(config, base)
        if base.random_seed is None:
            model = AutoModelForCausalLM.from_pretrained(
                folder, config=config, dtype=dtype, use_safetensors=True
            )
        else:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(base.random_seed)
                model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
            for weight in model.parameters():  # the same weights whichever dtype is asked for
                weight.data = weight.data.bfloat16().to(dtype)
        tokenizer = AutoTokenizer.from_pretrained(folder)
    except NarcpError:
        raise
    except Exception as error:  # a damaged file fails in whichever library reads it
        blame_override(base, f"is no whole causal language model ({first_line(error)})")
        raise NarcpError(
            f"Cannot load the base model in {folder} ({first_line(error)}); "
            "it must be a whole causal language model: download it again."
        ) from None
    for weight in model.parameters():
        if weight.ndim < 2:
            weight.data = weight.data.float()
    return model.eval().requires_grad_(False), tokenizer


def narrow(model: Any) -> Any:
    """Turn a model's matrices to bf16, in place."""
    for weight in model.parameters():
        if weight.ndim >= 2:
            weight.data = weight.data.bfloat16()
    return model


def _cut(config: Any, base: Base) -> None:
    if base.layers is None:
        return
    if base.layers > config.num_hidden_layers:
        blame_override(base, f"has {config.num_hidden_layers} layers, not {base.layers}")
        raise NarcpError(
            f"{base.name} has {config.num_hidden_layers} layers, not {base.layers}; keep fewer."
        )
    config.num_hidden_layers = base.layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[: base.layers]


def load_merged(base: Base, adapter_folder: Path) -> tuple[Any, Any]:
    """The model in fp32 with the adapter merged into its weights, and its tokenizer."""
    model, tokenizer = load_base(base)
    try:
        merged = PeftModel.from_pretrained(model, str(adapter_folder)).merge_and_unload()
    except Exception as error:  # PEFT has no error type of its own
        blame_override(base, f"does not fit the adapter in {adapter_folder}")
        raise NarcpError(
            f"The adapter in {adapter_folder} does not fit {base.name} ({first_line(error)}); "
            "restore the bundle, or use the base model that it was trained on."
        ) from None
    return merged.eval().requires_grad_(False), tokenizer
