# shellcheck shell=bash source-path=SCRIPTDIR
# Source this for the set-up and build steps. They write to standard error only.
#
#     build_into build/clang -DCMAKE_C_COMPILER=clang -DAMX_MFU_TESTS=ON
#     test_in build/clang

source "$(dirname -- "${BASH_SOURCE[0]}")/base.sh"
source "$ROOT/tools/setup/packages.sh"
source "$ROOT/tools/setup/dependencies.sh"
source "$ROOT/tools/setup/build.sh"
