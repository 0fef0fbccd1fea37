# The measured stack. src/pqshake/stack/recipes.py is the plain installer's copy of this graph.
{ callPackage }:
let
  mkComponent = callPackage ./component.nix { };
  component = folder: inputs: callPackage folder ({ inherit mkComponent; } // inputs);
in
rec {
  openssl = component ./openssl { };
  liboqs = component ./liboqs { inherit openssl; };
  liboqs-sphincs = liboqs.override { part = "sphincs"; };
  liboqs-mayo = liboqs.override { part = "mayo"; };
  liboqs-cross = liboqs.override { part = "cross"; };
  oqs-provider = component ./oqs-provider { inherit openssl liboqs; };
  oqs-provider-full = oqs-provider.override {
    slowFamilies = {
      LIBOQS_SPHINCS = liboqs-sphincs;
      LIBOQS_MAYO = liboqs-mayo;
      LIBOQS_CROSS = liboqs-cross;
    };
  };
  nginx = component ./nginx { inherit openssl; };
  msquic = component ./msquic { inherit openssl; };
  native = component ./native { inherit openssl msquic; };

  openssl-3_5 = component ./openssl-3.5 { };
  nginx-on-3_5 = nginx.override { openssl = openssl-3_5; };
  native-on-3_5 = native.override {
    openssl = openssl-3_5;
    msquic = null;
  };
}
