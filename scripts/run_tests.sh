#!/usr/bin/env bash
# With options, plain pytest. Without, the whole suite in two lanes: the tests that fly in real time
# mostly wait, so those that compute run beside them, on one thread and at the lowest priority.
set -uo pipefail
(($#)) && exec pytest "$@"

real_time=(tests/bridges tests/flight tests/monitoring tests/nodes tests/recordings tests/sim)
log=$(mktemp)
OMP_NUM_THREADS=1 nice -n 19 pytest --durations=10 -p no:cacheprovider \
  "${real_time[@]/#/--ignore=}" >"$log" 2>&1 &
computing=$!
trap 'kill $computing 2>/dev/null; rm -f "$log"' EXIT

OMP_WAIT_POLICY=passive pytest --durations=10 "${real_time[@]}"
status=$?
echo "Waiting for the other tests..."
wait $computing || status=$?
cat "$log"
exit $status
