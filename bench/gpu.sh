#!/usr/bin/env bash
# Tests and times a CUDA build on one GPU, beside PyTorch. See docs/gpu.md, or --help.
set -euo pipefail
python="${PYTHON:-python3}"

# A machine with no CUDA toolkit has the libraries in PyTorch's packages.
packages="$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
for folder in "$packages"/nvidia/*/lib; do
  LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder"
done
export LD_LIBRARY_PATH

bench="$(dirname "$0")"
PYTHONPATH="$bench:$bench/../tests${PYTHONPATH:+:$PYTHONPATH}" exec "$python" -u -m gpu "$@"
