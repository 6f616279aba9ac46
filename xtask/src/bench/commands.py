"""Times each command on the command line, through MCP and through the page's API, at two sizes.

Usage: python3 xtask/src/bench/commands.py KAPELL WORKSPACE TICKET [SCALE..]

WORKSPACE is a folder of clones, and is left as it is. At scale N there are N copies of each
clone, 100 N earlier runs, and one run of 100 N steps that changes 100 N files. It needs GNU time.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

REPEATS = 5
FLOW = """
inputs: { size: int }
steps:
  - { id: many, each: range(inputs.size), run: [seq, "100"], repo: REPO }
  - id: edit
    run: mkdir made; for n in $(seq $SIZE); do seq 100 > made/$n.txt; done
    env: { SIZE: "{{ inputs.size }}" }
    write: [made]
    repo: REPO
"""


class Place:
    """A workspace at one scale, with the seconds and MiB of what has been timed in it."""

    def __init__(self, kapell: Path, top: Path) -> None:
        self.kapell, self.top, self.dir = kapell, top, top / "work"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(top), "KAPELL_HOME": str(top / "state")}
        self.figures: dict[str, tuple[float, float]] = {}

    def run(self, *args: str) -> str:
        command = ["/usr/bin/time", "-qf%M", "-o", str(self.top / "peak"), str(self.kapell), *args]
        ran = subprocess.run(command, cwd=self.dir, env=self.env, capture_output=True, text=True, check=False)
        if ran.returncode:
            sys.exit(f"kapell {args[0]} exited with {ran.returncode}:\n{ran.stderr}")
        return ran.stdout

    def command(self, name: str, *args: str, repeats: int = REPEATS) -> None:
        seconds = timed(lambda: self.run(*args), repeats)
        self.figures[name] = seconds, int((self.top / "peak").read_text()) / 1024

    def request(self, name: str, server: int, send: Callable[..., object], *args: object) -> None:
        seconds = timed(lambda: send(*args), REPEATS)
        peak = Path(f"/proc/{server}/status").read_text().split("VmHWM:")[1].split()[0]
        self.figures[name] = seconds, int(peak) / 1024

    def start(self, *args: str) -> subprocess.Popen[str]:
        pipe, command = subprocess.PIPE, [str(self.kapell), *args]
        return subprocess.Popen(command, cwd=self.dir, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def timed(action: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    return median(seconds)


def time_the_index(place: Place, ticket: str, repo: str) -> None:
    place.command("map, with no cache", "map", repeats=1)
    # A file that has only just been written is read again each time.
    time.sleep(3)
    place.run("map")
    place.command("map", "map")
    place.command("route", "route", ticket)
    place.command("impact REPO", "impact", repo)
    place.command("impact --diff", "impact", "--diff", "HEAD")
    place.command("triage --no-model", "triage", "--no-model", ticket)
    place.command("init", "init", "--yes", repeats=1)
    place.command("sync", "sync")
    place.command("status", "status")
    place.command("edit", "edit", repo, "--add", "owns=benchmarks", repeats=1)


def time_runs(place: Place, size: int, repo: str) -> str:
    flow, small = place.top / "flow.yaml", place.top / "small.yaml"
    flow.write_text(FLOW.replace("REPO", repo))
    small.write_text("steps: [{ if: 'false', stop: Never }]")
    for _ in range(size):
        place.run("run", str(small))
    place.command("check", "check", "deliver")
    place.command("sandbox, the first time", "sandbox", "--", "true", repeats=1)
    place.command("sandbox", "sandbox", "--", "true")
    place.command("run", "run", str(flow), "--input", f"size={size}", repeats=1)
    run = str(json.loads(place.run("show", "--json"))["run"])
    place.command("runs", "runs")
    for name in ["show", "logs", "diff", "resume"]:
        place.command(name, name, run)
    return run


def time_mcp(place: Place, ticket: str, repo: str, run: str) -> None:
    with place.start("mcp") as server:

        def send(method: str, params: object) -> None:
            assert server.stdin and server.stdout
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
            reply = server.stdout.readline()
            assert '"result"' in reply[:40] and '"isError":true' not in reply[-40:], reply

        client = {"name": "bench", "version": "1"}
        send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        tools: dict[str, dict[str, str]] = {
            "route": {"text": ticket},
            "map": {},
            "impact": {"subject": repo},
            "list_repos": {},
            "get_repo_context": {"name": repo},
            "list_runs": {},
            "follow_run": {"run": run},
        }
        for name, arguments in tools.items():
            place.request(f"MCP {name}", server.pid, send, "tools/call", {"name": name, "arguments": arguments})


def time_the_page(place: Place, ticket: str, run: str) -> None:
    with place.start("serve", "--port", "0", "--json") as server:
        assert server.stdout
        url = urlsplit(json.loads(server.stdout.readline())["url"])
        connection = HTTPConnection(url.netloc)

        def send(path: str) -> None:
            method, body = ("POST", json.dumps({"text": ticket})) if path == "route" else ("GET", None)
            connection.request(method, f"{url.path}api/{path}", body, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            assert answer.read() and answer.status == 200, path

        try:
            for path in ["route", "map", "runs", "runs/RUN", "runs/RUN/log", "runs/RUN/diff"]:
                place.request(f"page {path}", server.pid, send, path.replace("RUN", run))
        finally:
            server.terminate()


def measure(kapell: Path, workspace: Path, ticket: str, scale: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as top:
        place = Place(kapell, Path(top))
        clones = sorted(git.parent for git in workspace.glob("*/.git"))
        for copy in range(scale):
            for clone in clones:
                shutil.copytree(clone, place.dir / (f"{clone.name}-{copy}" if copy else clone.name), symlinks=True)
        repo = clones[0].name
        time_the_index(place, ticket, repo)
        run = time_runs(place, 100 * scale, repo)
        time_mcp(place, ticket, repo, run)
        time_the_page(place, ticket, run)
        place.command("apply", "apply", run, repeats=1)
        place.command("gc", "gc", "--older-than", "1s", repeats=1)
        return place.figures


def main(kapell: str, workspace: str, ticket: str, *scales: str) -> None:
    tables = [measure(Path(kapell).resolve(), Path(workspace), ticket, int(scale)) for scale in scales or (1, 10)]
    for name, (first, _) in tables[0].items():
        cells = "".join(f"{table[name][0] * 1e3:>10.1f} ms{table[name][1]:>5.0f} MiB" for table in tables)
        print(f"{name:<26}{cells}{tables[-1][name][0] / first:>7.1f} times")


main(*sys.argv[1:])
