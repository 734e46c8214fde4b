consistency:
  weight: 0
extends: wingman
model:
  base:
    layers: null
    name: base
  lora_rank: 4
  precision: fp32
optimiser:
  attention_factor: 1
  learning_rate: 0.01
states: 4096
warm_start_states: 4096
