# Programs from conda-forge and Debian, installed on first use.

conda_install() { # NAME SPEC...: into $ROOT/tools/NAME
  local prefix=$ROOT/tools/$1
  shift
  [[ $(cat "$prefix.specs" 2>/dev/null) == "$*" ]] && return
  need micromamba "It installs $* from conda-forge: see https://mamba.readthedocs.io."
  mkdir -p "$ROOT/tools"
  (
    flock 8 # parallel tests ask for helm at the same moment
    [[ $(cat "$prefix.specs" 2>/dev/null) == "$*" ]] && exit
    say "Installing $*"
    rm -rf "$prefix"
    quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
    echo "$*" >"$prefix.specs"
  ) 8>"$ROOT/tools/lock"
}

install_postgresql() { # PROGRAM
  [[ -e $ROOT/bin/$1 ]] && return
  (
    flock 8
    if ! compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null; then
      ((EUID == 0)) || die "PostgreSQL is missing. Run 'sudo apt-get install postgresql'."
      say "Installing postgresql"
      apt-get update -qq || true # an unrelated source may be down; the install says whether that matters
      DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends postgresql
    fi
    found=(/usr/lib/postgresql/*/bin/postgres)
    ln -sf "$(dirname "${found[-1]}")/$1" "$ROOT/bin/$1"
  ) 8>"$ROOT/postgresql.lock"
}

install_tool() { # NAME: links it into $ROOT/bin, so that nothing else from its environment gets on PATH
  mkdir -p "$ROOT/bin"
  case $1 in
    kubectl) conda_install kubectl kubernetes-client=1.34 ;;
    helm) conda_install helm kubernetes-helm=4.2 ;;
    actionlint) conda_install actionlint actionlint=1.7 ;;
    shellcheck) conda_install shellcheck shellcheck=0.11 ;;
    weed) conda_install weed seaweedfs=4 ;;
    postgres | initdb) install_postgresql "$1" ;;
    *) die "unknown tool '$1'. Choose kubectl, helm, actionlint, shellcheck, weed, postgres or initdb." ;;
  esac
  [[ -L $ROOT/bin/$1 ]] || ln -sf "../tools/$1/bin/$1" "$ROOT/bin/$1"
}
