"""Plain PyTorch and `transformers` models, which the tests compare mmt with.

Each runs as `python -m oracles.NAME`, with the folder `tests` on `PYTHONPATH`.
"""
