"""Compiles a bundle: merges it, calibrates 8 bits on a flight, and records PyTorch's choices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save_file

from narcp_ros.inference.decoder import PARTS
from narcp_ros.inference.integrity import checksums
from narcp_ros.inference.quantise import interleave, quantise_fitted
from narcp_ros.inference.tensors import Singles, TensorFile
from narcp_ros.policy.baselines import Random
from narcp_ros.policy.bundle import Bundle
from narcp_ros.policy.engines import compiled
from narcp_ros.policy.engines.compilable import cannot_compile, compilable_shape
from narcp_ros.policy.engines.compiled import CompiledManifest, Shape
from narcp_ros.policy.engines.onnx_graph import write_graph
from narcp_ros.policy.engines.torch_engine import TorchEngine
from narcp_ros.policy.engines.trials import flown_check, visited_states
from narcp_ros.policy.scorer import ask
from narcp_ros.support.files import atomic_path, write_text

CALIBRATION_STATES = 96
CHECK_STATES = 512


def compile_bundle(bundle: Bundle, folder: Path, threads: int) -> None:
    """Write the compiled policy into `folder`, which must not exist."""
    decoder = compilable_shape(bundle.manifest.base)
    reference = TorchEngine(bundle, threads)
    model, writer = reference.scorer.model, reference.writer

    wandering = Random("random", task=bundle.task)
    astray = visited_states(bundle, lambda seen: wandering.choose(seen).actions, 16, 40)
    tails, words = _token_layout(reference, writer.prompts(astray))
    check = flown_check(bundle, reference, CHECK_STATES)
    shape = Shape(**decoder.model_dump(), candidates=len(words[0]), tails=tails)
    rng, half = np.random.default_rng(0), CALIBRATION_STATES // 2
    typical = [check.prompts[i] for i in rng.permutation(len(check.prompts))[:half]]
    for row in rng.permutation(len(astray))[:half]:  # with other labels too, such as colours
        typical += writer.prompts(
            astray.take([row]).with_labels(**bundle.task.training_labels(rng))
        )
    weights = _merged_weights(model, words)
    with atomic_path(folder) as draft:
        draft.mkdir()
        save_file(weights, draft / compiled.WEIGHTS)
        save_file(_int8_weights(reference, weights, typical, shape), draft / compiled.INT8_WEIGHTS)
        reference.scorer.tokenizer.backend_tokenizer.save(str(draft / compiled.TOKENIZER), False)
        write_graph(draft / compiled.GRAPH, TensorFile(draft / compiled.WEIGHTS), shape)
        manifest = CompiledManifest(
            format_version=compiled.FORMAT_VERSION,
            bundle_digest=bundle.digest,
            shape=shape,
            check_prompts=tuple(map(tuple, check.prompts)),
            check_choices=tuple(map(tuple, check.choices)),
            sha256=checksums(draft, compiled.FILES),
        )
        manifest.sha256[compiled.MANIFEST] = compiled.seal(manifest.model_dump_json())
        write_text(draft / compiled.MANIFEST, manifest.model_dump_json())


def _token_layout(
    reference: TorchEngine, prompts: Sequence[Sequence[str]]
) -> tuple[tuple[int, ...], list[list[int]]]:
    """The length of each prompt's tail and its candidates' tokens, if no state changes them."""
    tokenizer, layouts = reference.scorer.tokenizer, set()
    encode = tokenizer.backend_tokenizer.encode
    prefixes = reference.writer.prefixes_for()
    for texts in prompts[::4]:
        questions, layout = ask(tokenizer, texts, reference.writer.words), []
        for text, prefix, question in zip(texts, prefixes, questions, strict=True):
            head, tail = (
                encode(prefix).ids,
                encode(text[len(prefix) :], add_special_tokens=False).ids,
            )
            if not question.one_token:
                raise cannot_compile("an action takes more than one token")
            if not head or [*head, *tail] != list(question.sequences[0][:-1]):
                raise cannot_compile("its prompts do not split into a fixed start and the numbers")
            layout.append((len(tail), tuple(sequence[-1] for sequence in question.sequences)))
        layouts.add(tuple(layout))
    if len(layouts) > 1:
        raise cannot_compile("its prompts vary in length")
    tails, words = zip(*layouts.pop(), strict=True)
    return tails, [list(tokens) for tokens in words]


def _merged_weights(model: Any, words: list[list[int]]) -> dict[str, Singles]:
    """Matrices are stored as (inputs, outputs)."""
    weights = {
        "embedding": model.get_input_embeddings().weight,
        "frequencies": model.model.rotary_emb.inv_freq,
        "final_norm": model.model.norm.weight,
        "word_rows": model.get_output_embeddings().weight[torch.tensor(words)],
    }
    for number, layer in enumerate(model.model.layers):
        for name, (parts, _) in PARTS.items():
            weights[f"{number}.{name}"] = torch.cat(
                [layer.get_submodule(p).weight for p in parts]
            ).T
        qkv = [layer.get_submodule(part) for part in PARTS["qkv"][0]]
        biases = [torch.zeros(p.out_features) if p.bias is None else p.bias for p in qkv]
        weights[f"{number}.qkv_bias"] = torch.cat(biases)
        weights[f"{number}.qkv_norm"] = layer.input_layernorm.weight
        weights[f"{number}.gate_up_norm"] = layer.post_attention_layernorm.weight
    return {name: weight.detach().float().contiguous().numpy() for name, weight in weights.items()}


@torch.no_grad()
def _int8_weights(
    reference: TorchEngine,
    weights: dict[str, Singles],
    prompts: Sequence[Sequence[str]],
    shape: Shape,
) -> dict[str, Any]:
    model, tokenizer = reference.scorer.model, reference.scorer.tokenizer
    rows = [tokenizer.backend_tokenizer.encode(text).ids for texts in prompts for text in texts]
    lengths = torch.tensor([len(row) for row in rows])[:, None]
    tokens = torch.tensor([row + [0] * (int(lengths.max()) - len(row)) for row in rows])
    from_end = lengths - torch.arange(tokens.shape[1])
    in_tail = (from_end >= 1) & (
        from_end <= torch.tensor(list(shape.tails) * len(prompts))[:, None]
    )
    all_groups, is_last = np.tile(shape.groups, len(prompts)), (from_end[in_tail] == 1).numpy()
    quantised = {}

    def watch(number: int, name: str) -> Any:
        key, last_only = f"{number}.{name}", number == len(model.model.layers) - 1 and name != "qkv"

        def hook(_module: Any, inputs: tuple[torch.Tensor, ...]) -> None:
            matrix = interleave(weights[key]) if name == "gate_up" else weights[key]
            used = is_last if last_only else slice(None)
            members = np.arange(all_groups.max() + 1)[:, None] == all_groups[used]
            bias, gain = weights.get(f"{key}_bias"), weights.get(f"{key}_norm")
            typical = inputs[0][in_tail].numpy()[used]
            parts = quantise_fitted(matrix, bias, gain, typical, members, mixed=name == "down")
            quantised.update({f"{key}.{part}": array for part, array in parts.items()})

        linear = model.model.layers[number].get_submodule(PARTS[name][0][0])
        return linear.register_forward_pre_hook(hook)

    hooks = [watch(number, name) for number in range(len(model.model.layers)) for name in PARTS]
    model.model(input_ids=tokens, use_cache=False)
    for hook in hooks:
        hook.remove()
    return quantised
