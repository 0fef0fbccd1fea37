{
  lib,
  mkComponent,
  cmake,
  ninja,
  openssl,
  part ? "core",
}:
mkComponent {
  pname = if part == "core" then "liboqs" else "liboqs-${part}";
  folder = "liboqs";
  scripts = [
    ./build.sh
    ../cmake.sh
  ];
  nativeBuildInputs = [
    cmake
    ninja
  ];
  inputs.OPENSSL = openssl;
  env.PART = part;

  meta = {
    description = "Post-quantum algorithms (${part}), for measurement only";
    license = lib.licenses.mit;
  };
}
