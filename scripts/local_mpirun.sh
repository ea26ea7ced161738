#!/usr/bin/env bash
# mpirun for tests and benchmarks. It listens on every network interface, so it gets a network namespace whose
# only one is the loopback. Usage: local_mpirun.sh -n RANKS PROGRAM...
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

isolation=(--net) options=(--oversubscribe --bind-to none)
if ((EUID == 0)); then
  options+=(--allow-run-as-root)
else
  isolation+=(--map-current-user --keep-caps)
fi
exec unshare "${isolation[@]}" sh -c 'ip link set lo up && exec mpirun "$@"' sh "${options[@]}" "$@"
