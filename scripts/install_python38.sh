#!/usr/bin/env bash
# Isaac Gym needs Python 3.8, so its worker is tested under a real one where conda-forge is at hand.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/.venv/python38
[[ -n ${NARCP_TEST_PYTHON38:-} || -x $prefix/bin/python ]] && exit 0

for tool in micromamba mamba conda; do
  command -v $tool >/dev/null || continue
  echo "setup: installing Python 3.8 with $tool, for the Isaac Gym worker's tests" >&2
  $tool create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.8 numpy 'pytorch=2.4.0=cpu_generic*' >/dev/null && exit 0
  rm -rf "$prefix"
  break
done
echo "setup: no Python 3.8 (it takes micromamba or conda), so the Isaac Gym worker is tested under this Python." >&2
