"""What a step costs in a repository of 20,000 files, beside `git status` there.

Usage: python3 xtask/src/bench/trees.py target/release/kapell

Each step prints the time, so the gap between two is all of one step: its bookkeeping, its
process and its journal entry.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

EDIT = "; echo x >> src/m1/p1/f1.js"
STEPS: dict[str, dict[str, object]] = {
    "no_change": {"run": "date +%s%N"},
    "edit_kept": {"run": "date +%s%N" + EDIT, "write": "src/**"},
    "edit_undone": {"run": "date +%s%N" + EDIT},
    "clean": {"run": "date +%s%N", "clean": True},
}
ROUNDS = 21
RUNS = 3


def make_repository(repo: Path) -> None:
    for number in range(1000):
        folder = repo / f"src/m{number // 25}/p{number % 25}"
        folder.mkdir(parents=True)
        for file in range(20):
            (folder / f"f{file}.js").write_text(f"// {number} {file}\n" + "const x = 1;\n" * 80)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(git + args, cwd=repo, check=True)


def git_status(repo: Path) -> float:
    began = time.perf_counter()
    subprocess.run(["git", "status"], cwd=repo, capture_output=True, check=True)
    return time.perf_counter() - began


def main(kapell: Path, top: Path) -> None:
    repo, flow = top / "repo", top / "flow.yaml"
    make_repository(repo)
    loops = [{"id": name, "loop": ROUNDS, "steps": [{"id": "it", **step}]} for name, step in STEPS.items()]
    result = {name: f"{{{{ {name}.rounds | map(attribute='it.stdout') | list }}}}" for name in STEPS}
    flow.write_text(json.dumps({"steps": loops, "result": result}))
    env = {**os.environ, "KAPELL_HOME": str(top / "home")}
    times: dict[str, list[float]] = {name: [] for name in ["git status", *STEPS]}
    for run in range(1, RUNS + 1):
        times["git status"] += [git_status(repo) for _ in range(ROUNDS)]
        began = time.time()
        command = [str(kapell), "run", str(flow), "--json"]
        ran = subprocess.run(command, cwd=repo, env=env, capture_output=True, check=True)
        stamps = json.loads(ran.stdout)["result"]
        print(f"run {run} reaches its first step in {int(stamps['no_change'][0]) / 1e9 - began:.1f} s")
        for name in STEPS:
            times[name] += [(int(b) - int(a)) / 1e9 for a, b in pairwise(stamps[name])]
    for name, seconds in times.items():
        print(f"{name:<12}{median(seconds) * 1e3:>7.1f} ms{median(seconds) / median(times['git status']):>6.2f}")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(sys.argv[1]).resolve(), Path(scratch))
