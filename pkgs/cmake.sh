# shellcheck shell=bash
# CMake, for the components that use it. Source it after common.sh.

# Configure the source folder $1 into ./build, with the options that follow.
cmake_configure() {
  local cross=()
  if [[ $ARCH != "$(uname -m)" ]]; then
    cross=(-DCMAKE_SYSTEM_NAME=Linux "-DCMAKE_SYSTEM_PROCESSOR=$ARCH")
  fi
  # Each file is named, since a search would fall back to the system's OpenSSL without a word.
  cmake -G Ninja -B build -S "$@" "${cross[@]}" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_SKIP_RPATH=ON \
    -DOPENSSL_ROOT_DIR="$OPENSSL" \
    -DOPENSSL_INCLUDE_DIR="$OPENSSL/include" \
    -DOPENSSL_CRYPTO_LIBRARY="$OPENSSL/lib/libcrypto.so" \
    -DOPENSSL_SSL_LIBRARY="$OPENSSL/lib/libssl.so"
}
