#!/bin/sh
# Puts the programs that the deployment, Valkey and S3 tests run in build/tools/bin, if they are
# missing and a package manager has them. Without one, its tests skip, except in CI.
set -u

tools="$PWD/build/tools"
have() { PATH="$tools/bin:$PATH" command -v "$1" >/dev/null 2>&1; }

# One at a time, since conda-forge lacks some of them on some platforms.
from_conda_forge() {
    have "$1" && return
    have micromamba || return
    # Without this file, micromamba won't install into a folder that is already there.
    mkdir -p "$tools/conda-meta" && touch "$tools/conda-meta/history"
    micromamba install --quiet --yes --prefix "$tools" --channel conda-forge "$2"
}
from_brew() { have "$1" || { have brew && brew install "$2"; }; }

from_conda_forge kustomize kustomize || from_brew kustomize kustomize
from_conda_forge kube-apiserver kubernetes-server && from_conda_forge etcd etcd
# Homebrew's Valkey conflicts with its Redis, which the other tests need.
from_conda_forge valkey-server valkey-server
from_conda_forge weed seaweedfs || from_brew weed seaweedfs

if ! have promtool && have apt-get; then
    # Unpacked and not installed, which would start a Prometheus server.
    mkdir -p "$tools/bin" "$tools/debs" && cd "$tools/debs" || exit
    apt-get download -q promtool 2>/dev/null || apt-get download -q prometheus
    dpkg -x ./*.deb . && cp usr/bin/promtool "$tools/bin/"
else
    from_brew promtool prometheus
fi
exit 0
