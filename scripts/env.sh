# shellcheck shell=bash
# After `make setup`, `source scripts/env.sh` gives this shell the environment and the built package.
ground3d_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$ground3d_root/.venv/bin/activate"
[[ -n ${ROS_DISTRO:-} ]] || export AMENT_PREFIX_PATH=$ground3d_root/.venv
source "$ground3d_root/install/local_setup.bash"
unset ground3d_root
