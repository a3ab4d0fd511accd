#!/usr/bin/env bash
# Runs mxfp4_table.py with ml_dtypes installed into .deps; skips where it cannot be installed.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../tools/setup/common.sh"

(pip_install ml_dtypes 'ml_dtypes>=0.5') || exit 77
PYTHONPATH=$DEPS/ml_dtypes python3 "$ROOT/tests/amx/mxfp4_table.py" "$@"
