"""What the tests do in a browser, with real mouse and key events. See chromium.py, firefox.py."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

PATIENCE = 120
SIZE = (1000, 800)


class Browser(ABC):
    """One tab."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def load(self, url: str, size: tuple[int, int]) -> None: ...

    @abstractmethod
    def evaluate(self, expression: str) -> Any:
        """Waits for a promise."""

    @abstractmethod
    def drag(self, x: float, y: float, to_x: float) -> None: ...

    @abstractmethod
    def point(self, x: float, y: float) -> None: ...

    @abstractmethod
    def press(self, *keys: str, shift: bool = False) -> None:
        """Each is a character, or a name such as Enter."""

    @abstractmethod
    def picture(self) -> bytes: ...

    def problems(self) -> list[Any]:
        """The page reports its own exceptions."""
        return list(self.each(".failure"))

    def open(self, page: Path, address: str = "", size: tuple[int, int] = SIZE) -> None:
        # An address that differs only after its # would load nothing.
        if address:
            self.load("about:blank", size)
        self.load(page.resolve().as_uri() + address, size)
        self.settle()

    def settle(self) -> None:
        """Returns once the page has been painted."""
        self.evaluate("new Promise((r) => requestAnimationFrame(() => setTimeout(r)))")

    def back(self) -> None:
        self.evaluate("new Promise((r) => { addEventListener('popstate', () => r()); "
                      "history.back(); })")

    def each(self, selector: str, expression: str = "e.textContent") -> Any:
        """Of those that are not hidden."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             f".filter((e) => !e.closest('[hidden]')).map((e) => {expression})")

    def box(self, selector: str, text: str = "") -> Any:
        """Scrolls to the first such element (with that text), and returns where it starts."""
        return self.evaluate(f"""((found) => {{
            found.scrollIntoView({{block: "center"}});
            return found.getClientRects()[0].toJSON();
        }})([...document.querySelectorAll({json.dumps(selector)})].find((e) =>
            !e.closest("[hidden]") && (!{json.dumps(text)} || e.textContent === {json.dumps(text)})
        ))""")

    def click(self, selector: str, text: str = "") -> None:
        box = self.box(selector, text)
        x = box["x"] + box["width"] / 2
        self.drag(x, box["y"] + box["height"] / 2, x)

    def focus(self, selector: str) -> None:
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def type(self, selector: str, text: str) -> None:
        """In place of what the box holds."""
        self.evaluate(f"((box) => {{ box.focus(); box.select(); }})"
                      f"(document.querySelector({json.dumps(selector)}))")
        self.press(*text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(self.picture())
