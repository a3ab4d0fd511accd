#!/usr/bin/env bash
# older_cpus.sh COMMAND PROGRAM: as built here, a program of the library runs with SSE2 alone. The
# command, whose oneDNN needs SSE4.1, runs with no AVX, and with no more than AVX2.
set -euo pipefail
[[ -n ${AMX_MFU_TEST_SLOW:-} ]] || exit 77
# shellcheck source=tools/setup/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../tools/setup/common.sh"
have qemu-x86_64 || apt_install qemu-user
export OMP_WAIT_POLICY=passive

qemu-x86_64 -cpu qemu64 "$2"
for pair in Nehalem:generic Haswell-noTSX:avx2; do
    on_it=(qemu-x86_64 -cpu "${pair%:*}" "$1")
    small=(--provider native --layer task --task block --tokens 3 --threads 1 -o jsonl)
    rows=$("${on_it[@]}" check --model tiny --phase prefill --kernel default "${small[@]}")
    rows+=$("${on_it[@]}" chain --rehearse --model vim-tiny --format bf16 "${small[@]}")
    units=$(grep -o '"isa":"[a-z0-9]*"' <<<"$(grep '"type":"result"' <<<"$rows")" | sort -u)
    [[ $units == *"\"${pair#*:}\""* && $units != *avx512* ]] || die "${pair%:*} ran $units"
done
