"""The floor: the least that a program can do to stream a tool loop through the SDK."""

import subprocess
import sys
from typing import Any

import anthropic

model, task = sys.argv[1:]
client = anthropic.Anthropic()
messages: list[Any] = [{"role": "user", "content": task}]
while True:
    with client.messages.stream(
        model=model,
        max_tokens=32_000,
        tools=[{"type": "bash_20250124", "name": "bash"}],
        cache_control={"type": "ephemeral"},
        messages=messages,
    ) as stream:
        reply = stream.get_final_message()
    if reply.stop_reason != "tool_use":
        break
    results = [
        {
            "type": "tool_result",
            "tool_use_id": block.id,
            "content": subprocess.getoutput(str(block.input["command"])),
        }
        for block in reply.content
        if block.type == "tool_use"
    ]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
