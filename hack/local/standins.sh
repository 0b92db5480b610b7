# Recipes for the stand-in images. Each creates the buildah container that its first argument names.

install_debian() { # CONTAINER PACKAGES
  local suite sources=/etc/apt/sources.list.d/debian.sources
  [[ -e $sources ]] || sources=/etc/apt/sources.list
  suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  quietly buildah from --name "$1" scratch
  quietly mmdebstrap --variant=apt --include="$2" --dpkgopt='path-exclude=/usr/share/doc/*' \
    "$suite" "$(buildah mount "$1")" "$sources"
  buildah config --env PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin "$1"
}

make_pause() {
  quietly buildah from --name "$1" scratch
  quietly buildah copy "$1" "$(readlink -f "$(command -v catatonit)")" /pause
  buildah config --entrypoint '["/pause", "-P"]' --user 65535 "$1" 2>/dev/null
}

# For python:3-slim.
make_python() { install_debian "$1" python3,python3-venv,python-is-python3,ca-certificates; }

# A shell and the usual commands, like most images that lack Python.
make_no_python() {
  quietly buildah from --pull-never --name "$1" "$BASE_IMAGE"
  rm "$(buildah mount "$1")"/usr/bin/python*
}

# The large layer that the Playwright images share: Chromium, git, Python, npm, yarn and this machine's Node.
make_browser() {
  local root
  install_debian "$1" chromium,git,procps,python3,python3-venv,fonts-liberation,ffmpeg,ca-certificates
  root=$(buildah mount "$1")
  install "$(node -p process.execPath)" "$root/usr/local/bin/node"
  chroot "$root" /usr/local/bin/node --version >/dev/null ||
    die "this machine's Node.js does not run when copied into an image. Use a build from nodejs.org."
  quietly npm install --global --ignore-scripts --prefix "$root/usr/local" npm@11 yarn@1
  chroot "$root" /usr/sbin/useradd --create-home --uid 1001 pwuser
}

# For mcr.microsoft.com/playwright. Debian's Chromium answers wherever this version of Playwright looks
# for its own build, and nowhere else, so suites run unmodified and a version mismatch still shows.
make_playwright() { # CONTAINER VERSION
  local root scratch program folder path variable
  store_standin localhost/playwright-browser:base make_browser
  quietly buildah from --pull-never --name "$1" localhost/playwright-browser:base
  root=$(buildah mount "$1")
  scratch=$(mktemp -d)
  quietly npm install --ignore-scripts --prefix "$scratch" "playwright-core@$2"
  node "$REPO/hack/local/browser-paths.cjs" "$scratch/node_modules/playwright-core/browsers.json" |
    while read -r program folder path; do
      mkdir -p "$(dirname "$root/ms-playwright/$folder/$path")"
      ln -s "/usr/bin/$program" "$root/ms-playwright/$folder/$path"
      touch "$root/ms-playwright/$folder/INSTALLATION_COMPLETE"
    done
  rm -rf "$scratch"
  printf '{\n  "driverVersion": "%s",\n  "dockerImageName": "%s"\n}' "$2" "$(playwright_image "$2")" \
    >"$root/ms-playwright/.docker-info"
  buildah config --env PLAYWRIGHT_BROWSERS_PATH=/ms-playwright --env LANG=C.UTF-8 "$1"
  for variable in npm_config_registry pnpm_config_registry YARN_REGISTRY; do
    buildah config --env "$variable=http://$NODE_IP:$REGISTRY_PORT" "$1"
  done
}

# For mcr.microsoft.com/playwright/python, which has pip but no ensurepip, no Node.js and no playwright package.
make_playwright_python() { # CONTAINER VERSION
  local root variable
  store_standin "$(playwright_image "$2")" make_playwright "$2"
  quietly buildah from --pull-never --name "$1" "$(playwright_image "$2")"
  root=$(buildah mount "$1")
  rm -r "$root"/usr/local/bin/* "$root/usr/local/lib/node_modules" "$root"/usr/lib/python3*/{ensurepip,EXTERNALLY-MANAGED}
  ln -s python3 "$root/usr/bin/python"
  cp --parents "$(dpkg -L libatomic1 | grep 'so\.1$')" "$root" # for the Node.js in Playwright's wheel
  install_pip
  quietly "$PIP" install --target "$(echo "$root"/usr/local/lib/python3*/dist-packages)" pip
  for variable in PIP_INDEX_URL UV_DEFAULT_INDEX; do
    buildah config --env "$variable=http://$NODE_IP:$INDEX_PORT/simple" "$1"
  done
  buildah config --env "PIP_TRUSTED_HOST=$NODE_IP" "$1"
}
