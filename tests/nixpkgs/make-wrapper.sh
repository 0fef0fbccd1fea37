# shellcheck shell=bash
# makeWrapper PROGRAM WRAPPER OPTION..., with the options that the flake uses.
set -euo pipefail

program=$1 wrapper=$2 flags=
shift 2
[[ -x $program ]] || { echo "cannot wrap $program" >&2 && exit 1; }
mkdir -p "$(dirname "$wrapper")"
{
  echo "#!$(command -v bash)"
  while (($#)); do
    case $1 in
      --add-flags) flags+=" $2" && shift 2 ;;
      --set) echo "export $2=${3@Q}" && shift 3 ;;
      --prefix) echo "export $2=${4@Q}\${$2:+$3\$$2}" && shift 4 ;;
      *) echo "makeWrapper has no option $1" >&2 && exit 1 ;;
    esac
  done
  echo "exec $program$flags \"\$@\""
} >"$wrapper"
chmod +x "$wrapper"
