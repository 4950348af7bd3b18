"""Signs a browser in as the primary owner."""

EMAIL = "primary_owner@example.org"
PASSWORD = "a long enough password"


def sign_in(page, site):
    page.goto(f"{site}/accounts/login/")
    page.get_by_label("Email").fill(EMAIL)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("**/benchmarks")
