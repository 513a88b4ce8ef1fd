"""Drives `torch-repro mcp` with the SDK's own client, from tests that are not async."""

import json
import os
from contextlib import contextmanager

import yaml
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.machine import COMMAND


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def _call(self, tool, arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        [content] = result.content
        return result.is_error, json.loads(content.text)

    def call(self, tool, **arguments):
        is_error, answer = self._call(tool, arguments)
        assert not is_error, answer
        return answer

    def refusal(self, tool, **arguments):
        is_error, answer = self._call(tool, arguments)
        assert is_error, answer
        return answer["error"]

    def finish(self, include=(), **arguments):
        run = self.call("start", **arguments)["run"]
        while not (answer := self.call("result", run=run, wait=50, include=include))["done"]:
            continue
        return answer


@contextmanager
def connected(**settings):
    server = StdioServerParameters(**settings)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as one,
    ):
        yield Agent(portal, one)


def serving(folder, *flags, **variables):
    arguments = [*COMMAND[1:], "mcp", *map(str, flags)]
    return connected(command=COMMAND[0], args=arguments, env=os.environ | variables, cwd=folder)


def case(code, message="the frobnicator expected a contiguous tensor", **keys):
    claim = {"errors": [{"kind": "RuntimeError", "message": message}]}
    return yaml.safe_dump({"bugs": [{"claim": claim, "scripts": [{"code": code}]}], **keys})
