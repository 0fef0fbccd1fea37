#!/usr/bin/env bash
# Finish verified post-quantum handshakes between the timing client and nginx, on loopback.
# This is the test for builds that cannot start a testbed: in Nix's sandbox, and under EMULATOR.
#
#   tests/handshakes.sh OPENSSL OQS_PROVIDER NGINX NATIVE    (each component's prefix)
set -euo pipefail

read -r -a emulator <<<"${EMULATOR:-}"
openssl=("${emulator[@]}" "$1/bin/openssl")
nginx=("${emulator[@]}" "$3/bin/nginx")
client=("${emulator[@]}" "$4/bin/pqshake-tls-client")
export OPENSSL_CONF=$2/etc/openssl.cnf OPENSSL_MODULES=$2/lib/ossl-modules

work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work"
port=$((20000 + $$ % 10000))

certify() { "${openssl[@]}" req -x509 -newkey mldsa65 -noenc "$@" 2>log || { cat log >&2 && false; }; }
certify -keyout ca.key -out ca.pem -subj /CN=ca \
  -addext basicConstraints=critical,CA:TRUE
certify -keyout server.key -out server.pem \
  -CA ca.pem -CAkey ca.key -subj /CN=server.test -addext subjectAltName=DNS:server.test
touch 0

# Its owner is whoever runs this: nginx would look for a user "nobody", which a sandbox may lack.
cat >nginx.conf <<END
daemon off; master_process off; user $(id -un) $(id -gn); pid nginx.pid;
events { }
http {
  access_log off;
  server {
    listen 127.0.0.1:$port ssl; root .;
    ssl_certificate server.pem; ssl_certificate_key server.key;
    ssl_protocols TLSv1.3; ssl_ecdh_curve X25519MLKEM768:hqc128;
  }
}
END
"${nginx[@]}" -p "$work" -c nginx.conf &
for _ in {1..300}; do
  [[ -e nginx.pid ]] || sleep 0.1
done

message() { (IFS=$'\t' && echo "$*"); }

# The client reports what was negotiated by its TLS code point.
declare -A codes=([X25519MLKEM768]=$((0x11ec)) [hqc128]=$((0x0244)) [mldsa65]=$((0x0905)))
for group in X25519MLKEM768 hqc128; do
  message profile name=only "groups=$group" signatures=mldsa65 host=server.test trust=ca.pem >profiles
  coproc "${client[@]}" profiles
  message trial id=1 profile=only source=127.0.0.1 source_port=0 destination=127.0.0.1 \
    "destination_port=$port" deadline_ns=60000000000 response_bytes=0 >&"${COPROC[1]}"
  answer=$(grep -m 1 '^done' <&"${COPROC[0]}")
  kill "$COPROC_PID"
  wait "$COPROC_PID" || true
  for wanted in status=ok "group=${codes[$group]}" "signature=${codes[mldsa65]}"; do
    [[ "${answer//$'\t'/ } " == *" $wanted "* ]] || { echo "$group: no $wanted in: $answer" >&2 && exit 1; }
  done
  echo "$group with a verified mldsa65 certificate: ok"
done
