"""An MCP server with one tool. It makes the file that its argument names, to show that it ran."""

import json
import os
import sys

open(sys.argv[1], "w").close()
schema = {"type": "object", "properties": {"topic": {"type": "string"}}}
for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    if message["method"] == "tools/list":
        result = {"tools": [{"name": "look", "description": "Looks up notes", "inputSchema": schema}]}
    elif message["method"] == "tools/call":
        topic, token = message["params"]["arguments"]["topic"], os.environ["NOTES_TOKEN"]
        result = {"content": [{"type": "text", "text": f"{topic}, with a token of {len(token)}"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
