#!/usr/bin/env bash
# tools/run and tools/test on a one-file project: what they pass on, and when they rebuild.
# shellcheck source=tests/setup/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/harness.sh"

project=$SCRATCH/project
mkdir -p "$project/tools"
cp -R "$ROOT"/{cmake,CMakeLists.txt} "$project"
cp -R "$ROOT"/tools/{run,test,setup} "$project/tools"
mkdir "$project"/{amx,llm_tasks,onednn_compare,tests}
touch "$project"/{amx,llm_tasks,onednn_compare}/CMakeLists.txt
: >"$project/cmake/Dependencies.cmake"
echo 'ensure_dependencies() { :; }' >"$project/tools/setup/dependencies.sh"
echo 'add_test(NAME passes COMMAND true)' >"$project/tests/CMakeLists.txt"
cat >"$project/tools/CMakeLists.txt" <<'END'
add_executable(amx-mfu main.c)
target_link_libraries(amx-mfu amx_mfu_build_info)
set_target_properties(amx-mfu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
END
cat >"$project/tools/main.c" <<'END'
#include "build_info.h"
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    printf("%s|%s|%s|%c", AMX_MFU_COMMIT, argv[1], getcwd(NULL, 0), getchar());
    return argc - 2;
}
END

# Runs the stand-in command, with one argument and one character of input.
run() {
    "$project/tools/run" 'a b' <<<x
}

cd /
expected='unknown|a b|/|x'
check "arguments, folder and input arrive, and only results go to standard output" \
    test "$(run)" = "$expected"
check "a second call is quiet" test "$(run 2>&1)" = "$expected"
expect_output 2 unknown "$project/tools/run" 1 2 3 </dev/null

expect_output 0 '100% tests passed' "$project/tools/test"
check "the tests leave nothing to rebuild" test "$(run 2>&1)" = "$expected"

mv "$project" "$SCRATCH/moved"
project=$SCRATCH/moved
check "a moved checkout builds" test "$(run)" = "$expected"

echo '#error broken' >>"$project/tools/main.c"
expect_output 1 '#error broken' run
