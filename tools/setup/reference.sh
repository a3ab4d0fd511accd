# shellcheck shell=bash
# The Python that holds the independent references: PyTorch, transformers and mambapy. Source it
# after common.sh, or use tools/reference-python.

# conda-forge's PyTorch is a 350 MB download with oneDNN and MKL. PyPI's brings gigabytes of CUDA.
REFERENCE_PACKAGES=('python=3.11' 'pytorch=2.13.0=cpu_mkl*' 'transformers=5.17.0'
    'safetensors=0.8.0' 'numpy=2.4')

# ensure_reference: installs them if they are missing.
ensure_reference() {
    # A conda prefix records its own path, so it gets the one that has no links in it.
    local real
    real=$(realpath -m -- "$DEPS") || return
    DEPS=$real conda_install reference "${REFERENCE_PACKAGES[@]}" &&
        pip_install mambapy --no-deps mambapy==1.2.0
}

# reference_python ARG...: runs that Python. $REFERENCE_PATH may list more folders of modules. The
# caller's own PYTHONPATH is left out, since it belongs to another interpreter.
reference_python() {
    PYTHONPATH=$DEPS/mambapy${REFERENCE_PATH:+:$REFERENCE_PATH} HF_HUB_DISABLE_TELEMETRY=1 \
        PYTHONNOUSERSITE=1 "$DEPS/reference/bin/python" "$@"
}
