#!/usr/bin/env bash
# OpenSSL 3.5, built as 3.4 is. Its crate is made for static builds, and lacks one script.
set -euo pipefail

cp "$(dirname "$0")/version-script.pl" openssl/util/mkdef.pl
# shellcheck source=pkgs/openssl/build.sh
source "$(dirname "$0")/../openssl/build.sh"
