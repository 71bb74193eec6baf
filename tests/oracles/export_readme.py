"""Serves the test of `mmtctl export`: builds published models, and runs the READMEs of exports."""

import argparse
import json
import re
from contextlib import chdir
from pathlib import Path
from typing import Any

import torch

from oracles import families


def run(folder: Path, sources: dict[str, list[str]]) -> dict[str, list[str]]:
    """Calls each of the README's functions on its sources, with greedy search."""
    readme = (folder / "README.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    names: dict[str, Any] = {}
    with chdir(folder):
        exec(code, names)
    names["BEAM"] = 1
    return {
        name: [names[name](text) for text in sources[name]] for name in sources if name in names
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "run"])
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.action == "build":
        for folder in arguments.folders:
            families.build(folder, families.VARIANTS[folder.name])
    else:
        sources = json.loads(Path("sources.json").read_text(encoding="utf-8"))
        print(json.dumps({str(folder): run(folder, sources) for folder in arguments.folders}))


if __name__ == "__main__":
    main()
