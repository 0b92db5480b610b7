# Paths and helpers for every script in hack/.

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Outside the clone, so that every clone shares the tools, the images and the one cluster.
ROOT=${CLUSTER_ROOT:-/var/tmp/testrun-cluster}
STATE=$ROOT/state # what `down` deletes

# Progress goes to stderr: stdout belongs to the command that the user asked for.
say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

need() { # PROGRAM ADVICE
  command -v "$1" >/dev/null || die "$1 is not on PATH. $2"
}

claim_root() {
  mkdir -p "$ROOT"
  # Programs are run from here, and anyone may create a folder in /var/tmp.
  [[ -O $ROOT ]] || die "$ROOT belongs to another user. Set CLUSTER_ROOT to a folder of your own."
}

wait_for() { # COMMAND...
  local deadline=$((SECONDS + 120))
  while ((SECONDS < deadline)); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  die "gave up waiting for '$*'. The logs are in $STATE/log."
}

quietly() { # COMMAND...: shows the output only on failure
  local output
  output=$("$@" 2>&1) || die "$output"$'\n'"'$*' failed."
}

digest() { sha256sum | cut -c1-12; }

fingerprint() { # PATH...: of the names and contents of files in the repository
  (cd "$REPO" && find "$@" \( -name __pycache__ -o -name node_modules \) -prune -o -type f -print0 |
    LC_ALL=C sort -z | xargs -0 sha256sum | digest)
}
