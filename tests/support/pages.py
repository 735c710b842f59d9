"""Drives a page of `report` or `diff --format html` in headless Chromium."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.libllvm import tool

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=QUIET)
        yield browser
        browser.close()


class Reader:
    """What a reader does and sees. The page must load nothing else and raise nothing."""

    def __init__(self, context):
        self.trouble = []
        self.page = page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("request", lambda asked: asked.is_navigation_request() or self._note(asked.url))
        page.on("pageerror", self._note)
        page.on("console", lambda message: self._note(message.text))

    def _note(self, what):
        self.trouble.append(what)

    def visit(self, path, state="", width=1440):
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.goto("about:blank")
        self.page.goto(f"{path.as_uri()}#{state}" if state else path.as_uri())
        return self.settled()

    def settled(self):
        self.page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
        return self

    def type(self, box, text):
        self.page.get_by_role("searchbox", name=box).fill(text)

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def tick(self, name):
        self.page.get_by_role("checkbox", name=name).check()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def open(self, opcode, cell=0):
        heading = self.page.locator("#grid").get_by_role("rowheader", name=opcode, exact=True)
        heading.locator("..").locator("th, td").nth(cell).click()

    def text(self, selector):
        self.settled()
        return " ".join(self.page.locator(selector).inner_text().split())

    @property
    def pane(self):
        """None while it is closed."""
        return self.text("#pane") if self.page.locator("#pane").is_visible() else None

    @property
    def grid(self):
        """The headings, and then the rows that are drawn."""
        return self.page.locator("#grid tr:not(.groups, .spacer)").evaluate_all(
            "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        )

    @property
    def opcodes(self):
        return [row[0] for row in self.grid[1:]]

    def tab_stops(self, within):
        """How often Tab stops after this element and before it leaves it."""
        self.page.locator(within).focus()
        for stops in range(200):
            self.press("Tab")
            if not self.page.locator(f"{within} :focus").count():
                return stops
        raise AssertionError("the focus never leaves")

    def cut_texts(self, selector):
        """Those that their cell does not show whole."""
        return self.page.locator(selector).evaluate_all(
            """(texts) => texts.filter((text) => {
                const own = text.getBoundingClientRect();
                const cell = text.closest("th").getBoundingClientRect();
                return own.width > cell.width || own.height > cell.height
                    || text.scrollHeight > text.clientHeight + 1;
            }).map((text) => text.textContent)"""
        )
