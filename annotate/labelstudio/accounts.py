"""Accounts for annotators, made through the invitation form: those made through the API cannot log in."""

import re
from hashlib import blake2b

from mieds.annotate.labelstudio.client import Client
from mieds.core.errors import MiedsError

DOMAIN = "mieds.local"


def email_of(name: str) -> str:
    """The address to log in with. Label Studio wants one, in ASCII, but never sends mail to it."""
    name = name.casefold()
    if re.fullmatch(r"[\w+-]+(\.[\w+-]+)*(@[a-z\d-]+(\.[a-z\d-]+)+)?", name, re.ASCII):
        return name if "@" in name else f"{name}@{DOMAIN}"
    return f"u{blake2b(name.encode(), digest_size=3).hexdigest()}@{DOMAIN}"


def sign_up(client: Client, email: str, password: str) -> None:
    import httpx

    invitation = client.request("GET", "invite")["token"]
    address = f"{client.url}/user/signup/?token={invitation}"
    try:
        with httpx.Client(trust_env=False, timeout=client.timeout) as browser:
            browser.get(address)
            form = {
                "csrfmiddlewaretoken": browser.cookies.get("csrftoken"),
                "email": email,
                "password": password,
            }
            accepted = browser.post(address, data=form).is_redirect
    except httpx.HTTPError:
        accepted = False
    if not accepted:
        raise MiedsError(f"{client.url}: could not make an account for {email}. Try again, or another name.")
