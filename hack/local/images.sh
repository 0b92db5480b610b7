# Builds images with buildah and copies them onto the node. No registry is in reach, so the public
# images have stand-ins, made from Debian's packages by the recipes in standins.sh.

PAUSE_IMAGE=localhost/pause:base

source "$REPO/hack/local/standins.sh"

provide_pause_image() { provide_standin "$PAUSE_IMAGE" make_pause; }

provide_base_images() {
  local version
  BASES=
  provide_standin "$BASE_IMAGE" make_python
  provide_standin "$NO_PYTHON_IMAGE" make_no_python
  for version in "${PLAYWRIGHT_VERSIONS[@]}"; do
    provide_standin "$(playwright_image "$version")" make_playwright "$version"
  done
  provide_standin "$PYTHON_IMAGE" make_playwright_python "$NEWEST_PLAYWRIGHT"
}

# A stand-in is made again when the text of its recipe changes, or of the one that it builds on.
recipe_digest() { # RECIPE [ARG...]
  {
    echo "$@"
    declare -f "$1" install_debian
    [[ $1 != make_playwright ]] || { declare -f make_browser && cat "$REPO/hack/local/browser-paths.cjs"; }
    [[ $1 != make_playwright_python ]] || recipe_digest make_playwright "$2"
  } | digest
}

provide_standin() { # IMAGE RECIPE [ARG...]
  local image=$1 recipe loaded
  shift
  recipe=$(recipe_digest "$@")
  loaded=$ROOT/loaded/${image##*/}
  BASES+=$recipe
  if [[ $(cat "$loaded" 2>/dev/null) == "$recipe" ]] && on_node "$image"; then return; fi
  store_standin "$image" "$@"
  say "Loading $image"
  remove_from_node "$image"
  load_image "$image"
  mkdir -p "$ROOT/loaded"
  echo "$recipe" >"$loaded"
}

store_standin() { # IMAGE RECIPE [ARG...]: makes it in buildah's store, unless it is there
  local image=$1 recipe stored work
  shift
  recipe=$(recipe_digest "$@")
  stored=$(buildah inspect --type image --format '{{index .OCIv1.Config.Labels "dev.testrun.recipe"}}' \
    "$image" 2>/dev/null) || true
  [[ $stored == "$recipe" ]] && return
  say "Building $image"
  work=testrun-$1
  buildah rm "$work" >/dev/null 2>&1 || true # left by an interrupted build
  "$1" "$work" "${@:2}"
  buildah config --label "dev.testrun.recipe=$recipe" "$work"
  buildah rmi "$image" >/dev/null 2>&1 || true
  quietly buildah commit --rm "$work" "$image"
}

build_image() { # IMAGE CONTEXT BASE
  local old network=(inside)
  store_base "$3"
  # The Playwright images point npm at an address that exists only in the cluster's network, so whatever is
  # built on them is built there. Only the Python base installs from outside.
  [[ $3 != "$BASE_IMAGE" ]] || network=()
  # The host's certificates let the build reach a package mirror that the host trusts.
  quietly "${network[@]}" buildah build --layers --pull-never --isolation chroot \
    --volume /etc/ssl/certs:/etc/ssl/certs:ro --build-arg "BASE_IMAGE=$3" --tag "$1" "$2"
  for old in $(buildah images --format '{{.Name}}:{{.Tag}}' | grep -F "${1%:*}:"); do
    [[ $old == "$1" ]] || quietly buildah rmi "$old"
  done
  # The newest build stage holds the cache for the next build.
  buildah images --quiet --filter dangling=true --filter label=dev.testrun.stage=build | tail -n +2 |
    xargs --no-run-if-empty buildah rmi >/dev/null
}

store_base() { # IMAGE: the node may have it although buildah's store was emptied
  if [[ $1 == "$BASE_IMAGE" ]]; then
    store_standin "$1" make_python
  else
    store_standin "$1" make_playwright "${1##*:v}"
  fi
}

# Copies only the layers that the node lacks: buildah skips a blob that is in the layout already, so each
# of the node's blobs is there as a link, and the links are left out of the archive.
load_image() {
  local layout=$ROOT/layout
  rm -rf "$layout"
  mkdir -p "$layout/blobs/sha256"
  find "$ROOT/containerd/io.containerd.content.v1.content" -path '*/blobs/sha256/*' -size +64k \
    -exec ln -st "$layout/blobs/sha256" {} +
  quietly buildah push --disable-compression "$1" "oci:$layout:$1"
  (cd "$layout" && find . -type f -printf '%P\n' | tar --create --files-from -) | node_ctr images import - >/dev/null
  rm -rf "$layout"
}
