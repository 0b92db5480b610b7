# The cluster on kind, with the official images. Pods install from the public registries.

KIND_VERSION=v0.30.0 # its default node is Kubernetes 1.34
KIND=$ROOT/tools/kind-$KIND_VERSION
CLUSTER=testrun
NODE=$CLUSTER-control-plane

install_kind() {
  [[ -x $KIND ]] && return
  need curl "It downloads kind."
  say "Installing kind $KIND_VERSION"
  local url sum
  url=https://github.com/kubernetes-sigs/kind/releases/download/$KIND_VERSION
  url+=/kind-linux-$(docker version --format '{{.Server.Arch}}')
  curl --fail --silent --show-error --location --retry 3 --output "$KIND.part" "$url"
  sum=$(curl --fail --silent --show-error --location --retry 3 "$url.sha256sum")
  sha256sum --check --quiet <<<"${sum%% *}  $KIND.part"
  chmod +x "$KIND.part"
  mv "$KIND.part" "$KIND"
}

is_running() {
  [[ -e $STATE/ready && $(docker inspect --format '{{.State.Running}}' "$NODE" 2>/dev/null) == true ]]
}

start_cluster() {
  is_running && return
  install_kind
  stop_cluster
  mkdir -p "$STATE"
  echo kind >"$STATE/backend"
  "$KIND" create cluster --name "$CLUSTER" --config "$REPO/hack/kind/cluster.yaml" --kubeconfig "$KUBECONFIG" --wait 3m
  touch "$STATE/ready"
}

stop_cluster() {
  if [[ -x $KIND ]]; then
    mkdir -p "$STATE" # kind locks the kubeconfig with a file beside it
    quietly "$KIND" delete cluster --name "$CLUSTER" --kubeconfig "$KUBECONFIG"
  fi
  rm -rf "$STATE"
}

# This machine's IPv4 address on the bridge that the node is attached to.
host_address() { docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' "$NODE"; }

enter() { exec "$@"; }

in_node() { docker exec "$NODE" "$@"; }

# The kubelet starts another.
replace_api_server() { in_node crictl stop --timeout 0 "$(in_node crictl ps --quiet --name '^kube-apiserver$')"; }

node_ctr() { in_node ctr --namespace k8s.io "$@"; }

seed() { say "Pods on kind reach npm and PyPI themselves, so there is nothing to seed."; }

provide_base_images() {
  local version system
  provide_official python:3.13-slim "$BASE_IMAGE"
  provide_official busybox:1.37 "$NO_PYTHON_IMAGE"
  for version in "${PLAYWRIGHT_VERSIONS[@]}"; do
    system=noble
    [[ $version == 1.42.* ]] && system=jammy # it is older than Ubuntu 24.04
    provide_official "mcr.microsoft.com/playwright:v$version-$system" "$(playwright_image "$version")"
  done
  provide_official "mcr.microsoft.com/playwright/python:v$NEWEST_PLAYWRIGHT-noble" "$PYTHON_IMAGE"
  BASES=$(fingerprint hack/kind/backend.sh)
}

provide_official() { # SOURCE NAME
  on_node "$2" && return
  say "Loading $1 as $2"
  docker pull --quiet "$1"
  docker tag "$1" "$2"
  load_image "$2"
}

build_image() { # IMAGE CONTEXT BASE
  local old
  # Only the engine's own builder sees the engine's images.
  quietly docker build --builder "$(docker context show)" --build-arg "BASE_IMAGE=$3" --tag "$1" "$2"
  for old in $(docker images --format '{{.Repository}}:{{.Tag}}' "${1%:*}"); do
    [[ $old == "$1" ]] || quietly docker rmi "$old"
  done
}

# Not `kind load`, which asks for every platform of an image although the engine has pulled only one.
load_image() { docker save "$1" | docker exec --interactive "$NODE" ctr --namespace k8s.io images import - >/dev/null; }
