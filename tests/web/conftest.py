"""A real server on a free loopback port, and clients for it."""

import os
import shutil
from contextlib import ExitStack

import pytest

from tests.web.served import Served

# These replace Playwright's own list. Browser furniture and a new frame for each page cost half the time.
UNUSED_FEATURES = (
    *("InitialWebUI", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "RenderDocument", "BackForwardCache"),
    *("AimEnabled", "LensOverlay", "MediaRouter", "OptimizationHints", "Translate", "PreconnectToSearch"),
    *("NetworkTimeServiceQuerying", "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding"),
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose"),
)
FLAGS = [
    "--disable-quic",
    "--disable-gpu",
    f"--disable-features={','.join(UNUSED_FEATURES)}",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def serve(store, clock):
    """Starts servers on `store`, with the fake embedder, that are stopped after the test."""
    with ExitStack() as stack:
        yield lambda **options: Served(stack, store, clock, **options)


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def person(site):
    """Signed in as the owner."""
    return site.person()


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        absent = "There is no chromium on PATH, so the pages were not tried in a browser."
        (pytest.fail if os.environ.get("TEST_BROWSER_REQUIRED") else pytest.skip)(absent)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield launched
        launched.close()
