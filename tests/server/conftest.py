import ssl
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest

import ridgeflow as rf
from ridgeflow.casework import Casework, Desk, tokens
from ridgeflow.formats.images import encode_image
from ridgeflow.server import runner
from ridgeflow.server.app import create_app
from ridgeflow.server.settings import ServerSettings

TOKEN = "the-services-own-token"
SHUTDOWN_TIMEOUT_SECONDS = 60


def create_client(address, token=TOKEN):
    """The SSL context has no certificates: they are slow to load, and plain HTTP does not use them."""
    headers, context = {"Authorization": f"Bearer {token}"}, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.Client(base_url=address, headers=headers, verify=context, timeout=120, trust_env=False)


@pytest.fixture
def make_app(tmp_path, templates):
    """Creates the application, with any settings, on a gallery of the templates of s0, s1 and s2."""
    with ExitStack() as stack:

        def create(**settings):
            gallery = stack.enter_context(rf.Gallery(tmp_path / "people"))
            if not len(gallery):
                gallery.add_many((f"s{n}", templates[n][0], n + 1) for n in range(3))
            return create_app(stack.enter_context(Casework(gallery)), ServerSettings(TOKEN, "Ann", **settings))

        yield create


@pytest.fixture
def connect(make_app, serve_app):
    """A client of an application, which is served from then until just before `make_app` closes its gallery."""
    addresses = {}
    with ExitStack() as servers, ExitStack() as clients:

        def open_client(app, token=TOKEN):
            if app not in addresses:
                addresses[app] = servers.enter_context(serve_app(app))
            client = clients.enter_context(create_client(addresses[app], token))
            client.app = app
            return client

        yield open_client


@pytest.fixture
def client(make_app, connect):
    return connect(make_app())


@pytest.fixture
def connect_colleague(client, connect):
    """A client with a new token of this name and these scopes."""

    def create_colleague(name, *scopes):
        return connect(client.app, tokens.issue_token(Desk(client.app.state.casework, "Ann"), name, scopes).secret)

    return create_colleague


@pytest.fixture(scope="session")
def make_upload(scans):
    """An upload of one impression of one finger."""
    return lambda finger, impression=1, name="a.png": {"file": (name, encode_image(scans[finger][impression], "png"))}


@pytest.fixture(scope="session")
def serve_app():
    """Runs an application on a free port of loopback, and gives its address."""

    @contextmanager
    def serve(app):
        server = runner.create_server(app)
        with runner.create_listener("127.0.0.1", 0) as listener:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            try:
                while thread.is_alive() and not server.started:
                    time.sleep(0.01)
                yield address
            finally:
                server.should_exit = True
                thread.join(SHUTDOWN_TIMEOUT_SECONDS)
                assert not thread.is_alive(), f"the server did not stop within {SHUTDOWN_TIMEOUT_SECONDS} seconds"

    return serve
