# shellcheck shell=bash
# The Python environment of a checkout, for ./pqshake and the scripts beside this file.

checkout=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
cache=$(realpath -ms "${PQSHAKE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pqshake}")
export PYTHONPATH=$checkout/src${PYTHONPATH:+:$PYTHONPATH}

fail() {
  echo "error: $*" >&2
  exit 1
}

# Install Debian packages, asking first on a terminal.
apt_install() {
  local sudo=() answer
  command -v apt-get >/dev/null || fail "install these, or use Nix (see docs/nix.md): $*"
  echo "pqshake needs these system packages, from apt: $*" >&2
  if [[ -t 0 && -t 2 ]]; then
    read -r -p "Install them? [Y/n] " answer
    [[ ${answer:-y} == [Yy]* ]] || fail "nothing was installed"
  fi
  ((EUID == 0)) || sudo=(sudo)
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  "${apt[@]}" update >/dev/null || true
  "${apt[@]}" install -y --no-install-recommends --no-remove "$@" >/dev/null </dev/null ||
    fail "install them with: sudo apt-get install $*"
}

# Print the real path of a Python that is new enough and can make an environment.
find_python() {
  local name
  for name in python3 python3.{14,13,12,11}; do
    "$name" -c 'import ensurepip, os, sys, tomllib; print(os.path.realpath(sys.executable))' \
      2>/dev/null && return
  done
  return 1
}

# Make the environment $1 if need be, and install the dependencies and the extra $2 in it.
install_dependencies() {
  local venv=$1 extra=$2 base requirements
  echo "Setting up Python in $venv ..." >&2
  if [[ ! -x $venv/bin/python || ! -e $venv/made ]]; then
    find_python >/dev/null || apt_install python3 python3-venv
    base=$(find_python) || fail "pqshake needs Python 3.11 or later; install it, or use Nix"
    "$base" -m venv --clear "$venv"
    touch "$venv/made"
  fi
  mapfile -t requirements < <("$venv/bin/python" -c '
import sys, tomllib
project = tomllib.load(sys.stdin.buffer)["project"]
print(*project["dependencies"], *project["optional-dependencies"].get(sys.argv[1], []), sep="\n")
' "$extra" <"$checkout/pyproject.toml")
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "${requirements[@]}" >&2 ||
    fail "pip could not install pqshake's dependencies; check the network and try again"
}

# Put a `python3` with pqshake's dependencies first on PATH. $1 is "run", or an extra of pyproject.toml.
use_python() {
  # Under Nix there is one already.
  [[ -z ${PQSHAKE_STACK:-} ]] || return 0
  local venv stamp
  [[ $cache != *[:\;]* ]] || fail "$cache has a colon or a semicolon; set PQSHAKE_CACHE elsewhere"
  venv=$cache/python
  stamp=$venv/installed-$1-$(cksum <"$checkout/pyproject.toml" | tr ' ' -)
  if [[ ! -x $venv/bin/python || ! -e $stamp ]]; then
    mkdir -p "$cache/locks" || fail "set PQSHAKE_CACHE to a folder that you can write to"
    (
      flock 9
      [[ -x $venv/bin/python && -e $stamp ]] || install_dependencies "$venv" "$1"
      touch "$stamp"
    ) 9>>"$cache/locks/python"
  fi
  export PATH=$venv/bin:$PATH
}
