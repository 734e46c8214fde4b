"""The letters' embeddings, and the way that `wingman` is trained, on the real base model."""

import torch

from narcp_ros.policy.bundle import open_bundle
from narcp_ros.policy.network import load_merged
from narcp_training.cli import main as train
from narcp_training.letters import in_order, letter_tokens


def nearest_is_a_neighbour(points):
    distances = torch.cdist(points, points).fill_diagonal_(torch.inf)
    return bool(((distances.argmin(dim=1) - torch.arange(len(points))).abs() == 1).all())


def test_letters_in_order_keep_their_centre_and_spread():
    before = 3 + torch.randn(53, 64, generator=torch.Generator().manual_seed(0))
    after = in_order(before)
    assert nearest_is_a_neighbour(after) and not nearest_is_a_neighbour(before)
    torch.testing.assert_close(after.mean(dim=0), before.mean(dim=0))
    torch.testing.assert_close(after.var(dim=0).sum(), before.var(dim=0).sum())


def test_wingman_is_trained_on_resumed_and_saved_with_its_letters(narcp, tmp_path):
    small = ["rollout={environments: 8, collections: 1}", "optimiser.batch_states=4", "states=8"]
    narcp("--init", "wingman", "--out", tmp_path, *(f"--set={s}" for s in small), program=train)
    result = narcp("--out", tmp_path, "--resume", "--set", "states=16", program=train)
    assert (result["states"], result["update"]) == (16, "ppo")
    bundle = open_bundle(tmp_path)
    model, tokenizer = load_merged(bundle.manifest.base, bundle.folder)
    letters = letter_tokens(bundle.manifest.language, tokenizer)
    assert len(letters) == 53
    assert nearest_is_a_neighbour(model.get_input_embeddings().weight[letters])
