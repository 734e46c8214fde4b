#!/usr/bin/env bash
# colcon build into install/, with the Python of .venv and a sourced ROS 2 or the wheels in .venv.
set -eo pipefail
cd "$(dirname "$0")/.."
. .venv/bin/activate
if [[ -d .venv/share/ament_cmake ]]; then
  export AMENT_PREFIX_PATH="$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$VIRTUAL_ENV"
fi
python -m colcon build --base-paths . --event-handlers console_direct+ \
  --cmake-args -Wno-dev --no-warn-unused-cli -DPython3_EXECUTABLE="$VIRTUAL_ENV/bin/python"
