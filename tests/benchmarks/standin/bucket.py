"""The calls to S3 that the functions make."""

import hashlib
import re
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from .web import Reply, Request


def refusal(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


def tag(body: bytes) -> str:
    return f'"{hashlib.md5(body).hexdigest()}"'


class Bucket(dict[str, bytes]):
    def answer(self, request: Request) -> Reply:
        url = urlsplit(request.target)
        key, query = unquote(url.path[1:].partition("/")[2]), dict(parse_qsl(url.query))
        found, wanted_tag = self.get(key), request.headers.get("if-match")
        match request.method:
            case "GET" if not key:
                return self.listing(query)
            case "GET" if found is not None:
                return Reply(200, found, {"etag": tag(found)})
            case "PUT" if found is not None and (
                "if-none-match" in request.headers or wanted_tag not in (None, tag(found))
            ):
                return refusal(412, "PreconditionFailed")
            case "PUT" if found is not None or not wanted_tag:
                self[key] = request.body
                return Reply(headers={"etag": tag(request.body)})
            case "POST":
                for doomed in re.findall(r"<Key>(.*?)</Key>", request.body.decode()):
                    self.pop(doomed, None)
                return Reply(200, b"<DeleteResult/>")
        return refusal(404, "NoSuchKey")

    def listing(self, query: dict[str, str]) -> Reply:
        prefix, after, most = query["prefix"], query.get("start-after", ""), int(query["max-keys"])
        keys = sorted(key for key in self if key.startswith(prefix) and key > after)
        page = "".join(f"<Contents><Key>{escape(key)}</Key></Contents>" for key in keys[:most])
        more = f"<IsTruncated>{str(len(keys) > most).lower()}</IsTruncated>"
        return Reply(200, f"<ListBucketResult>{more}{page}</ListBucketResult>".encode())
