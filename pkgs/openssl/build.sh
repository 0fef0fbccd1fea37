#!/usr/bin/env bash
# OpenSSL's shared libraries, its headers and the openssl command.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"

options=(
  "linux-$ARCH" shared
  # Without this P-384 and P-521 are several times slower, which flatters their rivals.
  enable-ec_nistp_64_gcc_128
  # Never read the system's configuration or load its modules.
  --prefix=/nonexistent --openssldir=/nonexistent
  no-tests no-docs no-makedepend
  # Certificate compression. The libraries are loaded at run time, so a cross build needs only
  # their headers.
  enable-zlib-dynamic enable-brotli-dynamic enable-zstd-dynamic
  # Left out to build sooner. The other old ciphers stay, as a distribution's OpenVPN and curl
  # refuse to start on a library without them.
  no-argon2 no-aria no-cmp no-cms no-dtls no-dynamic-engine no-afalgeng
  no-padlockeng no-ec2m no-gost no-idea no-legacy no-mdc2 no-ocb no-rc2 no-rfc3779 no-seed
  no-siphash no-siv no-sm2 no-sm3 no-sm4 no-srtp no-ts no-unstable-qlog no-whirlpool
)

cd openssl || exit
# A library that can compress certificates offers to in every ClientHello. Here a program must ask
# for that, so that only the `compression` key changes a handshake's bytes.
off='SSL_OP_NO_TX_CERTIFICATE_COMPRESSION | SSL_OP_NO_RX_CERTIFICATE_COMPRESSION'
sed -i "s/ret->options |= SSL_OP_NO_COMPRESSION/& | $off/" ssl/ssl_lib.c
grep -q -F "SSL_OP_NO_COMPRESSION | $off" ssl/ssl_lib.c
# QUIC has no setting for its first guess at the round trip, nor (from 3.5) for leaving an earlier
# connection's address token behind. native/quic/h3_client.c defines these two names. For a program
# that does not, nothing changes.
sed -i -e '1i unsigned pqshake_initial_rtt_ms(void) __attribute__((weak));' \
  -e 's/ossl_ms2time(333)/ossl_ms2time(pqshake_initial_rtt_ms ? pqshake_initial_rtt_ms() : 333)/' \
  ssl/quic/quic_statm.c
grep -q -F 'pqshake_initial_rtt_ms() : 333' ssl/quic/quic_statm.c
sed -i -e '1i extern const char pqshake_no_address_tokens __attribute__((weak));' \
  -e 's/&& ossl_quic_get_peer_token(/\&\& !\&pqshake_no_address_tokens &/' ssl/quic/quic_channel.c
perl Configure "${options[@]}"
make -j"$JOBS" build_generated
# The default target would compile everything a second time, for the static libraries.
make -j"$JOBS" libcrypto.so libssl.so apps/openssl

install -D -t "$PREFIX/bin" apps/openssl
install -D -m 644 -t "$PREFIX/include/openssl" include/openssl/*.h
mkdir -p "$PREFIX/lib"
cp -P libcrypto.so* libssl.so* "$PREFIX/lib"
record_flags "${options[@]}" -O3
