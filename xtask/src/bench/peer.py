"""Runs ./steps.json on LangGraph, which syncs a SQLite checkpoint at every step, as kapell does.

The one argument is how many steps may run at a time.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from operator import add
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send


class Tally(TypedDict):
    finished: Annotated[int, add]


def perform(step: dict[str, Any]) -> Tally:
    subprocess.run(step["run"], capture_output=True, check=True)
    return Tally(finished=1)


def node_for(step: dict[str, Any]) -> Callable[[Tally], Tally]:
    return lambda _tally: perform(step)


def build(steps: list[dict[str, Any]]) -> Any:
    builder: Any = StateGraph(Tally)
    if all(not step["needs"] for step in steps):
        # A map over one node is how LangGraph recommends fanning out, and is its fastest way.
        builder.add_node("perform", perform, input_schema=dict)
        return builder.add_conditional_edges(START, lambda _tally: [Send("perform", step) for step in steps])
    for step in steps:
        builder.add_node(step["id"], node_for(step))
        builder.add_edge(step["needs"] if len(step["needs"]) > 1 else next(iter(step["needs"]), START), step["id"])
    return builder


def main() -> None:
    steps = json.loads(Path("steps.json").read_text(encoding="utf-8"))
    # One more thread than jobs, because the checkpointer uses one of them.
    limits = {"max_concurrency": int(sys.argv[1]) + 1, "recursion_limit": 2 * len(steps) + 2}
    with SqliteSaver.from_conn_string("peer.db") as checkpoints:
        graph = build(steps).compile(checkpointer=checkpoints)
        tally = graph.invoke(Tally(finished=0), limits | {"configurable": {"thread_id": "1"}}, durability="sync")
    if tally["finished"] != len(steps):
        sys.exit("some steps did not run")


if __name__ == "__main__":
    main()
