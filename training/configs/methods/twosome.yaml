# TWOSOME: the only reward is 1 for a step in the precise zone.
extends: twosome_dr.yaml
reward:
  dense: 0
  sparse: 1
ppo:
  gamma: 0.9
  entropy: [0.1, 0.02]
