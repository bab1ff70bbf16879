"""Sends a message with the official A2A client, and prints the reply. usage: URL TOKEN TEXT"""
import asyncio
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState


async def main(url: str, token: str, text: str) -> None:
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=90)
    client = await create_client(url, ClientConfig(httpx_client=http))
    message = Message(message_id="m1", role=Role.ROLE_USER, parts=[Part(text=text)])
    [answer] = [it async for it in client.send_message(SendMessageRequest(message=message))]
    task = await client.get_task(GetTaskRequest(id=answer.task.id))
    assert task == answer.task and task.status.state == TaskState.TASK_STATE_COMPLETED, task
    print(task.artifacts[0].parts[0].text)


asyncio.run(main(*sys.argv[1:]))
