# shellcheck shell=bash
# What every build script starts with. The plain installer and Nix both run such a script in the
# unpacked source, with these variables; no path in them holds a space.
#
#   PREFIX            where to install. Nothing may remember it: the plain installer moves it.
#   JOBS              how many compilers to run at once
#   CC, CXX, AR, ...  the toolchain; a cross compiler makes a cross build
#   OPENSSL, ...      the prefix of each component that this one is built on
#
# No script sets a run path. Nix's linker adds one, and the plain installer sets LD_RUN_PATH.

set -euo pipefail

: "${PREFIX:?}" "${JOBS:=1}"
export CC="${CC:-cc}" LC_ALL=C SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-315532800}"

# Flags left in the environment would change what is measured without changing the recipe.
unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS CROSS_COMPILE MAKEFLAGS

ARCH=$("$CC" -dumpmachine)
ARCH=${ARCH%%-*}

# Keep the compiler's version and the given options, for the provenance of results.
record_flags() {
  mkdir -p "$PREFIX/share/pqshake"
  echo "$("$CC" --version | sed -n 1p); $*" >"$PREFIX/share/pqshake/flags"
}
