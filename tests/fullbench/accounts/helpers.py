"""Signing up and signing in, as a browser does."""

PASSWORD = "a long enough password"


def sign_up(client, email, password=PASSWORD):
    return client.post("/accounts/signup/", {"email": email, "password1": password})


def can_sign_in(client, email, password=PASSWORD):
    """Tries to sign in, and returns whether the client can then see a signed-in page."""
    client.post("/accounts/login/", {"login": email, "password": password})
    return client.get("/benchmarks").status_code == 200


def reauthenticate(client):
    """Gives the password again, as the pages that change an account demand."""
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
