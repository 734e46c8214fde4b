import math

import pytest
import torch
from small_models import SECOND_FAMILY

from narcp_ros.inference.base_model import Base
from narcp_ros.policy.joint import divergence, outer_sum
from narcp_ros.policy.network import load_base
from narcp_ros.policy.scorer import Scorer, ask

PROMPTS = ["Target red: gap +12 -03", "Target red: gap +17 -03", "Turn, now", "Hold at "]
CANDIDATES = {
    "one token": ["left", "right", "hold"],
    "many tokens": ["left", "counterclockwise", "starboard"],
    "many words": ["left", "left and up", "left and down a bit"],
    "phrases": ["left rise hold", "left sink hold", "right rise close"],
}


@pytest.fixture(scope="module", params=["SmolLM2", "pythia", "qwen2"])
def scorer(request, tiny_qwen2):
    names = {"pythia": SECOND_FAMILY, "qwen2": str(tiny_qwen2)}
    base = Base(name=names.get(request.param, Base().name), layers=2)
    return Scorer(*load_base(base))


def plain_loop(scorer, prompt, phrases):
    """Equations 14 and 15, one candidate at a time."""
    encode = scorer.tokenizer.encode
    rows, start = [encode(f"{prompt} {phrase}") for phrase in phrases], len(encode(prompt))
    while any(row[:start] != encode(prompt)[:start] for row in rows):
        start -= 1
    scores = []
    for phrase, row in zip(phrases, rows, strict=True):
        log_probs = scorer.model(torch.tensor([row])).logits[0].log_softmax(dim=1)
        total = sum(log_probs[i - 1, row[i]] for i in range(start, len(row)))
        scores.append(total / len(phrase.split()))
    return torch.stack(scores).log_softmax(dim=0)


@pytest.mark.parametrize("kind", CANDIDATES)
def test_packed_scores_equal_a_plain_loop(scorer, kind):
    phrases = CANDIDATES[kind]
    assert scorer.packs
    expected = torch.stack([plain_loop(scorer, prompt, phrases) for prompt in PROMPTS])
    questions = ask(scorer.tokenizer, PROMPTS, [phrases] * len(PROMPTS))
    for plain in (False, True):
        got = scorer.answer(questions, plain).log_probs
        torch.testing.assert_close(got, expected, atol=3e-3, rtol=1e-3)


def test_remembered_endings_equal_joined_tokenising(scorer):
    phrases = [phrase for some in CANDIDATES.values() for phrase in some]
    for _ in range(2):
        for prompt, question in zip(
            PROMPTS, ask(scorer.tokenizer, PROMPTS, [phrases] * 4), strict=True
        ):
            expected = [tuple(scorer.tokenizer.encode(f"{prompt} {p}")) for p in phrases]
            assert question.sequences == expected


def test_gradients_equal_a_plain_loops(scorer):
    weight = next(w for name, w in scorer.model.named_parameters() if ".0.mlp" in name)
    weight.requires_grad_()
    phrases = CANDIDATES["many words"]
    (got,) = torch.autograd.grad(scorer.score(PROMPTS[:1], [phrases]).log_probs[0, 1], weight)
    (expected,) = torch.autograd.grad(plain_loop(scorer, PROMPTS[0], phrases)[1], weight)
    weight.requires_grad_(False)
    assert (got - expected).norm() < 0.01 * expected.norm()


def test_the_joint_policy_is_the_product_in_phrase_order():
    per_axis = torch.tensor([[[0.9, 0.1], [0.6, 0.4], [0.5, 0.5]]]).log()
    expected = [0.27, 0.27, 0.18, 0.18, 0.03, 0.03, 0.02, 0.02]
    assert outer_sum(per_axis).exp()[0].tolist() == pytest.approx(expected)


def test_divergence_by_hand():
    # The joint's top two renormalise to 3/4 and 1/4, and the composite's to halves.
    joint, composite = torch.tensor([[0.6, 0.2]]).log(), torch.tensor([[0.1, 0.1]]).log()
    expected = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    assert divergence(joint, composite).item() == pytest.approx(expected)
