#!/usr/bin/env bash
# nginx on OPENSSL, with TLS, HTTP/2, QUIC and the proxy. A cross build needs EMULATOR, a command
# that runs the other architecture's programs, because nginx configures itself by running some.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"

options=(
  --prefix=/nonexistent --error-log-path=stderr
  --with-http_{ssl,v2,v3,stub_status}_module
  # These three would need PCRE, zlib and libcrypt.
  --without-http_{rewrite,gzip,auth_basic}_module --without-pcre
  --without-http-cache
  --without-http_{charset,ssi,userid,mirror,autoindex,geo,split_clients,referer,browser}_module
  --without-http_{fastcgi,uwsgi,scgi,grpc,memcached,limit_conn,limit_req}_module
  --without-http_upstream_{hash,ip_hash,least_conn,random,zone}_module
)

cd nginx || exit
# OpenSSL sends only certificates that were compressed beforehand, which nginx 1.28 cannot ask for.
# With this, `ssl_conf_command Options TxCertificateCompression` does, once, as nginx starts. The
# simpler SSL_CTX_compress_certs passes over every post-quantum certificate.
sed -i '/^    SSL_CONF_CTX_free(cctx);/r /dev/stdin' src/event/ngx_event_openssl.c <<'END'
#ifdef SSL_OP_NO_TX_CERTIFICATE_COMPRESSION
    if (!(SSL_CTX_get_options(ssl->ctx) & SSL_OP_NO_TX_CERTIFICATE_COMPRESSION)) {
        for (int kind = TLSEXT_comp_cert_zlib; kind < TLSEXT_comp_cert_limit; kind++) {
            u_char *data;
            size_t whole, size = SSL_CTX_get1_compressed_cert(ssl->ctx, kind, &data, &whole);
            if (size) {
                SSL_CTX_set1_compressed_cert(ssl->ctx, kind, data, size, whole);
                OPENSSL_free(data);
            }
        }
    }
#endif
END
grep -q SSL_CTX_set1_compressed_cert src/event/ngx_event_openssl.c
if [[ -n ${EMULATOR:-} ]]; then
  sed -i -E "s#(\`|if )(/bin/sh -c )?(.NGX_AUTOTEST)#\1$EMULATOR \3#" \
    auto/feature auto/types/sizeof auto/endianness
fi
CFLAGS="-O2 -pipe" sh auto/configure "${options[@]}" \
  --with-cc-opt="-I$OPENSSL/include" --with-ld-opt="-L$OPENSSL/lib"
make -j"$JOBS" -f objs/Makefile binary

install -D -t "$PREFIX/bin" objs/nginx
record_flags "${options[@]}" -O2
