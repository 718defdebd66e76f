"""Every operation of the admin API."""

from rig import job

from .deployment import Deployment, config_of

QUERIES: list[dict[str, str]] = [
    {},
    {"limit": "1000"},
    {"limit": "1000", "bodies": "true"},
    {"route": "r0", "order": "oldest"},
    {"status": "failed"},
    {"status": "held"},
    {"destination": "failing"},
    {"type": "absent"},
    {"q": "usd"},
]
SEARCHES = ["user7@example.com", "absent", "id=evt_7"]


def events(bench: Deployment) -> None:
    api = bench.api
    for query in QUERIES:
        api("GET /events", query=query)
    for text in SEARCHES:
        api("GET /events", query={"q": text}, grows=True)
    event, *others = bench.events("route=r0&status=delivered&limit=11")
    api("GET /events/{id}", event)
    api("GET /events/{id}/body", event)
    api("POST /events/{id}/replay", event, {}, then=bench.deliveries(1))
    failed = bench.events("route=failing&status=failed&limit=1")[0]
    api("POST /events/{id}/retry", failed, {}, then=bench.deliveries(1))
    api("POST /erasures", body={"ids": others}, note="ten")
    retry = {"kind": "retry", "filter": {"route": "failing", "status": "failed"}}
    api("POST /jobs", body={**retry, "dry_run": True}, grows=True, note="count")
    done = api("POST /jobs", body=retry, grows=True, note="to its end", then=bench.finish_jobs)
    api("GET /jobs/{id}", done["id"])
    api("GET /jobs")
    api("POST /jobs/{id}/cancel", bench.server.api("/jobs", "POST", retry)["id"], grows=True)
    bench.settle(0.15)
    api("GET /stats", grows=True)


def config(bench: Deployment, mark: str) -> None:
    api, draft = bench.api, {"config": config_of(bench.sink, bench.size, mark)}
    first = api("GET /config", grows=True)
    api("GET /config", grows=True, query={"version": "1"})
    api("GET /config/versions", grows=True)
    api("PUT /config", body=bench.edit(mark), note="one route")
    text = {"yaml": first["yaml"], "options": {"force": True}}
    api("PUT /config", body=text, grows=True, note="its own export")
    trial = {"route": "r0", "body": job.PAYLOAD.decode()}
    api("POST /preview", body={"options": trial}, note="as deployed")
    api("POST /preview", body={**draft, "options": trial}, grows=True, note="a draft")
    api("POST /backtest", body={**draft, "options": {}}, grows=True, note="a page")
    api("PUT /config", body={**draft, "options": {"force": True}}, grows=True, note="every route")
    api("POST /config/rollback", body={"version": first["version"]}, grows=True)
    api("GET /providers")


def routes(bench: Deployment) -> None:
    api = bench.api
    api("GET /routes", grows=True)
    api("GET /routes/{name}", "r0")
    api("GET /routes/{name}/samples", "r0")
    api("POST /routes/{name}/pause", "r0")
    api("POST /routes/{name}/resume", "r0", {})
    api("POST /routes/{name}/recover", "signed", {}, grows=True)
    api("DELETE /routes/{name}", "r1")
    api("POST /routes/{name}/restore", "r1")
    api("POST /routes/{name}/run", "r0", {"body": job.PAYLOAD.decode()}, then=bench.deliveries(1))
    api("GET /connections", grows=True)
    for action in ("pause", "resume", "test"):
        api(f"POST /connections/{{name}}/{action}", "c0")


def administration(bench: Deployment, mark: str) -> None:
    api = bench.api
    api("PUT /plans/{id}", mark, {"monthly_quota": 10})
    api("DELETE /plans/{id}", mark)
    api("POST /accounts", body={"id": mark})
    api("GET /accounts/{id}", mark)
    api("PATCH /accounts/{id}", mark, {"plan": "plan-0"})
    api("POST /accounts/{id}/reset-urls", "default", grows=True)
    api("DELETE /tokens/{id}", api("POST /tokens", body={"name": mark})["id"])
    for path in ("accounts", "plans", "tokens", "status"):
        api(f"GET /{path}", grows=True)
    for path in ("me", "usage", "dead-letters"):
        api(f"GET /{path}")
    api("POST /dead-letters/redrive")
    api("POST /resurrect", body={}, grows=True)
    if "GET /metrics" in bench.offered:
        with bench.timing("GET /metrics", grows=True):
            bench.server.request("GET", "/metrics")


def sweep(bench: Deployment, mark: str) -> None:
    events(bench)
    config(bench, mark)
    routes(bench)
    administration(bench, mark)
