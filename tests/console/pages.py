"""What a person does on a page."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def enter(page, site, place="", token=None):
    page.goto(f"{site.url}/#token={token or site.operator}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    page.evaluate("place => location.assign('#/' + place)", place)


def card(page, title):
    return page.get_by_role("region", name=title)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def agree(within, name):
    press(within, name)
    press(within.get_by_role("dialog"), name)


def expect_row(within, *cells):
    expect(within.get_by_role("row", name=" ".join(map(str, cells)), exact=True)).to_be_visible()
