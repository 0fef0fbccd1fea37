# `nix flake check`. A build's sandbox has no testbed; `nix run .#test` covers that.
{ pkgs, pqshake }:
let
  inherit (pkgs) lib;
  inherit (pqshake) components;
  check =
    name: tools: script:
    pkgs.runCommand "pqshake-${name}" { nativeBuildInputs = tools; } ''
      export HOME=$TMPDIR
      ${script}
      touch $out
    '';
  nixFiles = lib.fileset.toSource {
    root = ../.;
    fileset = lib.fileset.fileFilter (file: file.hasExt "nix") ../.;
  };
  hqcTest = lib.fileset.toSource {
    root = ../tests/software;
    fileset = lib.fileset.fileFilter (file: file.hasExt "sh" || file.hasExt "c") ../tests/software;
  };
in
{
  inherit pqshake;

  handshakes = check "handshakes" [ ] ''
    bash ${../tests/handshakes.sh} ${components.openssl} ${components.oqs-provider} \
      ${components.nginx} ${components.native}
  '';

  hqc = check "hqc" [ pkgs.stdenv.cc ] ''
    bash ${hqcTest}/test_hqc.sh ${components.openssl} ${components.liboqs} ${components.liboqs-hqc}
  '';

  experiments = check "experiments" [ pqshake ] ''
    # A dry run tries the namespaces once it has read the file, and a sandbox may forbid them.
    for file in ${../experiments}/*.toml; do
      pqshake run "$(basename "$file" .toml)" --dry-run 2>errors ||
        grep "cannot create the testbed's namespaces" errors || { cat errors && false; }
    done
  '';

  lint = check "lint" [ pkgs.deadnix pkgs.statix ] ''
    deadnix --fail ${nixFiles}
    statix check ${nixFiles}
  '';
}
