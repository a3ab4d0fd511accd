# shellcheck shell=bash
# What the build needs, and where each thing comes from when the machine lacks it. Each group has a
# prefix of its own, so that adding one never disturbs a build that uses another.

# ensure_dependencies: provides all that a build with $CC and $ONEDNN_ROOT needs, the tests' too, so
# that no later call needs the network.
ensure_dependencies() {
    [[ $(uname -sm) == 'Linux x86_64' ]] || die "needs Linux on x86-64, not $(uname -sm)"
    _ensure_compiler && _ensure_openmp && ensure_build_tools && _ensure_libraries && _ensure_onednn
}

# ensure_build_tools: puts a recent enough cmake, ctest and ninja on PATH.
ensure_build_tools() {
    if ! is_installed cmake && have ninja && _cmake_is_recent; then
        return
    fi
    conda_install cmake 'cmake>=3.21' ninja || return
    # The prefix's bin/ has many other programs, which must not hide the user's.
    if [[ ! -e $DEPS/cmake/path/ninja ]]; then
        mkdir -p -- "$DEPS/cmake/path"
        ln -sf -t "$DEPS/cmake/path" ../bin/cmake ../bin/ctest ../bin/ninja
    fi
    PATH=$DEPS/cmake/path:$PATH
}

_cmake_is_recent() {
    [[ $(cmake --version 2>/dev/null) =~ ([0-9]+)\.([0-9]+) ]] &&
        ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 321))
}

# _links SOURCE FLAG...: whether the compiler that CMake will choose makes a program of SOURCE.
_links() {
    local source=$1 compiler
    shift
    read -ra compiler <<<"${CC:-$(type -P cc gcc clang | head -n 1)}"
    ((${#compiler[@]})) && "${compiler[@]}" -x c - -o /dev/null "$@" <<<"$source" &>/dev/null
}

_ensure_compiler() {
    local probe=$'#include <stdio.h>\nint main(void) { return puts(""); }'
    _links "$probe" && return
    [[ -z ${CC:-} ]] || die "CC=$CC cannot build a C program"
    apt_install gcc libc6-dev && _links "$probe" && return
    die "needs a C compiler: install GCC or Clang, or name one in CC"
}

_ensure_openmp() {
    _links $'#include <omp.h>\nint main(void) { return omp_in_parallel(); }' -fopenmp && return
    _links 'int main(void) { return __clang__; }' || die "${CC:-cc} has no OpenMP support"
    conda_install libomp llvm-openmp
}

_ensure_libraries() {
    local probe='#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
#include <hwloc.h>
#include <json-c/json.h>
_Static_assert(HWLOC_API_VERSION >= 0x20000, "hwloc 2");
int main(void) { return 0; }'
    if is_installed libs || ! _links "$probe" -lhwloc -ljson-c -lcmocka; then
        install_libraries
    fi
}

install_libraries() {
    conda_install libs 'libhwloc>=2' json-c cmocka
}

_ensure_onednn() {
    [[ -n ${ONEDNN_ROOT:-} ]] || conda_install onednn 'onednn 3.13.* omp*'
}
