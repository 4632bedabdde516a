#!/bin/sh
# usage: install-pbig.sh VENV
# Installs the current folder's pbig, without its dependencies. The build tools stay out of VENV.
set -eu

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
sh "$(dirname "$0")/install-locked.sh" "$tools" build
"$tools/bin/pip" wheel --no-index --no-deps --no-build-isolation --wheel-dir "$tools/wheel" .
"$1/bin/pip" install --no-index --no-deps "$tools"/wheel/*.whl
