# Programs from conda-forge, installed on first use.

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

install_tool() { # NAME: links it into $ROOT/bin, so that nothing else from its environment gets on PATH
  case $1 in
    kubectl) conda_install kubectl kubernetes-client=1.34 ;;
    helm) conda_install helm kubernetes-helm=4.2 ;;
    actionlint) conda_install actionlint actionlint=1.7 ;;
    shellcheck) conda_install shellcheck shellcheck=0.11 ;;
    *) die "unknown tool '$1'. Choose kubectl, helm, actionlint or shellcheck." ;;
  esac
  mkdir -p "$ROOT/bin"
  [[ -L $ROOT/bin/$1 ]] || ln -sf "../tools/$1/bin/$1" "$ROOT/bin/$1"
}
