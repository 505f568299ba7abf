"""Runs a host in a network of its own, where a scripted model answers on loopback.

Arguments: a file for the requests that the model gets, its tool calls as JSON, and the host's command.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8377


def messages(call):
    """As the Anthropic API streams them."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    yield "message_start", {"message": {"id": "m", "role": "assistant", "model": "m", "content": [], "usage": usage}}
    block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}} if call else None
    delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])} if call else None
    yield "content_block_start", {"index": 0, "content_block": block or {"type": "text", "text": ""}}
    yield "content_block_delta", {"index": 0, "delta": delta or {"type": "text_delta", "text": "Done"}}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield "message_stop", {}


def responses(call):
    """As the OpenAI API streams them."""
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
    if call:
        item = {"type": "function_call", "call_id": call["id"], "arguments": json.dumps(call["input"])}
        item |= {key: call[key] for key in ("name", "namespace") if key in call}
    yield "response.created", {"response": {"id": "r"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": "r"}}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with open(sys.argv[1], "a") as heard:
            print(body, file=heard)
        calls = [{"id": f"scripted_{number}", **call} for number, call in enumerate(json.loads(sys.argv[2]))]
        due = [call for call in calls if call["id"] not in body and json.loads(body).get("tools")]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, data in (responses if "responses" in self.path else messages)(next(iter(due), None)):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), Model).serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[3:], stdin=subprocess.DEVNULL).returncode)
