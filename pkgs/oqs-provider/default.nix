{
  lib,
  mkComponent,
  buildPackages,
  openssl,
  liboqs,
  slowFamilies ? { },
}:
let
  python = buildPackages.python3.withPackages (packages: [
    packages.jinja2
    packages.pyyaml
  ]);
in
mkComponent {
  pname = "oqs-provider";
  scripts = [
    ./build.sh
    ./generate.py
    ./openssl.cnf
  ];
  inputs = slowFamilies // {
    OPENSSL = openssl;
    LIBOQS = liboqs;
  };
  env.PYTHON = python.interpreter;

  meta = {
    description = "liboqs as an OpenSSL provider, for measurement only";
    license = lib.licenses.mit;
  };
}
