#!/usr/bin/env bash
# Which of a user's oneDNN builds are accepted, warned of and refused.
# shellcheck source=tests/setup/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/harness.sh"

find_in() {
    ONEDNN_ROOT=$1 cmake -P "$ROOT/tests/setup/find_onednn.cmake"
}

# find_fake MAJOR MINOR RUNTIME
find_fake() {
    local prefix=$SCRATCH/$1.$2-$3
    local headers=$prefix/include/oneapi/dnnl
    mkdir -p "$headers" "$prefix/lib64"
    touch "$prefix/include/dnnl.h" "$prefix/lib64/libdnnl.so"
    printf '#define DNNL_VERSION_%s\n' "MAJOR $1" "MINOR $2" 'PATCH 0' >"$headers/dnnl_version.h"
    echo "#define DNNL_CPU_THREADING_RUNTIME DNNL_RUNTIME_$3" >"$headers/dnnl_config.h"
    find_in "$prefix"
}

expect_output 0 'Found oneDNN 3.10.0' find_fake 3 10 OMP
check "3.10 draws no warning" test -z "$(find_fake 3 10 OMP 2>&1 >/dev/null)"
expect_output 0 'older than 3.10' find_fake 3 9 OMP
expect_output 1 'needs 3.x' find_fake 2 6 OMP
expect_output 1 'runs on DNNL_RUNTIME_TBB' find_fake 3 13 TBB
expect_output 1 'lacks include/dnnl.h' find_in "$SCRATCH/nowhere"
