#!/usr/bin/env bash
# One part of liboqs, as a static library. PART is "core", or a family of signatures that is slow
# to compile: "sphincs", "mayo" or "cross". The provider's build joins the parts.
# shellcheck source=pkgs/common.sh
source "$(dirname "$0")/../common.sh"
# shellcheck source=pkgs/cmake.sh
source "$(dirname "$0")/../cmake.sh"

core=(KEM_BIKE KEM_FRODOKEM KEM_HQC KEM_KYBER KEM_ML_KEM SIG_DILITHIUM SIG_FALCON SIG_ML_DSA)
slow=(SIG_SPHINCS SIG_MAYO SIG_CROSS)
not_in_the_provider=(KEM_CLASSIC_MCELIECE KEM_NTRUPRIME)

# A distribution build holds the code for every CPU extension and chooses at run time.
options=(-DOQS_DIST_BUILD=ON -DOQS_BUILD_ONLY_LIB=ON)
unwanted=("${slow[@]}" "${not_in_the_provider[@]}")
[[ $PART == core ]] || unwanted+=("${core[@]}")
for family in "${unwanted[@]}"; do
  [[ $family == "SIG_${PART^^}" ]] || options+=("-DOQS_ENABLE_$family=OFF")
done

# The header would otherwise name the kernel of the machine that built it.
sed -i 's/-.{CMAKE_HOST_SYSTEM}//' liboqs/CMakeLists.txt
cmake_configure liboqs "${options[@]}" -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib
cmake --build build --parallel "$JOBS" --target oqs
cmake --install build
rm -r "$PREFIX/lib/pkgconfig"

# For the provider: the table of signatures, and every algorithm's NIST level.
install -D -m 644 -t "$PREFIX/share/liboqs" liboqs/src/sig/sig.c
grep -h -E -- '->(method_name|claimed_nist_level) =' liboqs/src/kem/*/kem_*.c \
  liboqs/src/sig/*/sig_*.c >"$PREFIX/share/liboqs/levels.txt"
record_flags "${options[@]}" -O3
