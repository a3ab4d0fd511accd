#!/usr/bin/env bash
# test_parts.sh AMX_MFU LIBAMX CC: the man page, the completion and the shared library's symbols.
# shellcheck source=tests/setup/harness.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../setup/harness.sh"
program=$1 library=$2 cc=$3
cd "$SCRATCH"

"$program" help --bash-completion >completion
# shellcheck source=/dev/null
source completion

# completes EXPECTED WORD...: what the tab key offers for the last word.
completes() {
    local expected=$1
    COMP_WORDS=(amx-mfu "${@:2}") COMP_CWORD=$(($# - 1))
    _amx_mfu
    check "'${*:2}' offers '$expected', not '${COMPREPLY[*]}'" test "${COMPREPLY[*]}" = "$expected"
}

touch 'tiny model.json'
completes gemm ge
completes gemm help ge
completes --shapes gemm --sha
completes '' tasks --sha
completes --tokens --tok
completes 'prefill decode' --phase ''
completes 'prefill decode' --phase =
completes decode chain --phase = d
completes prefill,decode --phase prefill,d
completes 'on off' --smt o
completes 'tiny model.json tiny' tasks --model ti
completes 'tiny model.json' report ti
completes '' gemm --m ti

"$program" help --man >amx-mfu.1
for command in $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p'); do
    check "the man page has $command" grep -qF "amx\\-mfu $command " amx-mfu.1
    for flag in $("$program" "$command" --help | sed -n '/^Flags:/,/^$/s/^  \(-[a-z-]*\).*/\1/p'); do
        check "the man page has $flag" grep -qF "\\&${flag//-/\\-} " amx-mfu.1
    done
done
check "commands and flags were listed" test -n "$flag"
if have groff; then
    check "groff has no warning" test -z "$(groff -man -ww -z -Tutf8 amx-mfu.1 2>&1)"
fi

# A function that the static library has and a public header names is public; nothing else is.
symbols() {
    nm --defined-only "$@" | sed -n 's/^[0-9a-f]* [A-Z] //p' | sort -u
}
cat "$ROOT"/amx/include/amx/*.h | grep -v '^#pragma' | "$cc" -E -I "$ROOT/amx/include" - |
    grep -ow 'amx_[a-z0-9_]*' | sort -u >named
check "the shared library exports just the public functions" \
    diff <(symbols --dynamic "$library") <(symbols "${library%.so*}.a" | comm -12 - named)
expect_output 0 'soname: [libamx.so.0]' env LC_ALL=C readelf -d "$library"
