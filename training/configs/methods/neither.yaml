# The three sub-policies on raw dense rewards.
extends: cp_only.yaml
consistency:
  weight: 0
