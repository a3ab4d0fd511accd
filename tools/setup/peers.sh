# shellcheck shell=bash
# The optional peers. Source it after common.sh.

# ensure_openvino: the runtime and its Python package, for use with PYTHONPATH=$DEPS/openvino.
ensure_openvino() {
    pip_install openvino --no-deps openvino==2026.4.1
}

ensure_libxsmm() {
    conda_install libxsmm 'libxsmm 2.*'
}
