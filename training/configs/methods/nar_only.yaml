# Normalised rewards without the consistency loss.
extends: narcp.yaml
consistency:
  weight: 0
