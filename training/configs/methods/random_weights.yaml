# The same layers without pretraining.
extends: narcp.yaml
model:
  base:
    random_seed: 0
  logit_scale: 1 # random weights already start undecided
