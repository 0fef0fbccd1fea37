# The pqshake command. Its wrapper names everything that it uses, so it works under sudo too.
{
  lib,
  pkgs,
  callPackage,
  makeWrapper,
  stdenvNoCC,
  writeText,
  # With OpenSSL 4.1, BoringSSL, Go, rustls, OpenSSH and strongSwan.
  full ? false,
}:
let
  components = import ../pkgs {
    inherit lib callPackage;
    without = lib.optionals (!full) [
      "openssl-4.1"
      "boringssl"
      "go"
      "rustls"
      "openssh"
      "strongswan"
    ];
  };
  tools = import ./tools.nix {
    inherit pkgs full;
    inherit (components) openssl;
  };

  environment = {
    # Read by src/pqshake/software/nix.py, where "3_5" is "3.5".
    PQSHAKE_STACK = writeText "pqshake-stack.json" (
      builtins.toJSON (
        lib.mapAttrs' (name: lib.nameValuePair (builtins.replaceStrings [ "_" ] [ "." ] name)) components
      )
    );
    FONTCONFIG_FILE = tools.fonts;
  };
in
stdenvNoCC.mkDerivation {
  pname = "pqshake";
  version = import ./version.nix;

  src = lib.fileset.toSource {
    root = ../.;
    fileset = lib.fileset.unions [
      ../DESCRIPTION
      ../NAMESPACE
      ../R
      ../experiments
      ../inst
      ../man
      ../native
      ../pkgs
      ../reports
      ../src
      ../topologies
    ];
  };

  nativeBuildInputs = [ makeWrapper ];
  dontConfigure = true;
  dontBuild = true;
  # The build scripts are only read, to be named in the provenance of results.
  dontPatchShebangs = true;

  # Laid out as a checkout is, which is where pqshake.common.resources looks.
  installPhase = ''
    runHook preInstall
    mkdir -p $out/share
    cp -r . $out/share/pqshake
    ${tools.run.python.interpreter} -m compileall -q --invalidation-mode unchecked-hash \
      $out/share/pqshake/src
    makeWrapper ${tools.run.python.interpreter} $out/bin/pqshake \
      --add-flags "-P -m pqshake" \
      --set PYTHONPATH $out/share/pqshake/src \
      --set PYTHONDONTWRITEBYTECODE 1 \
      --set PQSHAKE_STACK ${environment.PQSHAKE_STACK} \
      --set FONTCONFIG_FILE ${environment.FONTCONFIG_FILE} \
      --prefix PATH : ${lib.makeBinPath tools.run.packages}
    runHook postInstall
  '';

  passthru = { inherit components environment tools; };

  meta = {
    description = "Measure what post-quantum cryptography costs a connection";
    license = lib.licenses.mit;
    mainProgram = "pqshake";
    inherit (components.openssl.meta) platforms;
  };
}
