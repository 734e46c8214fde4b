base:
  name: base
  layers: 2
  random_seed: null
  relative_to: null
causal_layers: 1
rank: 8
updates: 300
decay_updates: 150
learning_rate: 0.02
seed: 0
rows: 4
row_tokens: 96
precision: fp32
threads: 1
checkpoint_updates: 50
phrases:
- phrases.tsv
names: []
spellings:
  cinco: five
  metros: m
tuning: tuning.tsv
threshold: 0.0
harm_limit: 1.0
