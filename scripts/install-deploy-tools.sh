#!/bin/sh
# Puts kustomize and promtool in build/tools/bin, if they are missing and a package manager has
# them. Without one, its tests skip, except in CI.
set -u

tools="$PWD/build/tools"
have() { PATH="$tools/bin:$PATH" command -v "$1" >/dev/null 2>&1; }

if ! have kustomize; then
    if have micromamba; then
        micromamba create --quiet --yes --prefix "$tools" --channel conda-forge kustomize
    elif have brew; then
        brew install kustomize
    fi
fi
if ! have promtool; then
    if have apt-get; then
        # Unpacked and not installed, which would start a Prometheus server.
        mkdir -p "$tools/bin" "$tools/debs" && cd "$tools/debs" || exit
        apt-get download -q promtool 2>/dev/null || apt-get download -q prometheus
        dpkg -x ./*.deb . && cp usr/bin/promtool "$tools/bin/"
    elif have brew; then
        brew install prometheus
    fi
fi
exit 0
