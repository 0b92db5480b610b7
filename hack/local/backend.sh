# A real one-node cluster for a Debian host that has neither Docker nor an image registry.
# It lives in network, mount and PID namespaces of its own: no packet leaves it, and `down` ends all of it.

NODE_IP=10.244.0.1
CGROUP=testrun-cluster
DEBIAN_PACKAGES=(
  buildah catatonit conntrack containerd containernetworking-plugins iproute2 iptables libatomic1 mmdebstrap
  procps python3-venv runc
)

((EUID == 0)) || die "no Docker engine is running, and the cluster that works without one needs root."

source "$REPO/hack/local/images.sh"
source "$REPO/hack/local/registry.sh"
source "$REPO/hack/local/wheels.sh"

install_node() {
  need apt-get "Without a Docker engine, the cluster needs Debian."
  if [[ $(dpkg-query -Wf '${db:Status-Status}\n' "${DEBIAN_PACKAGES[@]}" 2>&1 | sort -u) != installed ]]; then
    say "Installing ${DEBIAN_PACKAGES[*]}"
    apt-get update -qq || true # an unrelated source may be down; the install says whether that matters
    DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends "${DEBIAN_PACKAGES[@]}"
  fi
  conda_install node kubernetes-server=1.34 kubernetes-node=1.34 etcd coredns
}

node_pid() { # the namespaces' PID 1, or nothing
  local pid
  pid=$(cat "$STATE/pid" 2>/dev/null) && grep -qsF "$STATE/node" "/proc/$pid/cmdline" && pgrep -P "$pid"
}

is_running() { [[ -e $STATE/ready ]] && node_pid >/dev/null; }

host_address() { echo "$NODE_IP"; }

enter() {
  local pid
  pid=$(node_pid) || die "the cluster is not running. The logs are in $STATE/log."
  exec nsenter --target "$pid" --net "$@"
}

inside() { (enter "$@"); }

in_node() {
  local pid
  pid=$(node_pid) || die "the cluster is not running. The logs are in $STATE/log."
  nsenter --target "$pid" --net --mount --uts --pid "$@"
}

replace_api_server() {
  local node pid program command
  node=$(node_pid) || die "the cluster is not running. The logs are in $STATE/log."
  # Only among the node's own processes: this machine may have other clusters.
  pid=$(pgrep --ns "$node" --nslist pid --exact kube-apiserver) || die "the API server is not running."
  program=$(readlink "/proc/$pid/exe")
  mapfile -d '' command <"/proc/$pid/cmdline"
  trap '' INT TERM # nothing else would start it again
  kill -KILL "$pid"
  wait_for test ! -d "/proc/$pid"
  in_node env --ignore-environment --default-signal "$(command -v setsid)" --fork "$program" "${command[@]:1}" \
    </dev/null >>"$STATE/log/kube-apiserver.log" 2>&1 9>&-
  trap - INT TERM
}

node_ctr() { ctr --address "$STATE/containerd.sock" --namespace k8s.io "$@"; }

start_cluster() {
  if is_running; then
    fill_registry
    fill_index
    recycle_volumes
    return
  fi
  stop_cluster
  install_node
  fill_registry
  fill_index
  say "Starting the cluster"
  mkdir -p "$STATE"/{cni,log,kubelet,pod-logs}
  chmod 700 "$STATE"
  echo local >"$STATE/backend"
  write_config
  # It runs from a copy, because the cluster outlives edits to this clone, and the clone itself.
  cp "$REPO/hack/local/node" "$STATE/node"
  env --ignore-environment --chdir / "PATH=$ROOT/tools/node/bin:$ROOT/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
    "HOME=$STATE" "STATE=$STATE" "NODE_IP=$NODE_IP" "CGROUP=$CGROUP" "NODEJS=$(node -p process.execPath)" \
    "VERDACCIO=$VERDACCIO" "INDEX=$INDEX" "INDEX_PORT=$INDEX_PORT" \
    setsid unshare --net --mount --uts --pid --fork --kill-child --mount-proc \
    catatonit -- "$STATE/node" </dev/null >"$STATE/log/node.log" 2>&1 9>&- &
  echo $! >"$STATE/pid"
  wait_for node_ctr --connect-timeout 1s version
  provide_pause_image
  wait_for inside kubectl wait --for=condition=Ready node/node --timeout=1s
  wait_for inside kubectl get serviceaccount default
  wait_for inside bash -c ": </dev/tcp/$NODE_IP/$REGISTRY_PORT"
  wait_for inside bash -c ": </dev/tcp/$NODE_IP/$INDEX_PORT"
  add_volumes {1..20}
  touch "$STATE/ready"
}

stop_cluster() {
  local pid
  if pid=$(node_pid); then
    kill -KILL "$pid"
    wait_for test ! -d "/proc/$pid"
  fi
  find /sys/fs/cgroup/{,*/}"$CGROUP" -depth -type d -delete 2>/dev/null || true
  rm -rf --one-file-system "$STATE"
}

seed() { # DIR
  local file seeded=
  install_node
  for file in "$1"/{package-lock.json,pyproject.toml,*requirements*.txt,requirements/*.txt}; do
    [[ -f $file ]] || continue
    seeded=yes
    if [[ $file == *.json ]]; then seed_registry "$1"; else seed_index "$file"; fi
  done
  [[ -n $seeded ]] || die "$1 has no package-lock.json, pyproject.toml or requirements file."
}

write_config() {
  local file
  for file in "$REPO"/hack/local/config/*; do
    sed -e "s|@ROOT@|$ROOT|g; s|@STATE@|$STATE|g; s|@NODE_IP@|$NODE_IP|g; s|@CGROUP@|$CGROUP|g" \
      -e "s|@REGISTRY_PORT@|$REGISTRY_PORT|g; s|@PAUSE_IMAGE@|$PAUSE_IMAGE|g" "$file" >"$STATE/${file##*/}"
  done
  mv "$STATE/bridge.conflist" "$STATE/cni"
}

# There is no provisioner, so claims without a storage class bind to these.
add_volumes() { # NUMBER...
  local number
  for number; do
    mkdir -p "$STATE/volumes/$number"
    sed "s|@NUMBER@|$number|g" "$STATE/volume.yaml"
  done | inside kubectl create -f - >/dev/null
}

recycle_volumes() {
  local name
  for name in $(inside kubectl get pv -o jsonpath='{.items[?(@.status.phase=="Released")].metadata.name}'); do
    [[ $name == local-* ]] || continue
    inside kubectl delete pv "$name" >/dev/null
    rm -rf --one-file-system "$STATE/volumes/${name#local-}"
    add_volumes "${name#local-}"
  done
}
