# NAR-CP with our update, which learns from every candidate's reward and samples none.
extends: narcp.yaml
update: all_candidate
all_candidate:
  temperature: 0.5 # as soft as PPO's entropy weight leaves the policy
