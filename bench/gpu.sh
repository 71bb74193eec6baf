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

exec "$python" -u "$(dirname "$0")/gpu_suite.py" "$@"
