# The shipped policy's config without the consistency loss, to set its bias against.
extends: ../fast.yaml
consistency:
  weight: 0
continuous:
  states: 0
