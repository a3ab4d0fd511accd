# shellcheck shell=bash
# Configuring, building and testing a build folder. A relative DIR is taken from the checkout.

# configure_into DIR [CMAKE_ARG...]: installs what is missing, and configures DIR unless it is
# configured like this already. With no arguments, DIR keeps those that it last had.
configure_into() {
    local dir argument
    dir=$(_build_folder "$1")
    shift
    # The dependencies follow from these two, however they are given.
    local -x CC=${CC:-} ONEDNN_ROOT=${ONEDNN_ROOT:-}
    for argument; do
        case $argument in
        -DCMAKE_C_COMPILER[=:]*) CC=${argument#*=} ;;
        -DONEDNN_ROOT[=:]*) ONEDNN_ROOT=${argument#*=} ;;
        esac
    done
    [[ -z $ONEDNN_ROOT ]] || ONEDNN_ROOT=$(realpath -ms -- "$ONEDNN_ROOT")
    ensure_dependencies && locked "$dir" _configure "$dir" "$@"
}

# build_into DIR [CMAKE_ARG...]: configure_into, then builds $BUILD_TARGET, or else everything.
build_into() {
    local dir
    dir=$(_build_folder "$1")
    configure_into "$@" && locked "$dir" _build "$dir"
}

# test_in DIR [CTEST_ARG...]: runs the tests of a built folder.
test_in() {
    local dir jobs
    dir=$(_build_folder "$1")
    shift
    jobs=$(job_count)
    ctest --test-dir "$dir" --output-on-failure --no-tests=error \
        --parallel "${CTEST_PARALLEL_LEVEL:-$((jobs < 2 ? 2 : jobs))}" "$@"
}

_build_folder() {
    if [[ $1 == /* ]]; then
        printf '%s\n' "$1"
    else
        printf '%s\n' "$ROOT/$1"
    fi
}

job_count() {
    # nproc obeys these, but they are meant for the measurement.
    env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc
}

_configure() {
    local dir=$1 settings
    shift
    # All that CMake reads once and then caches. The paths tell of a moved checkout.
    settings=$(printf '%s\n' "$ROOT" "$dir" "$CC" "${CFLAGS:-}" "${LDFLAGS:-}" "$ONEDNN_ROOT" \
        "$(type -P cmake ninja)")
    settings+=${AMX_MFU_WERROR:+$'\n'$AMX_MFU_WERROR}
    is_installed libs && settings+=$'\nlibs'
    if [[ -f $dir/build.ninja && -f $dir/CMakeCache.txt ]] &&
        stamp_is "$dir/.settings" "$settings"; then
        if (($# == 0)) || stamp_is "$dir/.arguments" "$*"; then
            return 0
        fi
    fi

    say "configuring $dir"
    # The objects stay: Ninja rebuilds just those whose command has changed.
    rm -rf -- "$dir/.settings" "$dir/CMakeCache.txt" "$dir/CMakeFiles"
    cmake -S "$ROOT" -B "$dir" -G Ninja "$@" </dev/null >"$dir/configure.log" ||
        die "could not configure $dir"
    printf '%s\n' "$*" >"$dir/.arguments"
    printf '%s\n' "$settings" >"$dir/.settings"
}

_build() {
    NINJA_STATUS='[%f/%t] ' cmake --build "$1" --target "${BUILD_TARGET:-all}" \
        --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" </dev/null 2>&1 | _show_progress >&2
    ((PIPESTATUS[0] == 0)) || die "the build in $1 failed"
}

# Passes on the compiler's messages, and Ninja's steps as one changing line on a terminal. Says
# nothing of the step that runs at every build.
_show_progress() {
    local line erase='' started=''
    while IFS= read -r line; do
        case $line in
        '['*'] Reading the commit' | '['*'] Re-checking globbed'* | 'ninja: no work to do.') ;;
        '['[0-9]*/[0-9]*'] '*)
            [[ -n $started ]] || say building
            started=yes
            if [[ -t 1 ]]; then
                erase=$'\r\e[K'
                printf '%s%.79s' "$erase" "$line"
            fi
            ;;
        *) printf '%s%s\n' "$erase" "$line" ;;
        esac
    done
    printf '%s' "$erase"
}
