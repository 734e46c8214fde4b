"""The trainer's short cuts give what transformers and PEFT give."""

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from small_models import on, small_config

from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.scorer import Scorer
from narcp_training.scorer import draw_tokens
from narcp_training.trainer import Run


def scores_and_gradients(policy, scorer, seen, phrases):
    prompts = policy.writer.composite_prompts(seen)
    log_probs = scorer.score(prompts, [phrases] * len(prompts)).log_probs
    weights = [weight for weight in policy.parameters() if weight.requires_grad]
    return log_probs.detach(), torch.autograd.grad(log_probs[:, 0].sum(), weights)


def relative_error(got, expected):
    return float((got - expected).norm() / expected.norm())


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.15)])
def test_our_decoder_equals_transformers(tiny_qwen2, precision, tolerance):
    run = Run(
        small_config(on(tiny_qwen2), {"model": {"precision": precision}}), Accelerator(), None
    )
    policy, seen = run.policy, run.some_states(0).take(slice(9))  # they fill several rows
    for name, weight in policy.named_parameters():
        if "lora_B" in name:  # they start at zero, where a lost one would not show
            weight.data.normal_(0, 0.05)
    assert policy.scorer.lean and policy.scorer.packs
    ours, theirs = (
        scores_and_gradients(policy, scorer, seen, policy.writer.phrases[::31])
        for scorer in (policy.scorer, Scorer(policy.adapted, policy.scorer.tokenizer))
    )
    assert relative_error(ours[0], theirs[0]) < tolerance / 10
    assert max(map(relative_error, ours[1], theirs[1])) < tolerance


def test_a_sample_of_the_vocabulary_stands_for_the_whole():
    run = Run(small_config(), Accelerator(), open_bundle("fast"))
    policy, seen = run.policy, run.some_states(0)
    arguments = policy, policy.scorer, seen.take(slice(4)), policy.writer.phrases[::17]
    whole = scores_and_gradients(*arguments)
    vocabulary = policy.sample_vocabulary(seen.take(slice(4, None)), 1024, run.rng(0))
    assert len(vocabulary[0]) == pytest.approx(1024, abs=30)
    with policy.scorer.using(vocabulary):
        sampled = scores_and_gradients(*arguments)
    assert (sampled[0] - whole[0]).abs().max() < 0.05
    gradients = (torch.cat([each.flatten() for each in part[1]]) for part in (sampled, whole))
    assert relative_error(*gradients) < 0.1


def test_drawn_tokens_estimate_a_sum_without_bias():
    importance, values = np.array([90, 4, 2, 2, 1, 1.0]), np.array([1, 2, 3, 4, 5, 6.0])
    estimates = []
    for offset in np.arange(0.05, 1, 0.1):
        tokens, chances = draw_tokens(importance, 3, offset)
        assert len(tokens) == 3 and 0 in tokens
        np.testing.assert_allclose(chances, np.array([1, 0.8, 0.4, 0.4, 0.2, 0.2])[tokens])
        estimates.append((values[tokens] / chances).sum())
    assert np.mean(estimates) == pytest.approx(21)
