# shellcheck shell=bash
# The frameworks that tools/bench/infer sets beside `amx-mfu infer`. Source it after common.sh.

LLAMA_CPP_PYTHON=0.3.36

# ensure_llama_cpp: builds llama.cpp for this CPU, which takes several minutes. conda-forge's build
# has no AVX2, so it comes from llama-cpp-python's source package, whose bindings drive it.
ensure_llama_cpp() {
    _install_once _llama_cpp_create llama-cpp "llama-cpp-python==$LLAMA_CPP_PYTHON" \
        "$(grep -m 1 '^model name' /proc/cpuinfo | cut -d : -f 2)"
}

_llama_cpp_create() {
    local prefix=$1 requirement=$2
    mkdir -p -- "$prefix/source" &&
        logged "$prefix.log" python3 -m pip download --no-deps --no-binary llama-cpp-python \
            --dest "$prefix" "$requirement" &&
        tar -xf "$prefix"/*.tar.gz -C "$prefix/source" --strip-components 1 &&
        rm -- "$prefix"/*.tar.gz &&
        logged "$prefix.log" cmake -S "$prefix/source/vendor/llama.cpp" -B "$prefix/build" -G Ninja \
            -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=ON \
            -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}=OFF &&
        logged "$prefix.log" cmake --build "$prefix/build" --target llama \
            --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}"
}

# ensure_frameworks: all three, for reference_python with the variables that this exports. The
# packages come without their dependencies, which would bring a second PyTorch, with CUDA, and
# openvino-telemetry, which reports each use over the network.
ensure_frameworks() {
    ensure_reference && ensure_openvino && ensure_build_tools && ensure_llama_cpp &&
        pip_install frameworks --no-deps --python-version 3.11 openvino-genai==2026.4.1.0 \
            openvino-tokenizers==2026.4.1.0 optimum==2.3.1 optimum-intel==2.4.0 nncf==3.4.0 \
            'transformers==5.15.*' 'tokenizers==0.22.*' psutil pydot pyparsing tabulate scipy \
            scikit-learn joblib cloudpickle threadpoolctl narwhals requests urllib3 \
            charset-normalizer diskcache sentencepiece || return
    export REFERENCE_PATH=$DEPS/frameworks:$DEPS/openvino:$DEPS/llama-cpp/source
    export LLAMA_CPP_LIB_PATH=$DEPS/llama-cpp/build/bin
}
