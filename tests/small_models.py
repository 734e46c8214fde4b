"""Models and runs small enough for tests."""

from narcp_ros.inference.base_model import fetch
from narcp_training.config import load_config

# scripts/fetch_test_models.sh downloads it.
SECOND_FAMILY = "EleutherAI/pythia-70m@a39f36b100fe8a5377810d56c3f4789b9c53ac42"
ONE_ROUND = {
    "states": 16,
    "rollout": {"environments": 4, "steps": 2, "collections": 2},
    "optimiser": {"batch_states": 4, "warmup_updates": 0},
    "continuous": {"states": 0},
    "model": {"precision": "fp32"},
}
MLP = {"model": {"kind": "mlp"}, "consistency": {"weight": 0}, "continuous": {"states": 0}}


def small_config(*changes, name="fast"):
    return load_config(name, [ONE_ROUND, *changes])


def on(base, layers=None):
    return {"model": {"base": {"name": str(base), "layers": layers}}}


def save_tiny_qwen2(folder):
    """Qwen2's architecture with random weights, and SmolLM2's tokenizer."""
    import torch
    from transformers import AutoTokenizer, Qwen2Config, Qwen2ForCausalLM

    tokenizer = AutoTokenizer.from_pretrained(fetch())
    config = Qwen2Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=128,
        initializer_range=0.2,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    model = Qwen2ForCausalLM(config)
    for name, weight in model.named_parameters():
        if name.endswith("bias"):  # they start at zero, where a lost one would not show
            weight.data.normal_(0, 0.2)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
