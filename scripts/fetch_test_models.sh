#!/usr/bin/env bash
# The tests cannot reach the network, so their models are fetched here.
set -euo pipefail
cd "$(dirname "$0")/.."
.venv/bin/python - <<'PYTHON'
from narcp_ros.inference.base_model import DEFAULT_BASE, fetch
from narcp_ros.orders.speech.compiled import compiled_whisper, fetch_whisper
from narcp_ros.perception.detr import compiled_detr

fetch("EleutherAI/pythia-70m@a39f36b100fe8a5377810d56c3f4789b9c53ac42")  # a second family
fetch(f"{DEFAULT_BASE}@main")  # which the docs' example for stock transformers asks for
fetch_whisper("tiny")  # compared with transformers
compiled_whisper()
PYTHON
