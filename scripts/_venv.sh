# Sourced by the other scripts: creates .venv, and installs again whenever the requirements change.
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
venv="$root/.venv"
wanted="$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"

if [ "$(cat "$venv/.installed" 2>/dev/null)" != "$wanted" ]; then
  python="${PYTHON:-python3}"
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "reward-lens needs Python 3.11 or newer; set PYTHON to one." >&2
    exit 2
  fi
  echo "Installing into $venv (a few minutes, once)" >&2
  [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
  "$venv/bin/pip" install --quiet --no-compile --constraint "$root/constraints.txt" --editable "$root[dev]" >&2
  # pip would compile on one core, libraries' tests included. Some libraries ship files for other Pythons, which fail.
  "$venv/bin/python" -m compileall -qq -j 0 -x 'site-packages/.*/tests/' "$venv/lib" 2>/dev/null || true
  echo "$wanted" > "$venv/.installed"
fi
