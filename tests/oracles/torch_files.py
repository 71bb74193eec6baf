"""Writes the two small PyTorch files that crates/convert/tests/data holds, one in each format."""

import argparse
from pathlib import Path

import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder

    matrix = torch.arange(6.0).reshape(2, 3)
    # A module's own dictionary also carries the versions that real files have.
    state = torch.nn.Module().state_dict()
    state.update(
        matrix=matrix,
        transposed=matrix.T,
        row=matrix[1],
        half=torch.tensor([1.5, -0.25], dtype=torch.float16),
        bfloat=torch.tensor([0.5, -2.0], dtype=torch.bfloat16),
        parameter=torch.nn.Parameter(torch.tensor([7.0], dtype=torch.float64)),
    )
    torch.save(state, folder / "archive.bin")
    torch.save(state, folder / "legacy.bin", _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    main()
