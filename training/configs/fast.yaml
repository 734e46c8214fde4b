# The shipped `fast` policy: three layers of SmolLM2-135M, trained on `straight` with the paper's
# PPO update and the consistency loss. narcp_training/config.py lists every key and its default.
update: ppo
states: 26000
reward:
  lookahead_s: [0.4, 0.6, 0.4] # speed's is short enough to follow a target that brakes hard
continuous:
  states: 4000
  lookahead_s: [0.6, 2.5, 0.45] # longer ones turn the prompts' rounding into less chatter
  width: 32
