#!/usr/bin/env bash
# nghttp2's static library and its headers. The crate has no build system of nghttp2's own.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"

flags=(-O2 -fPIC -DNGHTTP2_STATICLIB -DHAVE_ARPA_INET_H -DHAVE_NETINET_IN_H -DHAVE_CLOCK_GETTIME
  -DHAVE_DECL_CLOCK_MONOTONIC=1)
version=$(sed -n 's/^version = ".*+\(.*\)"$/\1/p' Cargo.toml)
number=$(IFS=. && read -r -a parts <<<"$version" && printf '0x%02x%02x%02x' "${parts[@]}")

cd nghttp2/lib || exit
sed -e "s/@PACKAGE_VERSION@/$version/" -e "s/@PACKAGE_VERSION_NUM@/$number/" \
  includes/nghttp2/nghttp2ver.h.in >includes/nghttp2/nghttp2ver.h
"$CC" "${flags[@]}" -Iincludes -c ./*.c
"${AR:-ar}" rcsD libnghttp2.a ./*.o

install -D -m 644 -t "$PREFIX/include/nghttp2" includes/nghttp2/*.h
install -D -m 644 -t "$PREFIX/lib" libnghttp2.a
record_flags -O2
