"""Calls every tool with the official Python client, and prints how many. usage: CALLS.json {PROGRAM | URL TOKEN}"""
import asyncio
import json
import os
import re
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(calls: str, target: str, token: str = "") -> None:
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
    program = StdioServerParameters(command=target, args=["mcp"], env=dict(os.environ))
    async with Client(streamable_http_client(target, http_client=http) if token else program) as client:
        offered, saved = {tool.name for tool in (await client.list_tools()).tools}, ""
        count = len(offered)
        for name, arguments in json.load(open(calls)).items():
            if name in offered:
                offered.remove(name)
                result = await client.call_tool(name, json.loads(json.dumps(arguments).replace("SAVED", saved)))
                assert not result.is_error and not result.content[0].text.startswith("No ") or name.endswith(("conflicts", "inbox")), result
                saved = [saved, *re.findall(r"^(?:Saved|Queued as|Promoted as) (\w*[0-9a-f]{16})", result.content[0].text)][-1]
        assert not offered, offered
    print(count)


asyncio.run(main(*sys.argv[1:]))
