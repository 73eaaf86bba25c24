"""The API under load: one worker on one core, and wrk on another."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import faiss
import httpx
import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy.sparse import save_npz

from benchmarks import peers
from benchmarks.data import interactions_of, print_row
from benchmarks.processes import FAIRTAIL, Load, load, run, scratch_home, serving, trained_home
from fairtail.data.interactions import Interactions

SERVE = [*FAIRTAIL, "serve"]
SETS = "ml-1m", "gowalla", "tafeng", "1m-items"
OPTIONS = "k=20&alpha=0.25"
_REQUESTS = 20_000


def against_the_peer() -> None:
    """Requests a second, and ours as a multiple of each peer's. The mean of eight turns each."""
    print_row("Data", "Requests", "Ours", "p99, ms", "Peers")
    for name in SETS:
        data = interactions_of(name)
        alphas = np.random.default_rng(0).uniform(0, 0.5, _REQUESTS)
        plain = _gets(f"/recommend/{{}}?{OPTIONS}", data.user_ids)
        kinds = {
            "One alpha": plain,
            "Any alpha": [
                (path.replace("alpha=0.25", f"alpha={alpha:.6f}"), None)
                for (path, _), alpha in zip(plain, alphas, strict=True)
            ],
            "In an experiment": _gets("/recommend/{}?placement=home", data.user_ids),
        }
        with _ours(name) as url, _client(url) as client, _peers(name, data) as peer_urls:
            client.put("/placements/home", json={"k": 20, "alpha": 0.25}).raise_for_status()
            test = {"placement": "home", "arms": {"control": {}, "tail": {"alpha": 0.35}}}
            client.put("/experiments/tail", json=test).raise_for_status()
            jobs = [(url, requests) for requests in kinds.values()]
            jobs += [(peer_url, plain) for peer_url in peer_urls.values()]
            turns = [[load(*job, seconds=2) for job in jobs] for _ in range(8)]
        means = (Load(*side) for side in np.mean(turns, axis=0))
        loads = dict(zip([*kinds, *peer_urls], means, strict=True))
        for kind in kinds:
            ours, p99_ms = loads[kind]
            rates = {peer: loads[peer].per_second for peer in peer_urls}
            cells = (f"{peer} {rate:,.0f} ({ours / rate:.1f}×)" for peer, rate in rates.items())
            print_row(name, kind, f"{ours:,.0f}", f"{p99_ms:.1f}", *cells)


def other_routes() -> None:
    """Requests a second."""
    by_set = [_other_routes(name) for name in SETS]
    print_row("Request", *SETS)
    for kind in by_set[0]:
        print_row(kind, *(f"{rates[kind]:,.0f}" for rates in by_set))


def _other_routes(name: str) -> dict[str, float]:
    data, rng = interactions_of(name), np.random.default_rng(0)
    users, items = data.user_ids, np.array(data.item_ids)

    def some(count: int) -> list[str]:
        return items[rng.integers(len(items), size=count)].tolist()

    def posts(field: str, count: int) -> list[tuple[str, object]]:
        asked = {"k": 20, "alpha": 0.25}
        return [("/recommend", asked | {"user_id": u, field: some(count)}) for u in users[:2000]]

    personal = f"/recommend/{{}}?{OPTIONS}"
    kinds = {
        "A user and a basket of 5": posts("history", 5),
        "A user and 100 candidates": posts("candidates", 100),
        "`/similar`": _gets(f"/similar/{{}}?{OPTIONS}", data.item_ids),
        "A category of 200 items": _gets(personal + "&category=narrow", users),
        "A price range": _gets(personal + "&min_value=10", users),
        "A brand": _gets(personal + "&where=brand:b1", users),
        "A cap for each brand": _gets(personal + "&max_per=brand:2", users),
        "A pin": _gets(personal + f"&pin={items[0]}", users),
        "Buy it again": _gets(personal + "&only_liked=true", users),
        "A mix of weights": _gets(personal + "&weights=value:2,popularity:1", users),
        "A tail target": _gets("/recommend/{}?placement=tail", users),
        "`explain`": _gets(personal + "&explain=true", users),
        "An unknown user": _gets(personal, ["nobody"]),
        "A user with fresh events": _gets(personal, users[:2000]),
        "A search of the items": _gets("/items?q={}", data.item_ids),
        "An item's report": _gets("/items/{}", data.item_ids),
        "`/metrics/bias`": _gets("/metrics/bias{}", [""]),
    }
    with _ours(name) as url, _client(url) as client:
        narrow = [{"item_id": item, "categories": ["narrow"]} for item in some(200)]
        branded = [
            {"item_id": item, "value": at % 50, "attributes": {"brand": f"b{at % 20}"}}
            for at, item in enumerate(some(5000))
        ]
        for edits in narrow, branded:
            client.put("/items", json=edits).raise_for_status()
        client.put("/placements/tail", json={"k": 20, "tail_share": 0.3}).raise_for_status()
        rates = {}
        for kind, requests in kinds.items():
            if "fresh" in kind:
                fresh = [{"user_id": user, "item_id": some(1)[0]} for user in users[:2000]]
                client.post("/events", json=fresh).raise_for_status()
            lists = requests[0][0].startswith(("/recommend", "/similar"))
            rates[kind] = load(url, requests, seconds=2, connections=16 if lists else 1).per_second
    return rates


def posting_events() -> None:
    """Each event is new, by a random user of Gowalla on a random item."""
    data, rng = interactions_of("gowalla"), np.random.default_rng(0)
    users, items = (rng.choice(ids, (4000, 100)).tolist() for ids in (data.user_ids, data.item_ids))
    batches = [
        ("/events", [{"user_id": u, "item_id": i, "type": "view"} for u, i in zip(*b, strict=True)])
        for b in zip(users, items, strict=True)
    ]
    for connections in 1, 16:
        with _ours("gowalla") as url:
            rate = 100 * load(url, batches, connections=connections).per_second
        print_row(f"Events a second in batches of 100, {connections} at a time", f"{rate:,.0f}")


def editing_items() -> None:
    """Changes of price or stock a second. Each shows in lists before it is acknowledged."""
    print_row("Data", "One to a request", "100 to a request", "A new item, ms")
    for name in "tafeng", "1m-items":
        rng, item_ids = np.random.default_rng(0), interactions_of(name).item_ids
        items = rng.choice(item_ids, 100_000).tolist()
        prices = rng.lognormal(4, size=len(items)).round(2).tolist()
        edits = [
            {"item_id": item, **({"value": price} if at % 2 else {"available": price > 20})}
            for at, (item, price) in enumerate(zip(items, prices, strict=True))
        ]
        new = [("/items", {"item_id": f"new{at}", "title": "Red mug"}) for at in range(10_000)]
        rates = []
        with scratch_home(trained_home(name)) as home:
            first_prices = {"item_id": item_ids, "value": rng.lognormal(4, size=len(item_ids))}
            csv.write_csv(pa.table(first_prices), home / "prices.csv")
            run(home, "import", "items", home / "prices.csv")
            with serving(SERVE, home) as server:
                for size, part in (1, edits[:20_000]), (100, edits[20_000:]):
                    puts = [("/items", part[at : at + size]) for at in range(0, len(part), size)]
                    rates.append(size * load(server.url, puts, 3, method="PUT").per_second)
                rates.append(1000 / load(server.url, new, connections=1, method="PUT").per_second)
        print_row(name, *(f"{rate:,.0f}" for rate in rates))


def during_a_retrain() -> None:
    """Nothing is pinned. Requests come at a steady half of the most that the server can take."""
    requests = _gets(f"/recommend/{{}}?{OPTIONS}", interactions_of("gowalla").user_ids)
    with _ours("gowalla", pinned=False) as url, _client(url) as client:
        rate = load(url, requests).per_second / 2
        quiet = load(url, requests, seconds=15, rate=rate)
        job = client.post("/retrain").json()["job_id"]
        start, busy = time.perf_counter(), []
        while client.get(f"/jobs/{job}").json()["status"] in ("queued", "running"):
            busy.append(load(url, requests, seconds=15, rate=rate).p99_ms)
    print_row("Requests/s", "Quiet p99, ms", "Retraining: median, worst of 15 s", "Retrain, s")
    during = (f"{p99:.1f} ({p99 / quiet.p99_ms:.1f}×)" for p99 in (np.median(busy), max(busy)))
    seconds = f"{time.perf_counter() - start:.0f}"
    print_row(f"{quiet.per_second:,.0f}", f"{quiet.p99_ms:.1f}", ", ".join(during), seconds)


def _gets(template: str, ids: Sequence[str]) -> list[tuple[str, object]]:
    picks = np.random.default_rng(0).integers(len(ids), size=_REQUESTS)
    return [(template.format(ids[pick]), None) for pick in picks]


def _client(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, timeout=60, trust_env=False)


@contextmanager
def _ours(name: str, *, pinned: bool = True) -> Iterator[str]:
    with scratch_home(trained_home(name)) as home, serving(SERVE, home, pinned=pinned) as server:
        yield server.url


@contextmanager
def _peers(name: str, data: Interactions) -> Iterator[dict[str, str]]:
    """The address of each. Only a huge catalogue is worth an index."""
    indexed = name == "1m-items"
    with scratch_home() as folder, ExitStack() as servers:
        # What the vectors hold changes the time to serve them only if they are indexed.
        settings = peers.BEST_ALS[name] if indexed else peers.BEST_ALS[name]._replace(iterations=1)
        als, likes = peers.fit_implicit(data.likes, settings), peers.as_matrix(data.likes)
        als.save(str(folder / "als.npz"))
        save_npz(folder / "likes.npz", likes, compressed=False)
        Path(folder, "ids.json").write_text(json.dumps([data.user_ids, data.item_ids]))
        if indexed:
            faiss.write_index(peers.faiss_index(als, likes), str(folder / "items.faiss"))
        command = [sys.executable, "-m", "benchmarks.peer_app", str(folder)]
        kinds = ["fastapi", "asgi", *["faiss"] * indexed]
        yield {kind: servers.enter_context(serving([*command, kind], folder)).url for kind in kinds}
