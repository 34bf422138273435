"""NASA's granules, found and logged in for by earthaccess."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from geomir import web
from geomir.bags import Tally
from geomir.catalog.remotes import Earthdata
from geomir.catalog.transfers import Download, Order
from geomir.catalog.wanted import Box, Wanted
from geomir.errors import ServiceError, needing
from geomir.lookahead import ahead
from geomir.progress import track

with needing("download", "Fetching from NASA"):
    import earthaccess
    from earthaccess.exceptions import LoginAttemptFailure, LoginStrategyUnavailable

KEY_REMEDY = (
    "Set EARTHDATA_TOKEN, or EARTHDATA_USERNAME and EARTHDATA_PASSWORD, to those of an account at "
    "urs.earthdata.nasa.gov that has accepted the archive's terms."
)

_BYTES = {"KB": 2**10, "MB": 2**20, "GB": 2**30}
_SEARCHES_AT_ONCE = 4

# earthaccess 0.17 warns about a call of its own, for every granule.
warnings.filterwarnings("ignore", "As of version 1.0, `DataGranule.size`", FutureWarning)


def log_in() -> str:
    """Give a token from the environment or ``.netrc``. earthaccess's own default would prompt."""
    address = web.setting("GEOMIR_EARTHDATA_LOGIN_URL", "https://urs.earthdata.nasa.gov")
    auth = earthaccess.Auth()
    host: Any = urlsplit(address).hostname
    auth.system = replace(auth.system, edl_hostname=host)
    auth.EDL_FIND_OR_CREATE_TOKEN_URL = f"{address}/api/users/find_or_create_token"
    for strategy in ("environment", "netrc"):
        try:
            with suppress(LoginStrategyUnavailable), web.asking(address):
                if token := (auth.login(strategy).token or {}).get("access_token"):
                    return str(token).strip()
        except LoginAttemptFailure:
            raise ServiceError(f"{address} refuses the password. {KEY_REMEDY}", 401) from None
    raise ServiceError(f"NASA's files take an account. {KEY_REMEDY}", 401)


def order(remote: Earthdata, wanted: Wanted, left_out: Tally, token: str = "") -> Order:
    searches = list(product(wanted.areas(), remote.products))
    chosen: dict[str, Download] = {}
    seen: set[str] = set()
    unnamed: set[str] = set()
    present: set[str] = set()
    found = ahead(
        lambda own: _search(remote, own[1], own[0][1], wanted),
        searches,
        threads=_SEARCHES_AT_ONCE,
        depth=4 * _SEARCHES_AT_ONCE,
    )
    each = track(zip(searches, found, strict=True), "Searching", len(searches))
    for ((site, _), short_name), granules in each:
        for granule in granules:
            every = list(_files(granule))
            files = {own.name: own for own in every if remote.wants(own.name)}
            unnamed |= {own.name for own in every} - set(files)
            present |= {short_name} if files else set()
            seen |= set(files)
            chosen |= files if wanted.has_label(site, *_span(granule)) else {}
    left_out.add("file", "with no label at its time", len(seen) - len(chosen))
    left_out.add("file", "not among the catalog's names", len(unnamed))
    absent = (
        f"{name} {version}" for name, version in remote.products.items() if name not in present
    )
    left_out.add_named("product", "with no file there and then", absent)
    headers = {"Authorization": f"Bearer {token}"}
    return Order([chosen[name] for name in sorted(chosen)], {}, headers, KEY_REMEDY)


def _search(
    remote: Earthdata, short_name: str, box: Box, wanted: Wanted
) -> list[Mapping[str, Any]]:
    address = web.setting("GEOMIR_EARTHDATA_SEARCH_URL", "https://cmr.earthdata.nasa.gov/search")
    query: Any = earthaccess.granule_query()
    query.short_name(short_name).version(remote.products[short_name])
    start, end = wanted.period
    query.temporal(f"{start}Z", f"{end}Z").bounding_box(*box).mode(f"{address}/")
    with web.asking(address), web.Session() as query.session:
        granules = [own["umm"] for own in query.get_all()]
    # A granule that runs from day into night is flagged as both, and is wanted.
    flags = (own.get("DataGranule", {}).get("DayNightFlag", "").lower() for own in granules)
    pairs = zip(granules, flags, strict=True)
    return [own for own, flag in pairs if not (remote.daytime and flag == "night")]


def _span(granule: Mapping[str, Any]) -> tuple[np.datetime64, np.datetime64]:
    extent = granule["TemporalExtent"]
    stated = extent.get("RangeDateTime") or {"BeginningDateTime": extent["SingleDateTime"]}
    ends = stated["BeginningDateTime"], stated.get("EndingDateTime", stated["BeginningDateTime"])
    first, last = (pd.Timestamp(own).tz_localize(None).to_datetime64() for own in ends)
    return first, last


def _files(granule: Mapping[str, Any]) -> Iterator[Download]:
    listed = granule.get("DataGranule", {}).get("ArchiveAndDistributionInformation", [])
    links = [own["URL"] for own in granule.get("RelatedUrls", ()) if own["Type"] == "GET DATA"]
    urls = [web.Url(own) for own in links if own.startswith("http")]
    urls = [own for own in urls if own.suffix.lower() not in ("", ".xml", ".met", ".jpg", ".html")]
    for url in urls:
        # Older records list their one file as "Not provided".
        named = [
            own for own in listed if own.get("Name") == url.name or len(listed) == len(urls) == 1
        ]
        about = named[0] if named else {}
        rough = about.get("Size", 0) * _BYTES.get(about.get("SizeUnit", "MB"), 0)
        checksum = about.get("Checksum", {})
        algorithm = checksum.get("Algorithm", "").lower().replace("-", "")
        known = algorithm in hashlib.algorithms_guaranteed
        digest = (algorithm, checksum["Value"].lower()) if known else None
        size = about.get("SizeInBytes") or round(rough) or None
        yield Download(url.name, url, size, bool(about.get("SizeInBytes")), digest, lasting=True)
