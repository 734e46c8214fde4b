# The shipped reader of orders: narcp-train-reader --out runs/reader
base: {name: HuggingFaceTB/SmolLM2-135M, layers: 16}
causal_layers: 7
rank: 16
updates: 2400
decay_updates: 1600
learning_rate: 0.003
seed: 0
