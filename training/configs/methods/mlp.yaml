# The control: three small networks on the prompts' numbers, with the same rewards and update.
extends: nar_only.yaml
model:
  kind: mlp
optimiser:
  learning_rate: 3.0e-3
