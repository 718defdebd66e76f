"""Both back ends serve the console's files. The console itself is tested in console/e2e."""

import gzip
import re
from pathlib import Path

from harness.deployment import Deployment

BUILT = Path(__file__).parents[2] / "console" / "dist"


def test_the_page_needs_no_token_and_has_a_strict_policy(deployment: Deployment) -> None:
    page = deployment.fetch("GET", "/")

    assert (page.status, page.body) == (200, (BUILT / "index.html").read_bytes())
    assert page.headers["content-type"].startswith("text/html")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_the_page_names_only_relative_files(deployment: Deployment) -> None:
    links = re.findall(r'(?:src|href)="([^"]+)"', deployment.fetch("GET", "/").body.decode())

    assert links
    assert all(link.startswith("./assets/") for link in links)


def test_every_asset_arrives_whole_and_compressed(deployment: Deployment) -> None:
    types = {".js": "javascript", ".css": "text/css", ".svg": "image/svg", ".woff2": "font"}
    assets = sorted((BUILT / "assets").iterdir())
    assert {asset.suffix for asset in assets} == set(types)

    for asset in assets:
        reply = deployment.fetch("GET", f"/assets/{asset.name}", None, {"Accept-Encoding": "gzip"})

        assert reply.status == 200, asset.name
        assert types[asset.suffix] in reply.headers["content-type"], asset.name
        assert gzip.decompress(reply.body) == asset.read_bytes(), asset.name


def test_an_unknown_asset_is_not_found(deployment: Deployment) -> None:
    assert deployment.fetch("GET", "/assets/nothing.js").status == 404
