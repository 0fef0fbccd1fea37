{
  lib,
  mkComponent,
  openssl,
  msquic,
}:
mkComponent {
  pname = "pqshake-native";
  version = import ../../nix/version.nix;
  src = ../../native;
  folder = "native";
  scripts = [ ./build.sh ];
  inputs = {
    OPENSSL = openssl;
  }
  // lib.optionalAttrs (msquic != null) { MSQUIC = msquic; };

  meta = {
    description = "pqshake's timing clients, servers and link emulator";
    license = lib.licenses.mit;
  };
}
