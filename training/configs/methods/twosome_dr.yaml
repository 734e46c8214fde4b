# TWOSOME (Tan et al., arXiv 2401.14151) with the raw dense reward added: PPO on one whole prompt.
extends: neither.yaml
model:
  view: composite
  logit_scale: 0.36 # a phrase's score is divided by its three words
reward:
  sparse: 0.1 # about the size of the dense reward
ppo:
  entropy: [0.1, 0.05]
