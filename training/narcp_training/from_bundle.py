"""Starting from a bundle, which fixes a part of the config."""

import json
import logging

from narcp_ros.policy.bundle import ADAPTER_FILES, Bundle
from narcp_training.config import Config, differences, load_config

_FIXED = {
    "language": True,
    "model": {"base": {"name", "layers", "random_seed"}, "lora_rank": True, "lora_alpha": True},
}
logger = logging.getLogger(__name__)


def adopt(config: Config, start: Bundle) -> Config:
    """The config with the bundle's base, LoRA size and language. Says what it drops for them."""
    adapter = json.loads((start.folder / ADAPTER_FILES[0]).read_text())
    fixed = {
        "base": start.manifest.base,
        "lora_rank": adapter["r"],
        "lora_alpha": float(adapter["lora_alpha"]),
    }
    model = config.model.model_copy(update=fixed)
    adopted = config.model_copy(update={"model": model, "language": start.manifest.language})
    asked, used, usual = (
        each.model_dump(mode="json", include=_FIXED)  # type: ignore[arg-type]
        for each in (config, adopted, load_config(None, [{"task": config.task}]))
    )
    chosen = differences(usual, asked)
    if start.manifest.base.is_meant_by(config.model.base):
        chosen.pop("model.base.name", None)
    if dropped := [key for key in differences(asked, used) if key in chosen]:
        logger.warning(
            "--init keeps the prompts, words and model of %s, and drops your %s; "
            "to use yours, train without --init.",
            config.init,
            ", ".join(dropped),
        )
    return adopted
