# Fills the store of the npm registry that runs inside the cluster, where it has no uplink.

REGISTRY_PORT=4873
VERDACCIO_VERSION=6.8.0
VERDACCIO=$ROOT/tools/verdaccio-$VERDACCIO_VERSION/node_modules/verdaccio/bin/verdaccio
PACKAGE_MANAGERS=(pnpm@9 pnpm@10 yarn@1)

install_verdaccio() {
  need node "The cluster's npm registry and its Playwright images need Node.js 20 or later."
  need npm "It comes with Node.js."
  local prefix=${VERDACCIO%/node_modules/*}
  [[ -e $prefix/installed ]] && return
  say "Installing Verdaccio $VERDACCIO_VERSION"
  quietly npm install --ignore-scripts --prefix "$prefix" "verdaccio@$VERDACCIO_VERSION"
  touch "$prefix/installed"
}

fill_registry() {
  local wanted specs=("${PLAYWRIGHT_VERSIONS[@]/#/@playwright/test@}" "${PACKAGE_MANAGERS[@]}")
  install_verdaccio
  wanted="${specs[*]} $(fingerprint examples/shop/package-lock.json)"
  [[ $(cat "$ROOT/npm/filled" 2>/dev/null) == "$wanted" ]] && return
  say "Adding ${specs[*]} to the cluster's npm registry"
  record install_specs "${specs[@]}"
  seed_registry "$REPO/examples/shop"
  echo "$wanted" >"$ROOT/npm/filled"
}

seed_registry() { # DIR
  install_verdaccio
  say "Adding the packages of $1 to the cluster's npm registry"
  record install_lockfile "$1"
}

install_specs() { # SCRATCH SPEC...
  local spec
  for spec in "${@:2}"; do quietly npm install --prefix "$(mktemp -d -p "$1")" "$spec"; done
}

install_lockfile() { # SCRATCH DIR: works on a copy of all of it, as a lockfile may refer to workspaces
  mkdir "$1/project"
  tar --create --directory "$2" --exclude .git --exclude node_modules . | tar --extract --directory "$1/project"
  (cd "$1/project" && quietly npm ci)
}

# Runs an install through a second Verdaccio, on loopback and with an uplink, and keeps what it downloaded.
record() ( # FUNCTION ARG...
  scratch=$(mktemp -d)
  port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => {
    console.log(String(s.address().port)); s.close() })')
  cat >"$scratch/verdaccio.yaml" <<END
storage: $scratch/storage
listen: 127.0.0.1:$port
web: {enable: false}
uplinks:
  upstream: {url: "$(npm config get registry)", timeout: 3m, max_fails: 100}
packages:
  "**": {access: \$all, proxy: upstream}
log: {type: stdout, level: error}
END
  node "$VERDACCIO" --config "$scratch/verdaccio.yaml" >"$scratch/log" 2>&1 9>&- &
  proxy=$!
  trap 'kill $proxy; rm -rf "$scratch"' EXIT
  wait_for bash -c ": </dev/tcp/127.0.0.1/$port"
  # With an empty cache, every package passes through the proxy.
  npm_config_registry=http://127.0.0.1:$port npm_config_cache=$scratch/cache npm_config_ignore_scripts=true \
    npm_config_audit=false npm_config_update_notifier=false "$1" "$scratch" "${@:2}"
  node "$REPO/hack/local/merge-store.cjs" "$scratch/storage" "$ROOT/npm/store"
)
