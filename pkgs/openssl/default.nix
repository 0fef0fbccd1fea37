{
  lib,
  mkComponent,
  perl,
}:
mkComponent {
  pname = "openssl";
  scripts = [ ./build.sh ];
  nativeBuildInputs = [ perl ];

  # For OpenVPN, which nixpkgs builds on this OpenSSL.
  postBuild = ''
    mkdir $out/lib/pkgconfig
    cat >$out/lib/pkgconfig/openssl.pc <<END
    Name: OpenSSL
    Description: TLS and cryptography
    Version: $version
    Cflags: -I$out/include
    Libs: -L$out/lib -lssl -lcrypto
    END
  '';

  meta = {
    description = "OpenSSL 3.4, for measurement only";
    license = lib.licenses.asl20;
    mainProgram = "openssl";
  };
}
