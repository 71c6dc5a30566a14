"""Drives headless Chromium through its DevTools pipe, with real mouse and key events."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--remote-debugging-pipe")
PATIENCE = 120


class Browser:
    """One tab. `events` holds what it has reported since the last `open`."""

    def __init__(self, program: Path, profile: Path) -> None:
        # Chromium will not start as root with its sandbox, and wants the pipes as files 3 and 4.
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", str(program), *FLAGS,
             *sandbox, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        self.unread = b""
        self.calls = 0
        self.events: list[Any] = []
        self.tab: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    def _receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            ready = select.select([self.process.stdout], [], [], PATIENCE)[0]
            if not ready or not (piece := self.process.stdout.read(1 << 20)):
                raise RuntimeError("Chromium does not answer")
            self.unread += piece
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        assert self.process.stdin
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.tab}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def reported(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page: Path, dark: bool = False, size: tuple[int, int] = (1280, 900)) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.events.clear()
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.reported("Page.loadEventFired"):
            self._receive()
        self.evaluate("new Promise((r) => requestAnimationFrame(() => requestAnimationFrame(r)))")

    def problems(self) -> list[Any]:
        """Exceptions, refusals by the page's policy, and requests for anything but the page."""
        self.evaluate("0")
        return (self.reported("Runtime.exceptionThrown") + self.reported("Log.entryAdded")
                + self.reported("Network.requestWillBeSent")[1:])

    def evaluate(self, script: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector: str, expression: str = "e.textContent") -> Any:
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})")

    def box(self, selector: str, text: str = "") -> Any:
        """Scrolls to the first such element (with that text), and returns where it is."""
        return self.evaluate(f"""{{
            const found = [...document.querySelectorAll({json.dumps(selector)})]
                .find((e) => !{json.dumps(text)} || e.textContent === {json.dumps(text)});
            found.scrollIntoView({{block: "center"}});
            found.getBoundingClientRect().toJSON();
        }}""")

    def drag(self, x: float, y: float, to_x: float) -> None:
        for kind, at in (("Moved", x), ("Pressed", x), ("Moved", to_x), ("Released", to_x)):
            self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=at, y=y, button="left",
                      clickCount=1)

    def click(self, selector: str, text: str = "") -> None:
        box = self.box(selector, text)
        x = box["x"] + box["width"] / 2
        self.drag(x, box["y"] + box["height"] / 2, x)

    def type(self, selector: str, text: str) -> None:
        self.click(selector)
        self.call("Input.insertText", text=text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
