"""A bundle's model card: the README.md that the Hugging Face hub shows for it."""

import json
import re
import textwrap

from narcp_ros.policy.manifest import PolicyManifest
from narcp_ros.tasks.registry import BUILT_IN

CARD = "README.md"  # no checksum covers it, so that its author can add to it
_UPDATES = {"ppo": "PPO", "all_candidate": "the all-candidate update", "none": "no update"}
_TEXT = """\
---
library_name: peft
{hub_base}tags: [narcp_ros, lora, robotics, reinforcement-learning]
---

# A narcp_ros policy

A LoRA adapter that makes a language model a controller. At each step the state is written as one
prompt for each axis, and the model scores that axis's candidate words. It generates no text.
The method is that of NAR-CP (arXiv 2603.02680), with the choices listed below.

## Use

Name this folder as the policy, or its `owner/name` on the Hugging Face hub.

```sh
narcp eval --policy POLICY
```
{task_note}{licence}
## Training

{facts}

`policy.json` has the whole config, and probe states that are checked whenever the policy loads.

## Prompts and candidates

{axes}

## Limits

It knows only this task and these prompts. This card makes no claim about its scores: measure them
with `narcp eval`, and test a policy in simulation before it moves a real machine.
"""
_TASK_NOTE = """
Its task is not built in. Install a package that registers it, or add `--task module:Class`.
"""
_QWEN_3B = re.compile(r"qwen2\.5-(\w+-)?3b", re.IGNORECASE)  # its variants and local copies too
_QWEN_3B_LICENCE = """
## Licence

Its base model, Qwen2.5-3B, is under the Qwen Research License, which allows **non-commercial use
only**. This policy cannot run without that model, so commercial use needs a licence from its maker.
"""


def model_card(manifest: PolicyManifest) -> str:
    base, training = manifest.base, manifest.training
    updates = " and ".join(_UPDATES.get(name, name) for name in training.update.split("+"))
    continued = bool(training.config.get("init"))
    facts = {
        "task": manifest.task.name,
        "task's class": manifest.task.module,
        "base model": base.name + (" with random weights" if base.random_seed is not None else ""),
        "its layers": base.layers or "all",
        "trained by": updates + (", with the consistency loss" if training.consistency else ""),
        "states": f"{training.states_seen:,}"
        + " more than the policy that it started from" * continued,
        "seed": training.seed,
        "commit": training.commit,
    }
    axes = [
        f"{name}: {axis.prompt}\n  "
        + ", ".join(
            f"{word} {value:g}" for word, value in zip(axis.words, axis.values, strict=True)
        )
        for name, axis in manifest.language.axes.items()
    ]
    return _TEXT.format(
        hub_base=f"base_model: {json.dumps(base.hub_name[0])}\n" if base.hub_name else "",
        task_note="" if manifest.task.name in BUILT_IN else _TASK_NOTE,
        licence=_QWEN_3B_LICENCE if _QWEN_3B.search(base.name) else "",
        facts=_verbatim([f"{key:14}{value}" for key, value in facts.items() if value is not None]),
        axes=_verbatim(axes),
    )


def _verbatim(lines: list[str]) -> str:
    """As an indented block, which no text of the user's can end."""
    return textwrap.indent("\n".join(lines), "    ")
