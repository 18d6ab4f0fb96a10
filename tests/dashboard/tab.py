"""A browser tab on the dashboard, which finds things by their roles and names."""

import re

from playwright.sync_api import expect

from tests.harness import eventually

PHONE = {"width": 360, "height": 740}
# Markup, a template, shell syntax, URL syntax, a backslash and right-to-left text. It fits a lane's name.
HOSTILE = "<img src=x onerror=alert(1)></script>\"'${x}`id`$(id) a/../b?c=%2F&d#e\\ שלום"

_HTTP_ERROR = re.compile(r"Failed to load resource: (?:.* status of (\d+)|(net)::)")
_IMPORT = (
    'const load = (module) => import(new URL(module, document.querySelector("script[type=module]").src));'
)


class Tab:
    def __init__(self, page, url):
        self.page = page
        self.url = url
        self._errors = []
        self._allowed = set()
        self._listeners = []
        self._listen("console", self._note_message)
        self._listen("pageerror", lambda error: self._errors.append(error.stack))
        self._listen("dialog", self._note_script)
        self.main = self.page.get_by_role("main")
        self.dialog = self.page.get_by_role("dialog")
        self.toasts = self.page.locator(".toasts")
        self.state = self.page.locator(".page-head .badge")

    def allow(self, *failures):
        """Name the errors that are meant: the status of a failed request, "net", or a whole message."""
        self._allowed |= set(map(str, failures))

    def _listen(self, event, listener):
        self.page.on(event, listener)
        self._listeners.append((event, listener))

    def _note_script(self, dialog):
        if dialog.type == "beforeunload":  # The test is leaving a half-filled form.
            dialog.accept()
            return
        self._errors.append(f"a script ran: {dialog.message}")
        dialog.dismiss()

    def _note_message(self, message):
        failure = _HTTP_ERROR.match(message.text)
        allowed = (failure[1] or failure[2] if failure else message.text) in self._allowed
        if message.type in ("error", "warning") and not allowed:
            self._errors.append(f"{message.text} ({message.location['url']})")

    def leave(self):
        """Blank the page for its next user, and return what went wrong in it."""
        self.page.goto("about:blank")
        self.page.mouse.move(0, 0)
        for event, listener in self._listeners:
            self.page.remove_listener(event, listener)
        self._listeners.clear()
        return self._errors

    def visit(self, path):
        self.page.goto(self.url + path)
        expect(self.main.get_by_role("heading", level=1)).to_be_visible()
        return self

    def go(self, path):
        """Like `visit`, but through the history, which saves loading the page again."""
        script = "url => { history.pushState(null, '', url); dispatchEvent(new PopStateEvent('popstate')) }"
        self.page.evaluate(script, self.url + path)
        expect(self.main.get_by_role("heading", level=1)).to_be_visible()
        return self

    def wait_until_loaded(self):
        """Wait until all that the page asks for is drawn. Some cards show no skeleton while they load."""
        script = f"""async () => {{
            {_IMPORT}
            const {{ isLoading }} = await load("core/resources.js");
            if (isLoading()) return false;
            await new Promise(requestAnimationFrame); // Drawing the last reply may ask for more.
            return !isLoading();
        }}"""
        eventually(lambda: self.page.evaluate(script))
        expect(self.page.locator(".skeleton")).to_have_count(0)

    def buttons(self):
        """The names of the loaded page's buttons."""
        self.wait_until_loaded()
        names = self.main.locator(".button").evaluate_all("all => all.map(e => e.ariaLabel ?? e.textContent)")
        return set(names)

    def record_requests(self):
        """A list that grows by the URL of each request from now on."""
        urls = []
        self._listen("request", lambda request: urls.append(request.url))
        return urls

    def expect_at(self, path):
        expect(self.page).to_have_url(self.url + path)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def rows(self, title):
        return self.card(title).locator("tbody tr, .rows > li")

    def tile(self, label):
        return self.page.locator(".tile", has=self.page.get_by_text(label, exact=True)).locator("strong")

    def control(self, name, within=None):
        """The button or link with this name, in the open dialog or else anywhere."""
        scope = within or self.page.locator("dialog[open], #app:not(:has(dialog[open]))")
        button, link = (scope.get_by_role(role, name=name, exact=True) for role in ("button", "link"))
        return button.or_(link)

    def click(self, name, within=None):
        self.control(name, within).click()

    def confirm(self, name):
        """Press a dialog's button, and wait for the dialog to have done its work."""
        self.click(name, self.dialog)
        expect(self.dialog).to_have_count(0)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, values):
        for label, value in values.items():
            self.field(label).fill(str(value))

    def sign_in(self, key):
        self.fill({"API key": key})
        self.click("Sign in")

    def copy(self, button):
        self.click(button)
        expect(self.control("Copied")).to_be_attached()
        return self.page.evaluate("navigator.clipboard.readText()")

    def call(self, module, function, *arguments):
        """Call a function of one of the dashboard's modules."""
        script = f"""async ([module, name, values]) => {{
            {_IMPORT}
            return (await load(module))[name](...values);
        }}"""
        return self.page.evaluate(script, [module, function, arguments])
