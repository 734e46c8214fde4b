# The same layers of the base model, as they come.
extends: narcp.yaml
states: 0
model:
  logit_scale: 1
