"""The API under load: one worker on one core, and wrk on another."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from scipy.sparse import save_npz

from benchmarks import peers
from benchmarks.data import interactions_of, print_row
from benchmarks.processes import FAIRTAIL, Load, load, scratch_home, serving, trained_home
from fairtail.data.interactions import Interactions

SERVE = [*FAIRTAIL, "serve"]
SETS = "ml-1m", "gowalla", "tafeng", "1m-items"
OPTIONS = "k=20&alpha=0.25"
_REQUESTS = 20_000


def against_the_peer() -> None:
    """Of three turns each, the median."""
    print_row("Data", "Requests/s", "Peer", "Ratio", "p99, ms", "Peer")
    for name in SETS:
        data = interactions_of(name)
        requests = _gets(f"/recommend/{{}}?{OPTIONS}", data.user_ids)
        with _ours(name) as url, _peer(name, data) as peer_url:
            turns = [(load(url, requests), load(peer_url, requests)) for _ in range(3)]
        ours, peer = (Load(*np.median(side, axis=0)) for side in zip(*turns, strict=True))
        rates = f"{ours.per_second:,.0f}", f"{peer.per_second:,.0f}"
        ratio = f"{ours.per_second / peer.per_second:.1f}×"
        print_row(name, *rates, ratio, f"{ours.p99_ms:.1f}", f"{peer.p99_ms:.1f}")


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
        "`explain`": _gets(personal + "&explain=true", users),
        "An unknown user": _gets(personal, ["nobody"]),
        "A user with fresh events": _gets(personal, users[:2000]),
    }
    with _ours(name) as url, _client(url) as client:
        narrow = [{"item_id": item, "categories": ["narrow"]} for item in some(200)]
        client.put("/items", json=narrow).raise_for_status()
        rates = {}
        for kind, requests in kinds.items():
            if "fresh" in kind:
                fresh = [{"user_id": user, "item_id": some(1)[0]} for user in users[:2000]]
                client.post("/events", json=fresh).raise_for_status()
            rates[kind] = load(url, requests, seconds=3).per_second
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
def _peer(name: str, data: Interactions) -> Iterator[str]:
    """One sweep is enough: what the vectors hold does not change the time to serve them."""
    with scratch_home() as folder:
        als = peers.fit_implicit(data.likes, peers.BEST_ALS[name]._replace(iterations=1))
        als.save(str(folder / "als.npz"))
        save_npz(folder / "likes.npz", peers.as_matrix(data.likes), compressed=False)
        Path(folder, "ids.json").write_text(json.dumps([data.user_ids, data.item_ids]))
        command = [sys.executable, "-m", "benchmarks.peer_app", str(folder)]
        with serving(command, folder) as server:
            yield server.url
