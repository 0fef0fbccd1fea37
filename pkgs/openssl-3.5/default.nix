{
  lib,
  mkComponent,
  perl,
}:
mkComponent {
  pname = "openssl";
  folder = "openssl-3.5";
  scripts = [
    ./build.sh
    ./version-script.pl
    ../openssl/build.sh
  ];
  nativeBuildInputs = [ perl ];

  meta = {
    description = "OpenSSL 3.5, with its own ML-KEM and ML-DSA, for measurement only";
    license = lib.licenses.asl20;
    mainProgram = "openssl";
  };
}
