# shellcheck shell=bash
# Paths, messages and locks for the other set-up scripts.

ROOT=$(CDPATH='' cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034 # read by the scripts that source this one
DEPS=$ROOT/.deps

say() {
    printf 'amx-mfu: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v -- "$1" >/dev/null
}

# stamp_is FILE TEXT: whether FILE holds TEXT. A step writes its stamp last, so one that was
# interrupted is done again.
stamp_is() {
    [[ -f $1 && $(<"$1") == "$2" ]]
}

# locked FOLDER COMMAND...: runs COMMAND in a subshell, once no other call holds FOLDER. The
# subshell loses `set -e`, so COMMAND checks its own steps.
locked() {
    local folder=$1
    shift
    mkdir -p -- "$folder" || die "cannot create $folder"
    (
        local status=0
        flock --nonblock --conflict-exit-code 100 9 2>/dev/null || status=$?
        # Any other failure means a cluster file system without locks, where we go on unguarded.
        if ((status == 100)); then
            say "waiting for another call that is using $folder"
            flock 9
        fi
        "$@"
    ) 9>>"$folder/.lock"
}

# logged FILE COMMAND...: runs COMMAND with its output in FILE, which is shown if it fails.
logged() {
    local log=$1
    shift
    "$@" </dev/null >"$log" 2>&1 && return
    cat -- "$log" >&2
    return 1
}
