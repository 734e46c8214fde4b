# The shipped reader of orders: narcp-train-reader --out runs/reader
base:  # a BERT encoder, and how many of its first layers
  name: sentence-transformers/all-MiniLM-L12-v2@a50ef00143b4d5391434df20ae11632588ac25be
  layers: 8
frozen_layers: 2  # the first ones get no LoRA
rank: 24
updates: 2600
decay_updates: 1200  # the last of those, in which the rate falls
second_updates: 1600  # a second round, which adds phrases/second_round; the rate falls to zero
learning_rate: 0.001  # of the LoRA, with Muon; four times as much learns far less
seed: 0
rows: 6  # an update packs this many rows of row_tokens: about 29 examples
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
