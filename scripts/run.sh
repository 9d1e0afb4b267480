#!/usr/bin/env bash
# Runs hosc-train from this checkout, in its own virtual environment: scripts/run.sh fit cat.png
set -euo pipefail
source "$(dirname "$0")/environment.sh" "" --compile-bytecode
exec hosc-train "$@"
