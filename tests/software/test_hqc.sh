#!/usr/bin/env bash
# Show that HQC makes the same bytes with the multiplications of native/hqc as without them.
#
#   [CC=compiler] [EMULATOR=command] test_hqc.sh OPENSSL LIBOQS LIBOQS_HQC
set -euo pipefail

openssl=$1 liboqs=$2 hqc=$3
read -ra emulator <<<"${EMULATOR:-}"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

transcript() {
  "${CC:-cc}" -O1 -o "$work/program" "$(dirname "$0")/test_hqc_transcript.c" "$@" \
    -I"$liboqs/include" "$liboqs/lib/liboqs.a" -L"$openssl/lib" -lcrypto -pthread
  LD_LIBRARY_PATH=$openssl/lib "${emulator[@]}" "$work/program"
}

multiply=$("${emulator[@]}" "$hqc/bin/pqshake-hqc")
if [[ $multiply == reference ]]; then
  echo "this CPU has no carry-less multiply, so there is nothing to compare" >&2
  exit 1
fi
transcript >"$work/reference"
transcript "$hqc/lib/hqc.o" "@$hqc/lib/hqc.wrap" >"$work/ours"
cmp "$work/reference" "$work/ours"
echo "HQC with $multiply: $(wc -c <"$work/ours") bytes, the same as the reference code's"
