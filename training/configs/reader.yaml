# The shipped reader of orders: narcp-train-reader --out runs/reader
base:  # a BERT encoder, and how many of its first layers
  name: sentence-transformers/all-MiniLM-L12-v2@a50ef00143b4d5391434df20ae11632588ac25be
  layers: 10
frozen_layers: 3  # the first ones get no LoRA
rank: 24
updates: 1200
second_updates: 3600  # a second round, which adds phrases/second_round
decay_updates: 3600  # the last of all, in which the rate falls to zero
learning_rate: 0.0008  # of the LoRA, with Muon; 0.004 learns far less
seed: 0
rows: 10  # an update packs this many rows of row_tokens: about 45 examples
row_tokens: 64
threads: 2
checkpoint_updates: 50
phrases: []  # your own files, used beside the shipped ones
names: []
spellings: {}  # another language's numbers and units, such as {cinco: five, metros: m}
tuning: null  # the set of orders on which confidence is fitted; null is the shipped one
threshold: 0.7  # the least confidence that is flown
nearer_threshold: 0.85  # the same, for an order that could go lower or nearer
harm_limit: 0.1  # the most chance of harm that is flown
