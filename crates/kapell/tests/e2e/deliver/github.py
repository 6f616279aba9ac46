"""A stand-in for GitHub: its git service, and the few calls of its API that kapell makes.

It is the HTTP proxy of gh and git, and answers for github.localhost itself. It forwards nothing.
All that it knows is in state.json, which tests read and write. It ends when its input does.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

ROOT = Path(sys.argv[1])
STATE = ROOT / "state.json"
WEB = "http://github.localhost"


def api(state, method, path, query, sent):
    if path == "/graphql":
        if "markPullRequestReadyForReview" not in sent["query"]:
            return 200, {"errors": [{"message": "No such mutation"}]}
        state["pulls"][int(sent["variables"]["id"])]["draft"] = False
        return 200, {"data": {}}
    _, _, owner, name, *rest = path.split("/")
    repo = f"{owner}/{name}"
    if f"{method} {repo}" in state.get("failing", []):
        return 502, {"message": "Bad Gateway"}
    pulls = [pull for pull in state["pulls"] if pull["repo"] == repo]
    mine = {"user": {"login": "me"}}
    if (method, rest) == ("GET", ["pulls"]):
        wanted = query.get("state", ["open"])[0]
        return 200, [it for it in pulls if it["head"] == query["head"][0] and wanted in ("all", it["state"])]
    if (method, rest) == ("POST", ["pulls"]):
        head_owner, branch = sent["head"].split(":")
        if not (ROOT / head_owner / f"{name}.git/refs/heads" / branch).exists():
            return 422, {"message": "Validation Failed", "errors": [{"field": "head", "code": "invalid"}]}
        number = len(pulls) + 1
        url = f"{WEB}/{repo}/pull/{number}"
        mine["node_id"] = str(len(state["pulls"]))
        state["pulls"].append({**sent, **mine, "repo": repo, "number": number, "state": "open", "html_url": url})
        return 201, state["pulls"][-1]
    if (method, rest[0]) == ("PATCH", "pulls"):
        pulls[int(rest[1]) - 1].update(sent)
        return 200, pulls[int(rest[1]) - 1]
    if (method, rest[:2]) == ("PATCH", ["issues", "comments"]):
        state["comments"][int(rest[2])].update(sent)
        return 200, state["comments"][int(rest[2])]
    if rest[0] != "issues" or rest[1] not in state["issues"]:
        return 404, {"message": "Not Found"}
    url = f"{WEB}/{repo}/issues/{rest[1]}"
    if len(rest) == 2:
        return 200, {"html_url": url, "state": "open", "title": "A title", **state["issues"][rest[1]]}
    if method == "GET":
        return 200, state["comments"]
    number = len(state["comments"])
    state["comments"].append({**sent, **mine, "id": number, "issue": int(rest[1]), "html_url": f"{url}#c{number}"})
    return 201, state["comments"][-1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.body()
        if url.hostname == "github.localhost":
            return self.git(url, body)
        if url.hostname != "api.github.localhost" or "dummy" not in self.headers.get("Authorization", ""):
            return self.send_error(403)
        state = json.loads(STATE.read_text())
        state["calls"].append(f"{self.command} {url.path}")
        query = parse_qs(url.query)
        status, answer = api(state, self.command, url.path, query, json.loads(body or "{}"))
        STATE.write_text(json.dumps(state))
        headers = [("Content-Type", "application/json")]
        if url.path.endswith("/comments") and self.command == "GET" and status == 200:
            # One to a page, so that a client that does not turn pages is caught.
            page = int(query.get("page", ["1"])[0])
            if page < len(answer):
                headers.append(("Link", f'<http://{url.netloc}{url.path}?page={page + 1}>; rel="next"'))
            answer = answer[page - 1 : page]
        self.answer(status, headers, json.dumps(answer).encode())

    do_POST = do_PATCH = do_GET

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def git(self, url, body):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(ROOT),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        said = subprocess.run(["git", "http-backend"], input=body, env=env, stdout=subprocess.PIPE, check=False)
        head, _, content = said.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), headers.items(), content)

    def answer(self, status, headers, content):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(content))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


STATE.write_text(json.dumps({"issues": {}, "pulls": [], "comments": [], "calls": []}))
server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
