extends: fast
states: 12000
update: all_candidate
model: {base: {name: base, layers: null}, lora_rank: 8, precision: fp32, logit_scale: 0.9}
language:
  speed: {values: [-2.0, -0.4, 0, 0.4, 2.0]}
consistency: {weight: 0}
optimiser: {learning_rate: 0.004, attention_factor: 1}
continuous: {states: 384, width: 4, updates: 50}
