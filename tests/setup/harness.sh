# shellcheck shell=bash
# Shared by the set-up tests, which work offline in a temporary folder.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../tools/setup/common.sh"

SCRATCH=$(mktemp -d -t 'amx-mfu test.XXXXXX')
trap 'rm -rf -- "$SCRATCH"' EXIT

# check WHAT COMMAND...: ends the test unless COMMAND succeeds.
check() {
    local what=$1
    shift
    "$@" || die "not true: $what"
}

# expect_output STATUS TEXT COMMAND...: COMMAND exits with STATUS and prints TEXT, however wrapped.
expect_output() {
    local expected=$1 text=$2 output status=0
    shift 2
    output=$("$@" 2>&1 | tr -s ' \n' ' ') || status=$?
    [[ $status == "$expected" && $output == *"$text"* ]] ||
        die "$*: expected status $expected and '$text', got $status and: $output"
}
