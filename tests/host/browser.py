"""Headless Chromium, driven by its DevTools protocol over a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)
PATIENCE_SECONDS = 300


class Browser:
    """One tab. `events` has all that the page has done since it was opened."""

    def __init__(self, folder: Path) -> None:
        chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        assert chromium, "these tests need chromium on PATH, or its path in CHROMIUM"
        flags = [*FLAGS.split(), f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium takes commands on descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", chromium, *flags, "about:blank"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.received, self.calls, self.session = b"", 0, {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ["Page", "Runtime", "Network", "Log"]:
            self.call(f"{domain}.enable")
        self.resize(1400, 1000)

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.received:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.received += more
        message, self.received = self.received.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method: str, **parameters: Any) -> dict[str, Any]:
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method: str) -> list[dict[str, Any]]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.settle()

    def use_scheme(self, scheme: str) -> None:
        """Prefers `light` or `dark` pages."""
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, page: Path | str) -> None:
        """Loads a file or an address afresh."""
        self.load("about:blank")
        self.load(page if isinstance(page, str) else page.as_uri())
        self.settle()

    def load(self, address: str) -> None:
        self.events.clear()
        loader = self.call("Page.navigate", url=address)["loaderId"]
        while not any(event["frame"]["loaderId"] == loader for event in self.seen("Page.frameNavigated")):
            self.receive()
        self.evaluate("new Promise(done => document.readyState == 'complete' ? done() : onload = () => done())")

    def settle(self) -> None:
        """Waits until the page has answered all that has happened, or has met an error."""
        frames = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        while self.evaluate(f"{frames}.then(() => document.body.ariaBusy)") == "true":
            assert not self.seen("Runtime.exceptionThrown"), self.seen("Runtime.exceptionThrown")

    def back(self) -> None:
        self.evaluate("new Promise(done => { onhashchange = () => done(); history.back() })")
        self.settle()

    def evaluate(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return self.each(selector, "it.textContent")

    def each(self, selector: str, expression: str) -> list[Any]:
        """The value of an expression for each element, which is `it`."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def boxes(self, selector: str) -> list[dict[str, float]]:
        return self.each(selector, "it.getBoundingClientRect().toJSON()")

    def table(self, name: str) -> list[dict[str, str]]:
        """The visible text of a table's rows, by the headings of its columns."""
        headings, *rows = self.each(f"#{name} tr", "[...it.cells].map(cell => cell.innerText.trim())")
        return [dict(zip(headings, row, strict=True)) for row in rows]

    def choose(self, menu: str, value: str) -> None:
        self.each(f"#{menu}", f"(it.value = {json.dumps(value)}, it.dispatchEvent(new Event('input')))")
        self.settle()

    def type(self, field: str, text: str) -> None:
        """Replaces the text of an input."""
        self.each(f"#{field}", "(it.focus(), it.select())")
        self.call("Input.insertText", text=text)
        self.settle()

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="rawKeyDown", key=key)
        self.settle()

    def locate(self, selector: str, nth: int, across: float) -> dict[str, float]:
        self.evaluate(f"document.querySelectorAll({json.dumps(selector)})[{nth}].scrollIntoView({{block: 'nearest'}})")
        self.settle()
        box = self.boxes(selector)[nth]
        return {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}

    def drag(self, selector: str, start: float, end: float) -> None:
        """Drags the mouse along an element, between two shares of its width."""
        for kind, across in [("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)]:
            self.call("Input.dispatchMouseEvent", type=kind, **self.locate(selector, 0, across), button="left")
        self.settle()

    def point(self, selector: str, nth: int = 0, *, click: bool = False, across: float = 0.5) -> None:
        """Moves the mouse onto an element."""
        x, y = self.locate(selector, nth, across).values()
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in ["mousePressed", "mouseReleased"] if click else []:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def problems(self) -> list[Any]:
        """The page's exceptions, the browser's complaints, and its requests for anything but itself."""
        requests = self.seen("Network.requestWillBeSent")[1:]
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded") + requests

    def close(self) -> None:
        self.session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=PATIENCE_SECONDS)
