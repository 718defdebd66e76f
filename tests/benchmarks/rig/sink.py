"""A destination that costs little: nginx, which counts what it is sent."""

import sys
import time

from .process import Scratch, free_port, until
from .server import fetch

SLOW_SECONDS = 0.2
CONFIG = """
load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off; master_process off; pid nginx-{port}.pid; error_log stderr error;
events {{ worker_connections 8192; }}
http {{
  access_log off; keepalive_requests 100000000; client_max_body_size 0;
  server {{
    listen 127.0.0.1:{port} backlog=4096;
    location / {{ return 200; }}
    location = /fail {{ return 400; }}
    location = /slow {{ content_by_lua_block {{
      ngx.sleep({slow}); ngx.header.content_length = 0; ngx.exit(200)
    }} }}
    location = /status {{ stub_status; }}
  }}
}}"""


class Sink:
    """Answers 200 at once, but late under `/slow`, and 400 under `/fail`."""

    def __init__(self, scratch: Scratch, port: int | None = None) -> None:
        self.port, self.polls = port or free_port(), 0
        self.url = f"http://127.0.0.1:{self.port}"
        text = CONFIG.format(port=self.port, slow=SLOW_SECONDS)
        config = scratch.write(f"nginx-{self.port}.conf", text)
        scratch.spawn("nginx", "-p", scratch.folder, "-e", "stderr", "-c", config)
        until(lambda: self.count() == 0, patience=10)

    def count(self) -> int:
        status = fetch(self.port, "GET", "/status")[1]
        self.polls += 1
        return int(status.splitlines()[2].split()[2]) - self.polls

    def wait_for(self, wanted: int) -> int:
        """Returns the count, which may be higher. Gives up once it has stood still for long."""
        count, moved = self.count(), time.monotonic()
        while count < wanted:
            time.sleep(0.003)
            if (now := self.count()) > count:
                count, moved = now, time.monotonic()
            elif time.monotonic() - moved > 30:
                sys.exit(f"{wanted - count} deliveries never came")
        return count
