#!/usr/bin/env bash
# nginx on OPENSSL, with TLS, QUIC and the proxy. A cross build needs EMULATOR, a command that runs
# the other architecture's programs, because nginx configures itself by running some.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"

options=(
  --prefix=/nonexistent --error-log-path=stderr
  --with-http_ssl_module --with-http_v3_module --with-http_stub_status_module
  # These three would need PCRE, zlib and libcrypt.
  --without-http_{rewrite,gzip,auth_basic}_module --without-pcre
  --without-http-cache
  --without-http_{charset,ssi,userid,mirror,autoindex,geo,split_clients,referer,browser}_module
  --without-http_{fastcgi,uwsgi,scgi,grpc,memcached,limit_conn,limit_req}_module
  --without-http_upstream_{hash,ip_hash,least_conn,random,zone}_module
)

cd nginx || exit
if [[ -n ${EMULATOR:-} ]]; then
  sed -i -E "s#(\`|if )(/bin/sh -c )?(.NGX_AUTOTEST)#\1$EMULATOR \3#" \
    auto/feature auto/types/sizeof auto/endianness
fi
CFLAGS="-O2 -pipe" sh auto/configure "${options[@]}" \
  --with-cc-opt="-I$OPENSSL/include" --with-ld-opt="-L$OPENSSL/lib"
make -j"$JOBS" -f objs/Makefile binary

install -D -t "$PREFIX/bin" objs/nginx
record_flags "${options[@]}" -O2
