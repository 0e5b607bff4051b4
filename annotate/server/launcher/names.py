"""The names that mieds and the server's launcher, which run in different environments, must agree on."""

import re
from hashlib import blake2b

DOMAIN = "mieds.local"
ACCOUNTS_PATH = "/mieds/accounts"
# The ML backend's title. Its description is the model version of the stored pre-labels that it displaced.
ASSIST = "mieds assist"
OWNER = "仅供 {} 使用"  # opens a project's description


def email_of(name: str) -> str:
    """The address to log in with. Label Studio wants one, in ASCII, but never sends mail to it."""
    name = name.casefold()
    if re.fullmatch(r"[\w+-]+(\.[\w+-]+)*(@[a-z\d-]+(\.[a-z\d-]+)+)?", name, re.ASCII):
        return name if "@" in name else f"{name}@{DOMAIN}"
    return f"u{blake2b(name.encode(), digest_size=3).hexdigest()}@{DOMAIN}"
