#!/usr/bin/env bash
# Builds the command alone, as dist/glassine-ARCH, a folder that can be moved. Usage: command.sh [aarch64]
set -euo pipefail
cd "$(dirname "$0")/.."

arch=${1:-$(uname -m)}
folder=build/command-$arch
options=(-DGLASSINE_RUNTIME=OFF -DCMAKE_INSTALL_MESSAGE=NEVER)

# Unpacked into the build's folder, since the system's own -dev packages would have to make way for some.
fetch_arm_libraries() {
  local root=$PWD/build/aarch64-root state=$PWD/build/aarch64-apt
  [[ -e $root/fetched ]] && return
  echo "Fetching Debian's libraries for arm64 into $root"
  mkdir -p "$state"/{lists/partial,archives/partial} "$root"
  touch "$state/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$state/lists"
             -o "Dir::State::Status=$state/status" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$state/archives" && "${apt[@]}" download libfmt{9,-dev} libsimdjson{14,-dev} libsqlite3-{0,dev} \
    libisal{2,-dev} libzstd{1,-dev} libxxhash{0,-dev} libcereal-dev libcli11-dev libprotozero-dev)
  for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
  touch "$root/fetched"
}

if [[ $arch == "$(uname -m)" ]]; then
  scripts/setup.sh command
elif [[ $arch == aarch64 ]]; then
  scripts/setup.sh cross
  fetch_arm_libraries
  options+=(--toolchain "$PWD/cmake/aarch64.cmake" -DARM_ROOT="$PWD/build/aarch64-root")
else
  echo "Cannot build for '$arch' here; choose $(uname -m) or aarch64, or run 'make command' on such a machine." >&2
  exit 2
fi

cmake -S . -B "$folder" -G Ninja --log-level=WARNING "${options[@]}"
cmake --build "$folder" --target glassine_cli
rm -rf "dist/glassine-$arch"
for component in command command_libraries; do
  cmake --install "$folder" --strip --prefix "$PWD/dist/glassine-$arch" --component $component
done
echo "dist/glassine-$arch/bin/glassine"
