# The paper's model, sized for one 24 GB GPU. It has run only on a tiny model of this architecture,
# so the learning rate and the budget are guesses.
# This base model is under the Qwen Research License, which allows non-commercial use only.
update: ppo
states: 50000
model:
  base:
    name: Qwen/Qwen2.5-3B
    layers: null
  precision: bf16
  gradient_checkpointing: true
  logit_scale: 1
optimiser:
  learning_rate: 1.0e-4
  attention_factor: 1
  batch_states: 32
rollout:
  environments: 64
