#!/usr/bin/env bash
# The tests cannot reach the network, so their second model family is fetched here.
set -euo pipefail
cd "$(dirname "$0")/.."
.venv/bin/python -c 'from narcp_ros.inference.base_model import fetch; fetch("EleutherAI/pythia-70m@a39f36b100fe8a5377810d56c3f4789b9c53ac42")'
