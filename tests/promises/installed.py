"""The main job, on an install with the base dependencies only. `scripts/check-install` runs it."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

import mossbook

COMMAND = str(Path(sys.executable).with_name("mossbook"))


def run(*arguments):
    return subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


async def store_over_mcp():
    server = StdioServerParameters(
        command=COMMAND, args=["mcp"], env=os.environ | {"MOSSBOOK_SERVE_PAGES": "false"}
    )
    async with Client(server) as client:
        result = await client.call_tool("store_chunk", {"content": "The client is allergic to peanuts"})
        assert not result.is_error, result


def read_the_pages():
    with subprocess.Popen([COMMAND, "web", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(word for line in server.stdout for word in line.split() if "token=" in word)
            browser = urllib.request.build_opener(
                urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({})
            )
            with browser.open(link) as page:
                return page.read().decode()
        finally:
            server.terminate()


assert Path(mossbook.__file__).is_relative_to(sys.prefix), mossbook.__file__
assert Path(mossbook.__file__).with_name("py.typed").exists()
assert "strong  We deploy to production on Tuesdays" in run("demo")
anyio.run(store_over_mcp)
run("remember", "The invoice is due in March")
assert "peanuts" in json.loads(run("recall", "what food must we avoid?", "--json"))[0]["memory"]["content"]
assert "peanuts" in read_the_pages()
run("doctor")
