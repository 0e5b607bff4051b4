"""From a person's name in a campaign to their account."""

import re
from hashlib import blake2b

DOMAIN = "mieds.local"
ACCOUNTS_PATH = "/mieds/accounts"


def email_of(name: str) -> str:
    """The address to log in with. Label Studio wants one, in ASCII, but never sends mail to it."""
    name = name.casefold()
    if re.fullmatch(r"[\w+-]+(\.[\w+-]+)*(@[a-z\d-]+(\.[a-z\d-]+)+)?", name, re.ASCII):
        return name if "@" in name else f"{name}@{DOMAIN}"
    return f"u{blake2b(name.encode(), digest_size=3).hexdigest()}@{DOMAIN}"
