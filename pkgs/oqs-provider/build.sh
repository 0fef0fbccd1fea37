#!/usr/bin/env bash
# The OpenSSL module, holding LIBOQS and whichever of LIBOQS_SPHINCS, LIBOQS_MAYO and LIBOQS_CROSS
# are set. PYTHON has jinja2 and PyYAML.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"

here=$(dirname "$0")
cd oqs-provider || exit
"$PYTHON" -X utf8 "$here/generate.py" "$LIBOQS/share/liboqs/levels.txt"

# Join the parts of liboqs. Its table of signatures is the one file that must know them all.
cp -r --no-preserve=mode "$LIBOQS/include" include
archives=("$LIBOQS/lib/liboqs.a")
for part in ${LIBOQS_SPHINCS:-} ${LIBOQS_MAYO:-} ${LIBOQS_CROSS:-}; do
  cp --no-preserve=mode "$part"/include/oqs/sig_*.h include/oqs
  grep '^#define OQS_ENABLE_SIG_' "$part/include/oqs/oqsconfig.h" >>include/oqs/oqsconfig.h
  archives+=("$part/lib/liboqs.a")
done
cp "$LIBOQS/share/liboqs/sig.c" liboqs_sig.c

# Upstream's release build, with key files for KEMs so that the openssl command can use them.
flags=(-std=gnu11 -O3 -fPIC -DNDEBUG -DOQS_KEM_ENCODERS)
version=$(sed -n 's/^set(OQSPROVIDER_VERSION_TEXT \(".*"\))/\1/p' CMakeLists.txt)
sources=(
  oqsprov/oqs_{encode_key2any,decode_der2key,endecoder_common,kmgmt,sig,kem}.c
  oqsprov/oqsprov{,_capabilities,_keys,_bio}.c liboqs_sig.c
)
printf '%s\n' "${sources[@]}" | xargs -t -n 1 -P "$JOBS" "$CC" "${flags[@]}" -Iinclude \
  -I"$OPENSSL/include" -DOQSPROVIDER_VERSION_TEXT="$version" -DOQS_PROVIDER_COMMIT='""' -c

mkdir -p "$PREFIX/lib/ossl-modules"
"$CC" -shared -pthread -o "$PREFIX/lib/ossl-modules/oqsprovider.so" ./*.o "${archives[@]}" \
  -Wl,--no-undefined -Wl,-z,noexecstack -L"$OPENSSL/lib" -lcrypto -lm
install -D -m 644 -t "$PREFIX/etc" "$here/openssl.cnf"
record_flags "${flags[@]}"
