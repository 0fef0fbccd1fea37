# What scripts/check-nix cannot show: the flake on the real nixpkgs, and on real ARM hardware.
name: Nix

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  flake:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: cachix/install-nix-action@v31
      - run: nix flake check --print-build-logs
      - run: nix develop --command openssl list -kem-algorithms | grep X25519MLKEM768
      # Ubuntu keeps namespaces from ordinary users.
      - run: sudo "$(command -v nix)" run "path:$PWD#experiment-loss" -- --out results/loss
      - uses: actions/upload-artifact@v4
        with:
          name: loss-${{ matrix.runner }}
          path: results/loss
