#!/bin/sh
# usage: install-locked.sh VENV NAME...
# Makes a virtual environment that holds the lock files NAME.txt from this folder.
set -eu

here=$(dirname "$0") venv=$1
shift
python -m venv "$venv"
for name; do
    if [ "$name" = torch ] && [ -n "${TORCH_INDEX_URL:-}" ]; then
        # Another build of the locked release has other hashes, and other CUDA libraries or none.
        # shellcheck disable=SC2046
        "$venv/bin/pip" install --index-url "$TORCH_INDEX_URL" \
            $(grep -Eo '^torch(vision)?==[^ ]+' "$here/torch.txt")
    else
        "$venv/bin/pip" install --require-hashes --no-deps --requirement "$here/$name.txt"
    fi
done
# Fails if a package lacks one that it needs. `pip check` also fails on an NVIDIA wheel's tag for Arm.
"$venv/bin/pip" freeze | xargs "$venv/bin/pip" install --no-index --dry-run --quiet
