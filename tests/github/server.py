"""A loopback GitHub with one issue, which behaves as the real API is documented to."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, unquote, urlsplit

REPOSITORY = "acme/widgets"
NUMBER = 7
BOT = "github-actions[bot]"
TOKEN = "workflow-token"
# As on GitHub Enterprise Server.
PREFIX = "/api/v3"
ISSUE = f"/repos/{REPOSITORY}/issues/{NUMBER}"
COMMENTS = f"/repos/{REPOSITORY}/issues/comments"
STANDARD_PERMISSION = {"triage": "read", "maintain": "write", "security-team": "write"}


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


@dataclass
class Fault:
    """The next matching request gets this answer, or none if `status` is None."""

    method: str
    path: str
    status: int | None
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    after_effect: bool = False


@dataclass
class RateLimit:
    """The hourly requests of the token, by a clock that tests move."""

    limit: int = 1000
    left: int = 1000
    reset: int = field(default_factory=lambda: int(time.time()) + 1800)

    def headers(self):
        named = {"limit": self.limit, "remaining": self.left, "reset": self.reset}
        return {f"x-ratelimit-{name}": value for name, value in named.items()}


class FakeGitHub:
    def __init__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.github = self
        self.url = f"http://127.0.0.1:{self.server.server_port}{PREFIX}"
        self.issue = {
            "url": self.url + ISSUE,
            "number": NUMBER,
            "title": "view fails",
            "body": None,
            "user": user("reporter"),
            "state": "open",
            "labels": [],
            "locked": False,
            "html_url": f"https://github.com/{REPOSITORY}/issues/{NUMBER}",
            "created_at": "2024-08-01T10:00:00Z",
            "updated_at": "2024-08-01T10:00:00Z",
        }
        # Further issues, which are only listed, and the queries of the listings.
        self.others, self.queries = [], []
        self.comments, self.reactions, self.gists = [], [], {}
        # By path, each with its diff under the key "diff".
        self.pulls = {}
        self.roles, self.rate = {}, RateLimit()
        # The issue's path after a transfer, and where the old path's comments lead.
        self.moved_to, self.old_comments = None, (404, {"message": "Not Found"})
        self.is_deleted = False
        # The account behind TOKEN.
        self.login = BOT
        self.faults, self.requests = [], []
        self.before_post = lambda: None
        self._ids = count(100)
        threading.Thread(target=self.server.serve_forever, args=(0.001,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def transfer(self, repository="acme/gadgets", number=31):
        self.moved_to = f"/repos/{repository}/issues/{number}"
        address = f"https://github.com/{repository}/issues/{number}"
        self.issue = self.issue | {"number": number, "html_url": address}
        self.issue["url"] = self.url + self.moved_to

    def add_pull(self, number, diff, repository=REPOSITORY, private=False, base="main"):
        head = f"{number:x}".rjust(40, "c")
        repo = {"private": private, "default_branch": "main"}
        pull = {
            "head": {"sha": head, "ref": f"pull-{number}"},
            "base": {"sha": "b" * 40, "ref": base, "repo": repo},
        }
        self.pulls[f"/repos/{repository}/pulls/{number}"] = pull | {"diff": diff}
        return head

    def add_issue(self, login, **fields):
        number = next(self._ids)
        address = f"https://github.com/{REPOSITORY}/issues/{number}"
        own = {"number": number, "html_url": address, "user": user(login), "state": "open"}
        self.others.append(self.issue | own | fields)
        return self.others[-1]

    def add_comment(self, login, body):
        number = next(self._ids)
        comment = {
            "id": number,
            "url": f"{self.url}{COMMENTS}/{number}",
            "html_url": f"https://github.com/{REPOSITORY}/issues/{NUMBER}#issuecomment-{number}",
            "user": user(login),
            "body": body,
            "reactions": {"eyes": 0},
        }
        self.comments.append(comment)
        return comment

    def add_reaction(self, login, comment, content):
        reaction = {"comment": comment["id"], "content": content, "user": user(login)}
        if reaction not in self.reactions:
            self.reactions.append(reaction)
            comment["reactions"][content] = comment["reactions"].get(content, 0) + 1
        return reaction

    def event(self, action, sender="reporter", **extra):
        base = {"repository": {"full_name": REPOSITORY}, "sender": user(sender)}
        return {**base, "action": action, "issue": self.issue, **extra}

    @property
    def posted(self):
        return [c["body"] for c in self.comments if c["user"]["login"] == self.login]

    @property
    def writes(self):
        return [(method, path) for method, path, _ in self.requests if method != "GET"]

    def reactions_on(self, comment):
        return [r["content"] for r in self.reactions if r["comment"] == comment["id"]]

    def answer(self, method, path, query, data, authorization):
        if method != "GET" and authorization != f"token {TOKEN}":
            return 401, {"message": "Requires authentication"}
        if len(data.get("body", "") if isinstance(data, dict) else "") > 65_536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}
        if path == "/user" or (path.startswith("/gists/") and authorization):
            if self.login.endswith("[bot]"):
                return 403, {"message": "Resource not accessible by integration"}
            return 200, user(self.login)
        if gist := self.gists.get(path.removeprefix("/gists/")):
            return 200, gist
        if match := re.fullmatch(rf"/repos/{REPOSITORY}/collaborators/(.+)/permission", path):
            role = self.roles.get(match[1], "read")
            if role is not None:
                return 200, {"role_name": role, "permission": STANDARD_PERMISSION.get(role, role)}
        if path == f"/repos/{REPOSITORY}/pulls":
            own = (one for one in self.pulls.values() if "head" in one)
            return 200, [one for one in own if f"acme:{one['head']['ref']}" == query["head"]]
        if path in self.pulls:
            return 200, self.pulls[path]
        if (method, path) == ("POST", f"/repos/{REPOSITORY}/issues"):
            return 201, self.add_issue(self.login, **data)
        for other in self.others if method == "PATCH" else ():
            if path == f"/repos/{REPOSITORY}/issues/{other['number']}":
                other.update(data)
                return 200, other
        if path == f"/repos/{REPOSITORY}/issues":
            return self._listing(query)
        if self.moved_to and path.startswith(self.moved_to):
            return self._issue(method, path.removeprefix(self.moved_to), query, data)
        if self.moved_to and path.startswith(ISSUE):
            if method == "GET" and path != ISSUE:
                return self.old_comments
            new = self.url + self.moved_to + path.removeprefix(ISSUE)
            moved = {"message": "Moved Permanently", "url": new}
            return 301 if method == "GET" else 307, moved, {"Location": new}
        if self.is_deleted and path.startswith(ISSUE):
            return 410, {"message": "This issue was deleted"}
        is_comment = method == "POST" and path.endswith(("/comments", "/reactions"))
        if is_comment and self.issue["locked"] and self.roles.get(self.login) != "write":
            return 403, {"message": "Unable to create comment because issue is locked."}
        if path.startswith(ISSUE):
            return self._issue(method, path.removeprefix(ISSUE), query, data)
        for comment in self.comments:
            if match := re.fullmatch(rf"{COMMENTS}/{comment['id']}(/reactions)?", path):
                return self._comment(method, comment, match[1], data)
        return 404, {"message": "Not Found"}

    def _listing(self, query):
        self.queries.append(query)
        listed = [self.issue | {"comments": len(self.comments)}]
        listed += [other | {"comments": 0} for other in self.others]
        size, start = int(query["per_page"]), int(query.get("after", 0))
        following = f"{self.url}/repos/{REPOSITORY}/issues?per_page={size}&after={start + size}"
        headers = {"Link": f'<{following}>; rel="next"'} if start + size < len(listed) else {}
        return 200, listed[start : start + size], headers

    def _issue(self, method, rest, query, data):
        labels = self.issue["labels"]
        if (method, rest) == ("GET", ""):
            return 200, self.issue
        if (method, rest) == ("GET", "/comments"):
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            following = f'<{self.url}{ISSUE}/comments?per_page={size}&page={page + 1}>; rel="next"'
            headers = {"Link": following} if page * size < len(self.comments) else {}
            return 200, self.comments[(page - 1) * size : page * size], headers
        if (method, rest) == ("POST", "/comments"):
            self.before_post()
            return 201, self.add_comment(self.login, data["body"])
        if (method, rest) == ("POST", "/labels"):
            labels[:] = [*labels, *({"name": name} for name in data)] if data else []
            return 200, labels
        if method == "DELETE" and (label := {"name": rest.removeprefix("/labels/")}) in labels:
            labels.remove(label)
            return 200, labels
        return 404, {"message": "Not Found"}

    def _comment(self, method, comment, reactions, data):
        if reactions and method == "POST":
            return 201, self.add_reaction(self.login, comment, data["content"])
        if reactions:
            return 200, [r for r in self.reactions if r["comment"] == comment["id"]]
        if method == "DELETE":
            self.comments.remove(comment)
            return 204, None
        if method == "PATCH":
            comment["body"] = data["body"]
        return 200, comment


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        github, url = self.server.github, urlsplit(self.path)
        path = unquote(url.path).removeprefix(PREFIX)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        data = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        authorization = self.headers.get("Authorization")
        github.requests.append((self.command, path, authorization))

        matching = (f for f in github.faults if f.method == self.command and path.endswith(f.path))
        fault = next(matching, None)
        if github.rate.left == 0:
            answer = 403, {"message": "API rate limit exceeded for installation"}
        elif fault is None or fault.after_effect:
            github.rate.left -= 1
            answer = github.answer(self.command, path, query, data, authorization)
        if fault:
            github.faults.remove(fault)
            answer = fault.status, {"message": fault.message}, fault.headers
        if answer[0] is not None:
            self.send(*answer)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def send(self, status, data, headers=None):
        body = b"" if data is None else json.dumps(data).encode()
        if status == 200 and self.headers.get("Accept", "").endswith(".diff"):
            body = data["diff"].encode()
        self.send_response(status)
        standard = {"Content-Type": "application/json", "Content-Length": len(body)}
        own = {name.lower(): value for name, value in (headers or {}).items()}
        for name, value in (standard | self.server.github.rate.headers() | own).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
