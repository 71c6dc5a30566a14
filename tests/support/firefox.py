"""Drives headless Firefox through Marionette, on a local port that it chooses."""

import base64
import json
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from .browser import PATIENCE, Browser

# It is to open local files, and to talk to nobody but this driver.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.startup.page": 0,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "telemetry.fog.test.localhost_port": -1,
    "toolkit.telemetry.server": "",
}
# WebDriver's codes.
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Escape": "\ue00c", "End": "\ue010",
        "Home": "\ue011", "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014",
        "ArrowDown": "\ue015"}


class Firefox(Browser):
    def __init__(self, program: Path, profile: Path) -> None:
        profile.mkdir(exist_ok=True)
        (profile / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        # Without the last, a release build ignores the preference for its settings server.
        environment = {**os.environ, "HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1",
                       "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
        self.process = subprocess.Popen(
            [program, "--headless", "--marionette", "--no-remote", "--profile", profile],
            env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        self.calls = 0
        self.size = (0, 0)
        try:
            self.socket = socket.create_connection(("127.0.0.1", self._port(profile)), PATIENCE)
            self.replies = self.socket.makefile("rb")
            self._receive()
            self.call("NewSession", timeouts={"script": 1000 * PATIENCE})
        except BaseException:
            self.process.kill()
            raise

    def _port(self, profile: Path) -> int:
        file, deadline = profile / "MarionetteActivePort", time.monotonic() + PATIENCE
        while not (file.exists() and file.read_text()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("Firefox does not start")
            time.sleep(0.05)
        return int(file.read_text())

    def close(self) -> None:
        self.replies.close()
        self.socket.close()
        self.process.terminate()
        self.process.wait(PATIENCE)

    def _receive(self) -> Any:
        length = b""
        while (byte := self.replies.read(1)) != b":":
            if not byte:
                raise RuntimeError("Firefox has gone")
            length += byte
        return json.loads(self.replies.read(int(length)))

    def call(self, command: str, **parameters: Any) -> Any:
        self.calls += 1
        request = json.dumps([0, self.calls, f"WebDriver:{command}", parameters]).encode()
        self.socket.sendall(b"%d:%s" % (len(request), request))
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def load(self, url: str, size: tuple[int, int]) -> None:
        if size != self.size:
            self.call("SetWindowRect", width=size[0], height=size[1])
            self.size = size
        self.call("Navigate", url=url)

    def evaluate(self, expression: str) -> Any:
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def _use_mouse(self, *actions: dict[str, Any]) -> None:
        self.call("PerformActions",
                  actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def point(self, x: float, y: float) -> None:
        self._use_mouse(_move(x, y))

    def drag(self, x: float, y: float, to_x: float) -> None:
        moves = [_move(to_x, y)] if to_x != x else []
        self._use_mouse(_move(x, y), {"type": "pointerDown", "button": 0}, *moves,
                        {"type": "pointerUp", "button": 0})

    def press(self, *keys: str, shift: bool = False) -> None:
        strokes = [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        if shift:
            strokes = [("keyDown", "Shift"), *strokes, ("keyUp", "Shift")]
        actions = [{"type": kind, "value": KEYS.get(key, key)} for kind, key in strokes]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def picture(self) -> bytes:
        return base64.b64decode(self.call("TakeScreenshot", full=False))


def _move(x: float, y: float) -> dict[str, Any]:
    return {"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}
