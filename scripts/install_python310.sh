#!/usr/bin/env bash
# Ubuntu 22.04 and Humble have Python 3.10, so the flying part is tested under a real one.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=${1:-$PWD/.venv/python310}
inputs="$PWD $(cksum <pyproject.toml)"
[[ -n ${NARCP_TEST_PYTHON310:-} ]] && exit 0
[[ -f $prefix/.narcp-packages && $(<"$prefix/.narcp-packages") == "$inputs" ]] && exit 0

make_environment() {
  for python in python3.10 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.10.*/bin/python; do
    "$python" -m venv "$prefix" 2>/dev/null && return
  done
  for tool in micromamba mamba conda; do
    command -v $tool >/dev/null || continue
    rm -rf "$prefix"
    $tool create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      python=3.10 pip >/dev/null && return
  done
  return 1
}

if [[ $(uname -sm) != "Linux x86_64" ]] || ! { [[ -x $prefix/bin/pip ]] || make_environment; }; then
  echo "setup: no Python 3.10 for x86-64 (it takes python3.10, micromamba or conda), so its test is skipped." >&2
  exit 0
fi
echo "setup: installing the flying part under Python 3.10, for its test" >&2
# Not a sourced ROS 2's packages, which are for another Python.
env -u PYTHONPATH "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --editable '.[ros]'
echo "$inputs" >"$prefix/.narcp-packages"
