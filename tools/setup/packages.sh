# shellcheck shell=bash
# Installing packages from apt, PyPI and conda-forge. Only apt needs root.

# apt_install PACKAGE...: installs those of the Debian packages that are missing.
apt_install() {
    local package missing=() as_root=()
    for package; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        as_root=(sudo)
        [[ -t 0 ]] || as_root+=(--non-interactive)
    fi
    if ! have apt-get || ! "${as_root[@]}" true 2>/dev/null; then
        say "cannot install ${missing[*]} without apt and root"
        return 1
    fi
    say "installing ${missing[*]} with apt"
    local output apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
        apt-get -qq -o DPkg::Lock::Timeout=300)
    # One unreachable source fails the update, though the others may have all that we need.
    "${apt[@]}" update </dev/null >&2 || true
    output=$("${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null 2>&1) &&
        return
    printf '%s\n' "$output" >&2
    return 1
}

# pip_install NAME REQUIREMENT...: installs into $DEPS/NAME, for use through PYTHONPATH. Unlike a
# virtual environment, that needs no python3-venv and survives a move.
pip_install() {
    _install_once _pip_create "$@"
}

# conda_install NAME SPEC...: makes $DEPS/NAME a prefix with these conda-forge packages.
conda_install() {
    _install_once _conda_create "$@"
}

# is_installed NAME: whether an installation into $DEPS/NAME has finished.
is_installed() {
    [[ -f $DEPS/$1/.installed ]]
}

_install_once() {
    local create=$1 name=$2
    shift 2
    stamp_is "$DEPS/$name/.installed" "$*" ||
        locked "$DEPS/locks/$name" _install_afresh "$create" "$DEPS/$name" "$@"
}

_install_afresh() {
    local create=$1 prefix=$2
    shift 2
    # The call that we waited for may have done it.
    stamp_is "$prefix/.installed" "$*" && return
    say "installing $* into $prefix"
    rm -rf -- "$prefix"
    if ! "$create" "$prefix" "$@"; then
        rm -rf -- "$prefix"
        die "could not install $*; docs/install.md lists other ways to provide it"
    fi
    printf '%s\n' "$*" >"$prefix/.installed"
}

_pip_create() {
    local prefix=$1 python=python3
    shift
    if ! python3 -m pip --version &>/dev/null; then
        if python3 -m venv --clear "$DEPS/pip" &>/dev/null; then
            python=$DEPS/pip/bin/python
        elif ! apt_install python3-pip ca-certificates || ! python3 -m pip -V >/dev/null; then
            say "set-up needs micromamba, mamba, conda, or Python 3 with pip, on PATH"
            return 1
        fi
    fi
    logged "$prefix.log" "$python" -m pip install --no-user --only-binary :all: \
        --target "$prefix" "$@"
}

_conda_create() {
    # The clients share one package cache, which not all of them guard.
    locked "$DEPS/cache" _conda_run_client "$@"
}

_conda_run_client() {
    local prefix=$1 client
    shift
    for client in micromamba mamba conda; do
        have "$client" || continue
        # The cache is ours because a cluster's shared one is often read-only.
        CONDA_PKGS_DIRS=$DEPS/cache/conda logged "$prefix.log" "$client" create --yes --quiet \
            --prefix "$prefix" --override-channels --channel conda-forge "$@" && return
        say "$client failed; trying another installer"
        rm -rf -- "$prefix"
    done
    pip_install rattler 'py-rattler>=0.9,<1' || return
    PYTHONPATH=$DEPS/rattler logged "$prefix.log" python3 "$ROOT/tools/setup/conda_create.py" \
        --cache "$DEPS/cache/rattler" --prefix "$prefix" "$@"
}
