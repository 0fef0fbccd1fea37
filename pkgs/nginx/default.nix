{
  lib,
  stdenv,
  mkComponent,
  buildPackages,
  openssl,
}:
mkComponent {
  pname = "nginx";
  scripts = [ ./build.sh ];
  inputs.OPENSSL = openssl;
  env = lib.optionalAttrs (!stdenv.buildPlatform.canExecute stdenv.hostPlatform) {
    EMULATOR = stdenv.hostPlatform.emulator buildPackages;
  };

  meta = {
    description = "nginx with TLS, QUIC and the proxy, for measurement only";
    license = lib.licenses.bsd2;
    mainProgram = "nginx";
  };
}
