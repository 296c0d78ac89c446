#!/usr/bin/env bash
# Builds .venv and the ROS package. Each step runs again only when what it depends on has changed.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/.venv/bin/python
# Every ROS 2 distribution's setup.bash sets ROS_DISTRO; the wheels do not.
ros=${ROS_DISTRO:-wheels}

fail() { echo "$*" >&2; exit 1; }

# step STAMP NAME INPUTS: runs the function NAME, unless it last succeeded on the same inputs.
step() {
  local stamp=$1 name=$2 inputs
  inputs=$(cksum <<<"$3")
  if [[ ! -f $stamp || $(<"$stamp") != "$inputs" ]]; then
    echo "==> ${name//_/ }"
    "$name"
    echo "$inputs" >"$stamp"
  fi
}

version_of() { "$python" -c "import importlib.metadata as m; print(m.version('$1'))" 2>/dev/null || true; }

create_environment() {
  local base=${PYTHON:-python3} options=()
  "$base" -c 'import sys; sys.exit(sys.version_info < (3, 10))' || fail "Python 3.10 or later is needed; set PYTHON."
  [[ $ros == wheels ]] || options=(--system-site-packages)
  "$base" -m venv "${options[@]}" .venv || fail "On Debian and Ubuntu: sudo apt install python3-venv"
  # A torch that is already there is used where it lies: a Jetson's cannot be had from pip's index.
  "$base" - "$("$python" -c 'import site; print(site.getsitepackages()[0])')" <<'PYTHON'
import importlib.util, pathlib, sys
if spec := importlib.util.find_spec("torch"):
    pathlib.Path(sys.argv[1], "existing_torch.pth").write_text(f"{pathlib.Path(spec.origin).parents[1]}\n")
PYTHON
}

install_python_packages() {
  local torch pins ros_packages=() extras=test
  torch=$(version_of torch)
  pins=("torch==${torch:-2.13.0}")
  # Whatever was compiled against NumPy 1, such as cv_bridge or a Jetson's torch, breaks under NumPy 2.
  [[ $(version_of numpy) != 1.* ]] || pins+=("numpy<2")
  [[ $ros != wheels ]] || ros_packages=(--requirement scripts/ros-wheels.txt)
  "$python" -c 'import importlib.util as u; exit(not u.find_spec("spconv"))' || extras+=,spconv-reference
  # Ubuntu 22.04's own packaging is too old for the setuptools that torch brings.
  "$python" -m pip install "pip>=24" "packaging>=24.2"
  "$python" -m pip install "${pins[@]}" "${ros_packages[@]}" colcon-common-extensions --editable ".[$extras]"
  if [[ $ros == wheels ]]; then
    # The wheels' CMake files name the Python of the machine that built them.
    local include
    include=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    find .venv/share -name '*Export.cmake' -exec sed -i -E \
      -e "s|/opt/python/[^/]+/include/python[0-9.]+|$include|g" \
      -e "s|/opt/python/[^/]+/lib/[^;\"]*numpy[^;\"]*|$("$python" -c 'import numpy; print(numpy.get_include())')|g" {} +
  fi
}

compile_mapping_kernels() {
  echo "Numba takes up to a minute over this, so that perception and ground3d need not at their first start."
  "$python" -c 'from ground3d_ros.mapping.mapper import warm_up; warm_up()'
}

build_ros_package() (
  local packages=(.)
  export PATH=$PWD/.venv/bin:$PATH
  if [[ $ros == wheels ]]; then
    export AMENT_PREFIX_PATH=$PWD/.venv CMAKE_PREFIX_PATH=$PWD/.venv
    packages+=(scripts/tf2_msgs)
  fi
  # Links to files that have since been renamed or removed, and compiled kernels: the build links to the source tree's.
  [[ ! -d install ]] || find install \( -xtype l -o -name '*.nb[ci]' \) -delete
  "$python" -m colcon --log-level error build --symlink-install --paths "${packages[@]}" \
    --cmake-args --no-warn-unused-cli -Wno-dev -DBUILD_TESTING=OFF "-DPython3_EXECUTABLE=$python" "-DPYTHON_EXECUTABLE=$python"
)

for tool in cmake c++; do
  command -v $tool >/dev/null || fail "$tool is missing. On Debian and Ubuntu: sudo apt install $(xargs <scripts/apt-packages.txt)"
done
[[ $ros != wheels || $(uname -sm) == "Linux x86_64" ]] ||
  fail "The ROS 2 wheels exist only for Linux x86_64. Install ROS 2, and source its setup.bash first."
[[ -x .venv/bin/pip ]] || create_environment
[[ -f .venv/.ros ]] || echo "$ros" >.venv/.ros
[[ $(<.venv/.ros) == "$ros" ]] ||
  fail "This checkout was set up for ROS 2 from '$(<.venv/.ros)', and this shell has '$ros'. Source the same one, or run: make clean"

step .venv/.packages install_python_packages "$(cat setup.cfg scripts/ros-wheels.txt scripts/setup.sh)"
# Numba compiles again when a file's time has changed, whatever its content.
step .venv/.kernels compile_mapping_kernels "$(
  cat .venv/.packages
  grep -rl --include='*.py' '^@kernel' ground3d_ros/mapping | sort | xargs stat --format='%n %y'
)"
step install/.built build_ros_package "$(
  cat .venv/.kernels package.xml CMakeLists.txt scripts/node.py.in msg/* srv/*
  find ground3d_ros config launch resource -name __pycache__ -prune -o -type f -print | sort
)"
