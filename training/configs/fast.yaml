# The shipped `fast` policy: three layers of SmolLM2-135M, trained on `straight` with the paper's
# PPO update and the consistency loss. narcp_training/config.py lists every key and its default.
update: ppo
states: 20000
continuous:
  states: 4000
