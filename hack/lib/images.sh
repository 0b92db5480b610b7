# The images on the node. Those built from this repository are tagged with a digest of their inputs,
# so a change gives a new tag, which restarts the pods, and no change costs no build.

PLAYWRIGHT_VERSIONS=(1.42.0 1.56.1 1.66.1)
NEWEST_PLAYWRIGHT=${PLAYWRIGHT_VERSIONS[-1]}
# No tag is `latest`, which would make the kubelet try to pull.
PLAYWRIGHT_IMAGE='localhost/playwright:v{version}'
PYTHON_IMAGE=localhost/playwright-python:v$NEWEST_PLAYWRIGHT
BASE_IMAGE=localhost/python:base
NO_PYTHON_IMAGE=localhost/no-python:base

playwright_image() { echo "${PLAYWRIGHT_IMAGE/'{version}'/$1}"; }

on_node() { [[ -n $(node_ctr images list --quiet "name==$1") ]]; }

provide_images() {
  local playwright
  provide_base_images # sets BASES, which changes whenever one of them does
  playwright=$(playwright_image "$NEWEST_PLAYWRIGHT")
  provide_built suite "$(fingerprint examples/shop)" "$REPO/examples/shop" "$playwright"
  provide_built operator \
    "$(fingerprint Dockerfile .dockerignore pyproject.toml README.md requirements/{runtime,build}.txt operator)" \
    "$REPO" "$BASE_IMAGE"
}

provide_built() { # NAME FINGERPRINT CONTEXT BASE
  local image
  image=localhost/testrun-$1:src-$(digest <<<"$2 $BASES")
  if ! on_node "$image"; then
    say "Building $image"
    build_image "$image" "$3" "$4"
    load_image "$image"
    remove_old_tags "$image"
  fi
  echo "$image" >"$STATE/$1-image"
}

# Keeps the newest three, as a test run may have been given one before this build, and any that is deployed.
remove_old_tags() { # IMAGE
  local history keep old
  history=$ROOT/$(basename "${1%:*}").tags
  echo "$1" >>"$history"
  keep=$(tail -n 3 "$history" && enter kubectl get deployments --all-namespaces -o jsonpath='{..image}')
  for old in $(node_ctr images list --quiet | grep -F "${1%:*}:"); do
    [[ $keep == *"$old"* ]] || remove_from_node "$old"
  done
}

remove_from_node() { # IMAGE: and its alias by ID, which would keep the layers
  node_ctr images list | awk -v image="$1" '
    { names[$3] = names[$3] " " $1; if ($1 !~ /^sha256:|@/) tags[$3]++ }
    $1 == image { target = $3 }
    END { if (target) print (tags[target] > 1 ? image : names[target]) }' | {
    read -ra names || return 0
    quietly node_ctr images remove "${names[@]}"
  }
}
