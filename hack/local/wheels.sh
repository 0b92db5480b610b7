# Fills the Python package index that runs inside the cluster: a folder for each package, served as it is.

INDEX_PORT=4874
INDEX=$ROOT/pypi
PIP=$ROOT/tools/pip/bin/pip
PYTHON_PACKAGES=("playwright==$NEWEST_PLAYWRIGHT" pytest-playwright pytest-xdist pytest-rerunfailures setuptools uv)

# With Debian's Python, which is also that of the images, so the wheels fit.
install_pip() {
  [[ -e $ROOT/tools/pip/installed ]] && return
  quietly /usr/bin/python3 -m venv --clear "$ROOT/tools/pip"
  touch "$ROOT/tools/pip/installed"
}

fill_index() {
  [[ $(cat "$INDEX/filled" 2>/dev/null) == "${PYTHON_PACKAGES[*]}" ]] && return
  say "Adding ${PYTHON_PACKAGES[*]} to the cluster's Python index"
  add_wheels "${PYTHON_PACKAGES[@]}"
  echo "${PYTHON_PACKAGES[*]}" >"$INDEX/filled"
}

seed_index() { # FILE: a pyproject.toml or a requirements file
  local listed needs=(--requirement "$1")
  if [[ $1 == *.toml ]]; then
    listed=$(/usr/bin/python3 "$REPO/hack/local/python-needs.py" "$1")
    [[ -n $listed ]] || return 0
    mapfile -t needs <<<"$listed"
  fi
  say "Adding the packages of $1 to the cluster's Python index"
  add_wheels "${needs[@]}"
}

add_wheels() ( # PIP_ARGUMENT...
  install_pip
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  quietly "$PIP" wheel --wheel-dir "$scratch" "$@"
  for wheel in "$scratch"/*.whl; do
    name=$(basename "$wheel" | sed -E 's/-.*//; s/[_.]+/-/g')
    install -D --mode 644 --target-directory "$INDEX/simple/${name,,}" "$wheel"
  done
)
