# shellcheck shell=bash disable=SC2123,SC2154
# The stand-in's build environment, and the checks of an output that nixpkgs' hooks make.
# Its variables are the derivation's attributes.

PATH=
for package in $nativeBuildInputs $initialPath; do
  PATH+=${PATH:+:}$package/bin
done
NIX_CFLAGS_COMPILE=
NIX_LDFLAGS=-Wl,-rpath,$out/lib
for package in $buildInputs; do
  NIX_CFLAGS_COMPILE+=" -isystem $package/include"
  NIX_LDFLAGS+=" -L$package/lib -Wl,-rpath,$package/lib"
done
export PATH NIX_CFLAGS_COMPILE NIX_LDFLAGS CC=gcc CXX=g++ AR=ar SOURCE_DATE_EPOCH=315532800

runHook() { eval "${!1:-}"; }

refuse() {
  echo "nixpkgs would not accept this: $*" >&2
  exit 1
}

unpack() {
  if [[ -d $src ]]; then
    cp -r "$src" source
    chmod -R u+w source
  else
    tar -xzf "$src"
  fi
  local folders=(*/)
  ((${#folders[@]} == 1)) || refuse "the source is not one folder"
  cd "${folders[0]}" || exit
}

check_binary() {
  local dynamic library folder
  dynamic=$(readelf -d "$1" 2>/dev/null) || return 0
  [[ $dynamic != *PATH*"$NIX_BUILD_TOP/"* ]] || refuse "$1 has the build folder in its run path"
  # This machine has an OpenSSL in the usual place, which NixOS has not.
  for library in libssl.so.3 libcrypto.so.3 libmsquic.so.2; do
    [[ $dynamic == *"library: [$library]"* ]] || continue
    for folder in "$out" $buildInputs; do
      [[ -e $folder/lib/$library && $dynamic == *"$folder/lib"* ]] && continue 2
    done
    refuse "$1 would not find $library"
  done
}

check_output() {
  local file
  [[ -z $(find "$out" -xtype l) ]] || refuse "a dangling link"
  ! grep -rE --include='*.pc' '}//' "$out" || refuse "a broken path in a .pc file"
  while read -r file; do
    check_binary "$file"
  done < <(find "$out" -type f -executable)
}

genericBuild() {
  set -euo pipefail
  if [[ -n ${buildCommand:-} ]]; then
    eval "$buildCommand"
    return
  fi
  unpack
  # The default phases run ./configure and make, which the stand-in does not imitate.
  [[ -n ${dontConfigure:-} ]] || refuse "the default configurePhase"
  [[ -n ${dontBuild:-} ]] || eval "$buildPhase"
  [[ -n ${dontInstall:-} ]] || eval "$installPhase"
  check_output
}
