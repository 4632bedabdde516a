#!/bin/sh
# The tests run a real Redis and a real Chromium, and the lint, which passes `node`, runs Node.js.
# Installs those that are missing, or says how to.
set -eu

have() { command -v "$1" >/dev/null 2>&1; }

missing=""
if [ "${1:-}" = node ]; then
    have npx || missing="npm"
else
    have redis-server || missing="redis-server"
    have "${CHROMIUM:-chromium}" || have chromium-browser || have google-chrome \
        || have "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" \
        || missing="$missing chromium"
fi
[ -n "$missing" ] || exit 0

if have apt-get; then
    install="apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -q -y $missing"
    if [ "$(id -u)" = 0 ]; then
        exec sh -c "$install"
    elif sudo -n true 2>/dev/null; then
        exec sudo sh -c "$install"
    fi
    advice="sudo apt-get install $missing"
elif have brew; then
    # shellcheck disable=SC2046
    exec brew install $(echo "$missing" | sed 's/redis-server/redis/; s/chromium/google-chrome/; s/npm/node/')
else
    advice="install them with your package manager. CHROMIUM can name the browser's path."
fi
echo "These are needed: $missing" >&2
echo "To go on: $advice" >&2
exit 1
