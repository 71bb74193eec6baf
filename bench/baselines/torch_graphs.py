"""Replays whole training steps as CUDA graphs."""

from collections.abc import Callable

import torch


def capture(steps: list[Callable[[], None]]) -> list[Callable[[], None]]:
    """The graphs share their memory, so they must be replayed in this order."""
    # No graph may hold a compilation, or the making of Adam's moments.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for step in steps * 2:
            step()
    torch.cuda.current_stream().wait_stream(stream)

    graphs, pool = [torch.cuda.CUDAGraph() for _ in steps], torch.cuda.graph_pool_handle()
    for graph, step in zip(graphs, steps, strict=True):
        with torch.cuda.graph(graph, pool, stream):
            step()
    return [graph.replay for graph in graphs]
