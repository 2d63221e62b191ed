"""Real browsers for the review page's tests."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

_OWN = ("file:", "data:", "blob:", "http://127.0.0.1:")
_FIREFOX_SETTINGS = {"marionette.port": 0, "network.dns.disabled": True}


def _program(variable, *names):
    found = os.environ.get(variable) or next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is neither on PATH nor named by {variable}")


@contextmanager
def chromium(profile):
    """A window whose pages must neither fail nor ask anything of another host."""
    program, problems = _program("CHROMIUM", "chromium"), []
    with sync_playwright() as playwright:
        window = playwright.chromium.launch_persistent_context(profile, executable_path=program)
        window.on("weberror", lambda error: problems.append(error.error))
        window.on("request", lambda r: r.url.startswith(_OWN) or problems.append(r.url))
        window.on("dialog", lambda dialog: dialog.accept())
        yield window
        window.close()
    assert problems == []


def idle(page):
    """The page takes no answer until it shows the image, and the last answer is saved."""
    page.wait_for_selector("article[aria-busy=false]")
    return page


def press(page, *keys):
    for key in keys:
        idle(page).keyboard.press(key)
    idle(page)


@contextmanager
def firefox(profile):
    """Yields a function that sends a command of Marionette, Firefox's own remote protocol."""
    program, port = (
        _program("FIREFOX", "firefox-esr", "firefox"),
        Path(profile, "MarionetteActivePort"),
    )
    port.parent.mkdir(exist_ok=True)
    port.unlink(missing_ok=True)
    settings = (f'user_pref("{n}", {json.dumps(v)});\n' for n, v in _FIREFOX_SETTINGS.items())
    Path(profile, "user.js").write_text("".join(settings))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while not (port.exists() and port.read_text()):
            assert process.poll() is None
            time.sleep(0.1)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
            replies = connection.makefile("rb")

            def receive():
                return json.loads(
                    replies.read(int(b"".join(iter(lambda: replies.read(1) or b":", b":"))))
                )

            def send(name, **parameters):
                message = json.dumps([0, 0, name, parameters]).encode()
                connection.sendall(b"%d:%s" % (len(message), message))
                *_, error, result = receive()
                assert error is None
                return result

            receive()
            send("WebDriver:NewSession", capabilities={})
            send("WebDriver:SetTimeouts", implicit=30_000)
            yield send
            send("Marionette:Quit")
        process.wait(60)
    finally:
        process.kill()
