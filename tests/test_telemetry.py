"""Each in a fresh process and home folder, since the libraries decide as they load."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest


def python(script, **variables):
    Path("home").mkdir()
    # ONNX Runtime is silent wherever it sees a CI service's variables, so few are passed on.
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    env = kept | {"HOME": str(Path("home").absolute())} | variables
    return subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    "script",
    [
        "import labelaudit, onnxruntime",
        "import sys; from labelaudit.cli import main; sys.argv[1:] = {arguments}; main()",
    ],
)
def test_no_device_id_is_written(digits, empty_cache, script):
    arguments = ["estimate-rate", str(digits.folder), "--cache-dir", str(empty_cache)]
    run = python(script.format(arguments=arguments))
    assert run.returncode == 0, run.stderr
    assert not [file for file in Path("home").rglob("*") if file.is_file()]


def test_a_caller_who_loaded_onnx_runtime_first_is_warned():
    script = "import sys; sys.modules['onnxruntime'] = sys; import labelaudit"
    assert "ORT_DISABLE_TELEMETRY=1" in python(script).stderr


@pytest.mark.parametrize("timeout", ["10", "1500000000"])
def test_the_hub_is_asked_for_the_weights_and_told_nothing_else(timeout):
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_error(404)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        script = "import huggingface_hub.constants, labelaudit; labelaudit.cache_fetch()"
        python(
            script, HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}", HF_HUB_ETAG_TIMEOUT=timeout
        )
        hub.shutdown()
    assert requests
    assert all(p.endswith("model.safetensors") and "torch" not in agent for p, agent in requests)
