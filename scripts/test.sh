#!/usr/bin/env bash
# Runs every check, in its own virtual environment. Arguments are passed to pytest.
set -euo pipefail

# open3d's system libraries, and the browser for the report tests, install in parallel with uv.
packages=()
if command -v apt-get >/dev/null; then
  for library in libusb-1.0-0 libegl1 libgl1; do
    [[ $(dpkg-query -Wf '${Status}' "$library" 2>/dev/null) = *" installed"* ]] || packages+=("$library")
  done
  command -v chromium >/dev/null || packages+=(chromium chromium-sandbox)
  command -v chromedriver >/dev/null || packages+=(chromium-driver)
fi
apt_pid=
if [ ${#packages[@]} -gt 0 ]; then
  echo "Installing ${packages[*]} with apt" >&2
  [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
  $as_root true # sudo prompts for a password now, not in the background.
  {
    $as_root apt-get update -qq
    $as_root apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
  } &
  apt_pid=$!
fi

# The checks import few of the installed modules, so bytecode is compiled on demand.
unset PYTHONDONTWRITEBYTECODE
source "$(dirname "$0")/environment.sh" "[dev,onnx,sdf]"
cd "$root"
ruff check .
ruff format --check .
lint-imports
[ -z "$apt_pid" ] || wait "$apt_pid"

# mypy is single-threaded, so it runs in parallel with pytest.
mypy_log=$(mktemp)
trap 'rm -f "$mypy_log"' EXIT
mypy >"$mypy_log" 2>&1 &
mypy_pid=$! status=0
OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@" || status=$?
wait "$mypy_pid" || status=$?
cat "$mypy_log"
exit "$status"
