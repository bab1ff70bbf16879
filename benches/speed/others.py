"""Times another product on the benchmark's work, with mnemo's model file, and prints milliseconds as JSON.

usage: others.py {mcp-memory-service|mem0ai} WORK.json MODEL_DIR      with HOME set to a scratch folder
"""
import asyncio
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

Action = Callable[[str], object]

os.environ.update(
    MEM0_TELEMETRY="False", ANONYMIZED_TELEMETRY="False", HF_HUB_OFFLINE="1", OPENAI_API_KEY="unused",
    MCP_MDNS_ENABLED="false", MCP_MEMORY_STORAGE_BACKEND="sqlite_vec", MCP_MEMORY_USE_ONNX="1",
    MCP_MEMORY_ONNX_ALLOW_DOWNLOAD="0", MCP_SEMANTIC_DEDUP_ENABLED="false", MCP_QUALITY_SYSTEM_ENABLED="false",
    MCP_ALLOW_ANONYMOUS_ACCESS="true", MCP_ANONYMOUS_SCOPE="read write", LOG_LEVEL="ERROR",
    MCP_MEMORY_SQLITE_PATH=str(Path.home() / "store.db"),
)


async def fill_memory_service(held: list[str]) -> None:
    from mcp_memory_service.models.memory import Memory
    from mcp_memory_service.storage.sqlite_vec import SqliteVecMemoryStorage
    from mcp_memory_service.utils.hashing import generate_content_hash

    store = SqliteVecMemoryStorage(os.environ["MCP_MEMORY_SQLITE_PATH"])
    await store.initialize()
    by_length = sorted(held, key=len)
    for at in range(0, len(held), 32):
        await store.store_batch([Memory(text, generate_content_hash(text)) for text in by_length[at:at + 32]])
    assert await store.count_all_memories() > 0.95 * len(held)
    await store.close()


@contextmanager
def memory_service(held: list[str], model: Path) -> Iterator[tuple[Action, Action]]:
    cache = Path.home() / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
    cache.mkdir(parents=True)
    shutil.copy(model / "onnx/model_quantized.onnx", cache / "model.onnx")
    shutil.copy(model / "tokenizer.json", cache)
    asyncio.run(fill_memory_service(held))

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = ["uvicorn", "mcp_memory_service.web.app:app", "--fd", str(listener.fileno()), "--log-level", "error"]
    server = subprocess.Popen([sys.executable, "-m", *app], pass_fds=[listener.fileno()], stdout=sys.stderr)
    client = http.client.HTTPConnection(*listener.getsockname(), timeout=120)

    def post(route: str, body: dict[str, object]) -> dict[str, object]:
        client.request("POST", route, json.dumps(body).encode(), {"Content-Type": "application/json"})
        reply = client.getresponse()
        assert reply.status == 200, reply.read()
        return json.load(reply)

    try:
        yield (
            lambda query: post("/api/search", {"query": query, "n_results": 10})["results"],
            lambda text: post("/api/memories", {"content": text}),
        )
    finally:
        server.kill()


class Embedder:
    """In mem0's own process, which spares it the call to an embedding server."""

    def __init__(self, model: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.session = onnxruntime.InferenceSession(model / "onnx/model_quantized.onnx")
        self.tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
        self.tokenizer.no_padding()

    def embed(self, text: str, _action: str | None = None) -> list[float]:
        import numpy

        ids = numpy.array([self.tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        return self.session.run(None, inputs)[0][0].mean(axis=0).tolist()


@contextmanager
def mem0(held: list[str], model: Path) -> Iterator[tuple[Action, Action]]:
    from mem0 import Memory

    qdrant = {"path": str(Path.home() / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
    memory = Memory.from_config({"vector_store": {"provider": "qdrant", "config": qdrant}})
    memory.embedding_model = Embedder(model)

    def save(text: str) -> object:
        return memory.add(text, user_id="user", infer=False)

    for text in held:
        save(text)
    yield lambda query: memory.search(query, top_k=10, filters={"user_id": "user"})["results"], save


def milliseconds(action: Action, text: str) -> float:
    began = time.perf_counter()
    assert action(text), f"no answer for {text!r}"
    return (time.perf_counter() - began) * 1e3


def main(product: str, work_file: str, model: str) -> None:
    work = json.loads(Path(work_file).read_text())
    start = {"mcp-memory-service": memory_service, "mem0ai": mem0}[product]
    with start(work["held"], Path(model)) as (recall, save):
        recall("a first question, to warm up")
        recalls = [milliseconds(recall, question) for question in work["questions"]]
        print(json.dumps({"recall": recalls, "save": [milliseconds(save, text) for text in work["saves"]]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
