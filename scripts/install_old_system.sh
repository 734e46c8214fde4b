#!/usr/bin/env bash
# For the test of a venv beside apt's Jazzy: libraries built for numpy 1, as Ubuntu 24.04 has them,
# and the wheels that pip may put over them.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${NARCP_TEST_OLD_SYSTEM:-.venv/old_system}
pip() { .venv/bin/python -m pip --quiet --disable-pip-version-check "$@" --no-deps --only-binary :all:; }
[[ -f $folder/.narcp-packages && $(<"$folder/.narcp-packages") == "$(cksum <scripts/install_old_system.sh)" ]] && exit 0

rm -rf "$folder/packages" "$folder/wheels"
if pip install --no-compile --target "$folder/packages" numpy==1.26.4 scipy==1.11.4 contourpy==1.1.1 &&
  pip download --dest "$folder/wheels" numpy scipy contourpy; then
  cksum <scripts/install_old_system.sh >"$folder/.narcp-packages"
else
  echo "setup: no old numpy and SciPy for this Python, so their test is skipped." >&2
fi
