# shellcheck shell=bash
# The optional peers. Source it after common.sh.

# ensure_openvino: the runtime and its Python package, for use with PYTHONPATH=$DEPS/openvino.
ensure_openvino() {
    pip_install openvino --no-deps openvino==2026.4.1
}

ensure_libxsmm() {
    conda_install libxsmm 'libxsmm 2.*'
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
