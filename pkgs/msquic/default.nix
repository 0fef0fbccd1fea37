{
  lib,
  mkComponent,
  cmake,
  ninja,
  perl,
  openssl,
}:
mkComponent {
  pname = "msquic";
  scripts = [
    ./build.sh
    ./quictls.cmake
    ../cmake.sh
  ];
  nativeBuildInputs = [
    cmake
    ninja
    perl
  ];
  inputs.OPENSSL = openssl;

  meta = {
    description = "MsQuic on the measured libcrypto";
    license = lib.licenses.mit;
  };
}
