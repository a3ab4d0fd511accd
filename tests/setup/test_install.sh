#!/usr/bin/env bash
# An installation happens once, survives failure, and falls back from one client to the next.
# shellcheck source=tests/setup/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/harness.sh"

DEPS=$SCRATCH/deps
CALLS=$SCRATCH/calls
BROKEN=''

# Stand-ins for the installers. Those named in BROKEN fail half-way.
fake_client() {
    local name=$1
    echo "$name" >>"$CALLS"
    while [[ $1 != --prefix ]]; do shift; done
    mkdir -p "$2"
    sleep 0.1
    [[ " $BROKEN " != *" $name "* ]] && touch "$2/by-$name"
}
micromamba() { fake_client micromamba "$@"; }
mamba() { fake_client mamba "$@"; }
conda() { fake_client conda "$@"; }
python3() { fake_client rattler "$@"; }
pip_install() { :; }

conda_install one a &
conda_install one a
wait $!
conda_install one a
check "concurrent and later calls install once" test "$(<"$CALLS")" = micromamba

touch "$DEPS/one/stale"
conda_install one a b
check "other packages replace the prefix" test ! -e "$DEPS/one/stale"

mkdir -p "$DEPS/interrupted/half"
conda_install interrupted a
check "an unfinished prefix is cleared" test ! -e "$DEPS/interrupted/half"
check "and installed again" is_installed interrupted

BROKEN='micromamba mamba conda' conda_install fallback a
check "py-rattler is the last resort" test -e "$DEPS/fallback/by-rattler"

BROKEN='micromamba mamba conda rattler' expect_output 1 'could not install a' conda_install bad a
check "a failure leaves no prefix" test ! -e "$DEPS/bad"
