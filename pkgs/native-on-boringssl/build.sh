#!/usr/bin/env bash
# The TLS timing client of native/tls, on the BoringSSL in OPENSSL.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"

flags=-O2
program=build/pqshake-boringssl-client
make -j"$JOBS" BUILD=build CC="$CC" CFLAGS="$flags" OPENSSL="$OPENSSL" NGHTTP2="$NGHTTP2" "$program"
install -D -t "$PREFIX/bin" "$program"
record_flags "$flags"
