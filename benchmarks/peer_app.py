"""The serving peers, around implicit's ALS and with no avoidable overhead.

`fastapi` is what a team would write first. `asgi` skips the framework, as our lists do. `faiss`
is FastAPI again, and searches an index in place of every item.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl

import faiss
import numpy as np
import orjson
import uvicorn
from fastapi import FastAPI, Response
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import load_npz
from starlette.types import ASGIApp, Receive, Scope, Send

Answer = Callable[[str, int], bytes]


def _answering(folder: Path, *, indexed: bool) -> Answer:
    als = AlternatingLeastSquares.load(folder / "als.npz")
    likes = load_npz(folder / "likes.npz")
    user_ids, item_ids = json.loads((folder / "ids.json").read_text())
    user_rows = {user_id: row for row, user_id in enumerate(user_ids)}
    index = faiss.read_index(str(folder / "items.faiss")) if indexed else None

    def answer(user: str, k: int) -> bytes:
        row = user_rows[user]
        if index is None:
            rows, scores = als.recommend(row, likes[row], N=k)
        else:
            seen = likes.indices[likes.indptr[row] : likes.indptr[row + 1]]
            rows, scores = search(index, als.user_factors[row], seen, k)
        pairs = zip(rows.tolist(), scores.tolist(), strict=True)
        items = [{"item_id": item_ids[row], "score": score} for row, score in pairs]
        return orjson.dumps({"user_id": user, "items": items})

    return answer


def search(
    index: faiss.Index, vector: np.ndarray, seen: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    (scores,), (rows,) = index.search(vector[None], k + len(seen))
    unseen = np.flatnonzero(~np.isin(rows, seen, kind="sort"))[:k]
    return rows[unseen], scores[unseen]


def _with_fastapi(answer: Answer) -> ASGIApp:
    app = FastAPI()

    @app.get("/healthz")
    async def health() -> bool:
        return True

    @app.get("/recommend/{user}")
    async def recommend(user: str, k: int = 10) -> Response:
        return Response(answer(user, k), media_type="application/json")

    return app


def _bare(answer: Answer) -> ASGIApp:
    async def app(scope: Scope, _: Receive, send: Send) -> None:
        user = scope["path"].partition("/recommend/")[2]
        k = dict(parse_qsl(scope["query_string"])).get(b"k", 10)
        body = answer(user, int(k)) if user else b"true"
        head = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": head})
        await send({"type": "http.response.body", "body": body})

    return app


if __name__ == "__main__":
    _, folder, kind, _, port = sys.argv
    wrap = _bare if kind == "asgi" else _with_fastapi
    app = wrap(_answering(Path(folder), indexed=kind == "faiss"))
    quiet = {"access_log": False, "log_level": "warning"}
    uvicorn.run(app, port=int(port), lifespan="off", proxy_headers=False, **quiet)
