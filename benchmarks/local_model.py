"""Runs `optimize` against llama.cpp, and checks our token counts against the server's own.

scripts/local-model &
python benchmarks/local_model.py DESIGN.v OUT [--port 8080] [--calls 2]
"""

import argparse
import json
import re
import sqlite3
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from rtlevolve import api


class Meter(api.Observer):
    def searching(self, progress):
        self.usage = progress.usage


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("design")
    parser.add_argument("out", type=Path)
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--calls", type=int, default=2)
    options = parser.parse_args()
    server, meter = f"http://127.0.0.1:{options.port}", Meter()
    settings = api.Settings.of(
        files=options.design,
        out=str(options.out),
        mutators="llm",
        models="smollm2,reply-tokens=64",
        base_url=f"{server}/v1",
        max_calls=options.calls,
        model_jobs=1,
        time="1h",
        model_time="20m",
    )
    before = tokens_predicted(server)
    result = api.optimize(settings, observer=meter)
    theirs = (sum(prompt_tokens(server, options.out)), tokens_predicted(server) - before)
    ours = (meter.usage.prompt_tokens, meter.usage.reply_tokens)
    print(f"{meter.usage.calls} calls, {result.status}, rejected: {result.rejected}")
    print(f"Prompt and reply tokens: rtlevolve {ours}, llama.cpp {theirs}")
    return int(ours != theirs)


def prompt_tokens(server, out):
    """Each stored prompt, as the server's tokenizer counts it."""
    store = sqlite3.connect(out / "run.sqlite")
    for (body,) in store.execute("SELECT body FROM events WHERE kind = 'answered'").fetchall():
        sent = json.loads(body)["answer"]["messages"][:-1]
        messages = [{"role": each["role"], "content": each["text"]} for each in sent]
        prompt = json.loads(fetch(f"{server}/apply-template", messages=messages))["prompt"]
        yield len(json.loads(fetch(f"{server}/tokenize", content=prompt))["tokens"])
    store.close()


def tokens_predicted(server):
    return int(
        re.search(r"^llamacpp:tokens_predicted_total (\d+)", fetch(f"{server}/metrics"), re.M)[1]
    )


def fetch(url, **body):
    data = json.dumps(body).encode() if body else None
    with build_opener(ProxyHandler({})).open(Request(url, data), timeout=60) as response:
        return response.read().decode()


if __name__ == "__main__":
    sys.exit(main())
