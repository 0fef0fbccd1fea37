#!/usr/bin/env bash
# MsQuic on OPENSSL's libcrypto, so that QUIC and TLS run the same cryptography. Only the TLS
# state machine, libssl, comes from the quictls that MsQuic bundles.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"
# shellcheck source=pkgs/cmake.sh
source "$(dirname "$0")/../cmake.sh"

# MsQuic's own options for quictls, without the ciphers that live in libcrypto.
quictls=(
  "linux-$ARCH" --prefix=/nonexistent --openssldir=/nonexistent
  no-shared no-tests no-makedepend no-deprecated no-dso no-legacy no-dgram
  no-ssl no-tls1 no-tls1_1 no-tls1_2 no-dtls no-{ssl3,tls1,tls1_1,tls1_2,dtls1,dtls1_2}-method
  no-psk no-srp no-srtp no-comp no-ct no-gost no-ec2m
)
(
  cd submodules/quictls || exit
  perl Configure "${quictls[@]}"
  # libssl uses these two, and libcrypto does not export them.
  private=(crypto/libcrypto-lib-packet.o ssl/record/libcommon-lib-tls_pad.o)
  make -j"$JOBS" build_generated
  make -j"$JOBS" libssl.a "${private[@]}"
  "${AR:-ar}" rsD libssl.a "${private[@]}"
)
# MsQuic's own rules would compile all of quictls's libcrypto, only to link another.
cp --no-preserve=mode "$(dirname "$0")/quictls.cmake" submodules/CMakeLists.txt

# Newer compilers find new things to warn of. libnuma would be used only where it is installed.
sed -i 's/-Werror //; /find_library(NUMA /d' CMakeLists.txt
options=(-DQUIC_TLS_LIB=quictls -DQUIC_USE_SYSTEM_LIBCRYPTO=ON -DQUIC_EMBED_GIT_HASH=OFF)
cmake_configure . "${options[@]}"
cmake --build build --parallel "$JOBS" --target msquic

mkdir -p "$PREFIX/lib"
cp -P build/bin/Release/libmsquic.so* "$PREFIX/lib"
install -D -m 644 -t "$PREFIX/include" src/inc/msquic*.h src/inc/quic_sal_stub.h
record_flags "${options[@]}" -O3 "quictls ${quictls[*]}"
