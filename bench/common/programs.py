"""Runs a program to its end, and reads what it printed."""

import json
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
LIMIT_SECONDS = 240

Json = dict[str, Any]


def settings(changes: list[str]) -> list[str]:
    return [word for change in changes for word in ("--set", change)]


def run(*command: str | Path, seconds: int = LIMIT_SECONDS) -> str:
    """The command's standard output. If it fails, raises with the end of what it printed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def parse(text: str) -> Json:
    return dict(json.loads(text))
