#!/usr/bin/env bash
# Runs mxfp4_table.py with ml_dtypes installed into .deps. Where that cannot be installed it
# skips, except in CI.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../tools/setup/common.sh"

if ! (pip_install ml_dtypes 'ml_dtypes>=0.5'); then
    [[ -z ${CI:-} ]] || exit 1
    exit 77
fi
PYTHONPATH=$DEPS/ml_dtypes python3 "$ROOT/tests/amx/mxfp4_table.py" "$@"
