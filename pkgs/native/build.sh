#!/usr/bin/env bash
# pqshake's own programs in native/, on OPENSSL; MsQuic's too if MSQUIC is set.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"

flags=-O2
make -j"$JOBS" BUILD=build PREFIX="$PREFIX" CC="$CC" CFLAGS="$flags" \
  OPENSSL="$OPENSSL" NGHTTP2="$NGHTTP2" ${MSQUIC:+MSQUIC="$MSQUIC"} install
record_flags "$flags"
