# The shipped `full` policy: all 30 layers, with the all-candidate update, which needs fewer states.
update: all_candidate
states: 3800
model:
  base:
    layers: null
  logit_scale: 1 # the whole model starts undecided enough
consistency:
  weight: 0
optimiser:
  learning_rate: 5.0e-4
  attention_factor: 1
  batch_states: 8
