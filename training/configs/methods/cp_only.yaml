# The consistency loss on raw dense rewards. PPO's usual normalisation of each batch's advantages
# stands in for NAR; they come out about half as large, and so does the entropy weight.
extends: narcp.yaml
reward:
  normalise: false
ppo:
  normalise_advantages: true
  entropy: [0.3, 0.3]
