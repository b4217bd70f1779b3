import base64
import os
import re
import shutil
import ssl

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from ridgeflow.server.app import create_app

# In order of preference: the headless shell starts no browser UI for each profile.
BROWSER_NAMES = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
TIMEOUT_MILLISECONDS = 60_000
EXPECTED_CONSOLE_ERRORS = re.compile("status of 4|status of 503|net::ERR_")


class ExaminerBrowser:
    """One person's browser profile. Script errors, policy violations and external requests are added to `errors`."""

    def __init__(self, browser, address, errors):
        self.context = browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
        self.address, self.errors = address, errors
        self.context.set_default_timeout(TIMEOUT_MILLISECONDS)
        self.open_tab()

    def open_tab(self):
        self.page = page = self.context.new_page()
        page.on("pageerror", self.errors.append)
        page.on("console", self._check_console_message)
        page.on("request", lambda r: r.url.startswith((self.address, "blob:", "data:")) or self.errors.append(r.url))

    def _check_console_message(self, message):
        if message.type == "error" and not EXPECTED_CONSOLE_ERRORS.search(message.text):
            self.errors.append(message.text)

    def open_route(self, route):
        self.page.goto(f"{self.address}/#/{route}")

    def sign_in(self, token):
        self.page.get_by_label("Token").fill(token)
        self.click("Sign in")
        expect(self.get_button("Sign out")).to_be_visible()

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).last

    def click(self, *names):
        for name in names:
            self.get_button(name).click()

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def fill_field(self, label, text):
        self.page.get_by_label(label, exact=True).last.fill(text)

    def follow_link(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def expect_text(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def expect_no_text(self, text):
        expect(self.page.get_by_text(text).locator("visible=true")).to_have_count(0)

    def drop_files(self, *files):
        self.expect_text(re.compile("Drop .* here"))
        script = """files => {
            const dataTransfer = new DataTransfer();
            for (const [name, data] of files)
                dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
            document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }"""
        self.page.evaluate(script, [(name, base64.b64encode(data).decode()) for name, data in files])

    def drop_directory(self, path):
        session = self.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for event_type in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": event_type, "x": 600, "y": 200, "data": data})

    def drag(self, *points, canvas_index=0, release=True):
        """`points` are screen pixels from the centre of a canvas. One point is a click."""
        box = self.page.locator("canvas").nth(canvas_index).bounding_box()
        for index, (x, y) in enumerate(points):
            self.page.mouse.move(box["x"] + box["width"] / 2 + x, box["y"] + box["height"] / 2 + y)
            if not index:
                self.page.mouse.down()
        if release:
            self.page.mouse.up()

    def capture_canvases(self):
        return self.page.evaluate("""async () => {
            for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
            return [...document.querySelectorAll("canvas")].map((canvas) => canvas.toDataURL());
        }""")

    def record_decision(self, conclusion, notes=""):
        self.click(conclusion)
        self.fill_field("Notes", notes)
        self.page.get_by_role("button", name=re.compile("(Record|Revise) decision")).click()
        expect(self.get_button(conclusion)).to_have_attribute("aria-pressed", "false")

    def download_file(self, button_name):
        with self.page.expect_download() as download:
            self.click(button_name)
        return download.value

    def hold_requests(self, method, url_pattern):
        """Intercept matching requests. Return a function that waits for `count` of them, and returns their routes."""
        routes = []
        self.page.route(
            url_pattern, lambda route: routes.append(route) if route.request.method == method else route.fallback()
        )

        def wait_for_routes(count=1):
            for _ in range(TIMEOUT_MILLISECONDS // 20):
                if len(routes) >= count:
                    return routes
                self.page.wait_for_timeout(20)
            pytest.fail(f"expected {count} requests for {url_pattern}, got {len(routes)}")

        return wait_for_routes

    @property
    def report(self):
        return self.page.frame_locator("iframe").locator("body")


class ReplaceableApp:
    """Forwards HTTP requests to `app`, so that one server can serve each test's own gallery."""

    app = None

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            await self.app(scope, receive, send)


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the browser tests need chromium on the PATH")
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    options = {"executable_path": path, "args": ["--disable-gpu"]}  # an emulated GPU is slower than none
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as launched:
        yield launched


@pytest.fixture(scope="package")
def server(serve_app):
    replaceable = ReplaceableApp()
    with serve_app(replaceable) as replaceable.address:
        yield replaceable


@pytest.fixture
def api(server, make_app, templates):
    """A client with the service's own token, which is Ann's, on a gallery of s0, s1 and s2."""
    server.app = make_app()
    server.app.state.casework.gallery.search(templates[0][1])  # compiles the kernels outside the browser's timeouts
    headers, context = (
        {"Authorization": f"Bearer {server.app.state.settings.token}"},
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    with httpx.Client(
        base_url=f"{server.address}/api", headers=headers, verify=context, timeout=120, trust_env=False
    ) as client:
        yield client


@pytest.fixture
def gallery(server, api):
    return server.app.state.casework.gallery


@pytest.fixture
def restart_service(server, api):
    """Replaces the application, which ends all sessions, and returns the service's token."""

    def replace_app():
        server.app = create_app(server.app.state.casework, server.app.state.settings)
        return server.app.state.settings.token

    return replace_app


@pytest.fixture
def issue_token(api):
    return lambda name, scope="search": api.post("tokens", json={"name": name, "scopes": [scope]}).json()["secret"]


@pytest.fixture
def open_browser(browser, server, api):
    """Opens a route in a new profile, signed in with a token; by default as Ann, with a sign-in link."""
    profiles, errors = [], []

    def create_profile(route="casework", token=None):
        profiles.append(profile := ExaminerBrowser(browser, server.address, errors))
        if token:
            profile.open_route(route)
            profile.sign_in(token)
        else:
            profile.page.goto(f"{server.address}/#token={server.app.state.authenticator.create_link_secret()}")
            profile.expect_text("Import a mark")
            profile.open_route(route)
        return profile

    yield create_profile
    for profile in profiles:
        profile.context.close()
    assert errors == []


@pytest.fixture
def import_latent(api, make_upload, templates):
    """Imports an impression of a finger over HTTP, and returns the latent's id.

    Extracting a latent is the slowest step of a test, so it is a template or, with `as_image`, is read as a scan.
    """

    def post_latent(finger=0, case="2027/14", name="latent", search=False, impression=1, as_image=False):
        data = make_upload(finger, impression)["file"][1] if as_image else templates[finger][impression].to_bytes()
        latent_id = api.post("marks", files={"file": (name, data)}, data={"case": case}).json()["marks"][0]["id"]
        if as_image:
            revision = api.get(f"marks/{latent_id}/markup").json()
            revision["markup"]["latent"] = False
            api.put(f"marks/{latent_id}/markup", json=revision).raise_for_status()
        if search:
            api.post(f"marks/{latent_id}/searches").raise_for_status()
        return latent_id

    return post_latent


@pytest.fixture
def get_saved_markup(api):
    """Waits until a browser shows that the markup is saved, and returns the service's."""

    def get_markup(examiner, latent_id=1):
        examiner.expect_text("Markup saved")
        return api.get(f"marks/{latent_id}/markup").json()["markup"]

    return get_markup


@pytest.fixture
def change_markup(api):
    """Changes the markup of latent 1 from outside the browser."""

    def put_markup(**changes):
        current = api.get("marks/1/markup").json()
        api.put("marks/1/markup", json=current | {"markup": current["markup"] | changes}).raise_for_status()

    return put_markup
