"""Reading from the network, with retries."""

import http.client
import tarfile
import time
import urllib.request
import zlib
from collections.abc import Callable

from undistracted.console import say
from undistracted.schema import UserError

PAUSES = (1, 4, 15)  # seconds before each retry
FAULTS = (OSError, EOFError, http.client.HTTPException, tarfile.TarError, zlib.error)


def open_url(url: str) -> http.client.HTTPResponse:
    return urllib.request.urlopen(url, timeout=60)


def read(url: str) -> bytes:
    with open_url(url) as response:
        return response.read()


def retried[T](fetch: Callable[[str], T], url: str) -> T:
    for pause in PAUSES:
        try:
            return fetch(url)
        except FAULTS as error:
            say(f"{url}: {error}; trying again in {pause} s")
            time.sleep(pause)
    try:
        return fetch(url)
    except FAULTS as error:
        raise UserError(f"could not read {url}: {error}. The same command continues from here.") from None
