# shellcheck shell=bash
# The optional peers. Source it after common.sh.

# ensure_openvino: the runtime and its Python package, for use with PYTHONPATH=$DEPS/openvino.
ensure_openvino() {
    pip_install openvino --no-deps openvino==2026.4.1
}

ensure_libxsmm() {
    conda_install libxsmm 'libxsmm 2.0.*' || return
    [[ -d $DEPS/libxsmm/portable ]] || locked "$DEPS/locks/libxsmm" _make_libxsmm_portable
}

# The package needs a newer glibc than most servers have.
_make_libxsmm_portable() {
    local prefix=$DEPS/libxsmm library
    [[ ! -d $prefix/portable ]] || return 0
    library=$(realpath -- "$prefix/lib/libxsmm.so") && mkdir -p -- "$prefix/partial" &&
        python3 "$ROOT/tools/setup/older_glibc.py" "$library" "$prefix/partial/${library##*/}" &&
        mv -T -- "$prefix/partial" "$prefix/portable"
}

# ensure_ukernel: Debian 13's oneDNN, which has the ukernel API, for the target amx-mfu-ukernel. A
# machine with an older C library gets Debian's too, for that program alone.
ensure_ukernel() {
    local prefix=$DEPS/onednn-ukernel packages=(libdnnl-dev libdnnl3.6) flags=''
    local libraries=$prefix/usr/lib/x86_64-linux-gnu
    if ! printf 'glibc 2.41\n%s\n' "$(getconf GNU_LIBC_VERSION)" | sort -CV; then
        packages+=(libc6 libstdc++6 libgcc-s1)
        flags="-Wl,--allow-shlib-undefined \"-Wl,--dynamic-linker=$libraries/ld-linux-x86-64.so.2\""
    fi
    _install_once _debian_create onednn-ukernel "${packages[@]}" || return
    stamp_is "$prefix/link-flags" "$flags" || printf '%s\n' "$flags" >"$prefix/link-flags"
}

_debian_create() {
    logged "$1.log" python3 "$ROOT/tools/setup/debian_unpack.py" "$@"
}

# build_for ARGUMENT...: provides all that a command line of amx-mfu needs, and sets PROGRAM.
# shellcheck disable=SC2034 # read by the caller
build_for() {
    local target=amx-mfu
    if _names_provider onednn-ukernel "$@" && [[ -z ${ONEDNN_ROOT:-} ]]; then
        target=amx-mfu-ukernel
        ensure_ukernel || return
    fi
    PROGRAM=$ROOT/build/$target
    BUILD_TARGET=$target build_into build && ensure_named_peers "$@"
}

# ensure_named_peers ARGUMENT...: installs the peers that a command line of amx-mfu names, unless
# the user has their own.
ensure_named_peers() {
    if _names_provider openvino "$@" && [[ -z ${AMX_MFU_OPENVINO:-} ]]; then
        ensure_openvino || return
    fi
    if _names_provider libxsmm "$@" && [[ -z ${AMX_MFU_LIBXSMM:-} ]]; then
        ensure_libxsmm
    fi
}

_names_provider() {
    local name=$1 previous='' word
    shift
    for word; do
        if [[ $previous == --provider || $word == --provider=* ]]; then
            [[ ,${word#--provider=}, != *,"$name",* ]] || return 0
        fi
        previous=$word
    done
    return 1
}
