"""Tests and times a CUDA build. Run it through bench/gpu.sh."""
