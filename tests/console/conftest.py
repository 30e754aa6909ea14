import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.console.site import TABLE, Site
from tests.jobs.job import Job


@pytest.fixture
def site(pipeline):
    return Site(pipeline("trigger", *TABLE))


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """It fails the test if a script fails, or if anything is asked of another machine."""
    context, faults = (
        browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce"),
        [],
    )
    context.set_default_timeout(60_000)
    made = context.new_page()
    for event in ("pageerror", "dialog"):
        made.on(event, lambda fault: faults.append(fault))
    made.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    yield made
    context.close()
    assert faults == []
