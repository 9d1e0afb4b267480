# Sourced by run.sh and test.sh: creates .venv, installs the checkout into it, and puts it on PATH.
# The first argument is the project's extras, such as "[dev,sdf]". The others are passed to uv.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${HOSC_VENV:-$root/.venv}
stamp=$venv/installed$1
if ! cmp -s "$root/pyproject.toml" "$stamp"; then
  echo "Installing into $venv (a minute or two, once)" >&2
  "${PYTHON:-python$(<"$root/.python-version")}" -m venv "$venv"
  # uv unpacks PyTorch's wheels in a third of pip's time.
  "$venv/bin/python" -m pip install --quiet uv
  "$venv/bin/uv" pip install --quiet --system-certs --python "$venv" "${@:2}" --editable "$root$1"
  cp "$root/pyproject.toml" "$stamp"
fi
export PATH=$venv/bin:$PATH
