#!/usr/bin/env bash
# Times mmt on this machine's cores beside PyTorch, CTranslate2 and sacreBLEU, which it installs
# under ~/.cache/mmt. See docs/performance.md, or --help.
set -euo pipefail
bench="$(dirname "$0")"
venv="${XDG_CACHE_HOME:-$HOME/.cache}/mmt/venv"
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --requirement "$bench/../.ci/requirements.txt"

PYTHONPATH="$bench:$bench/../tests" exec "$venv/bin/python" -u -m peers "$@"
