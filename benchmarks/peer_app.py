"""The serving peer: FastAPI around implicit's `recommend`, with no avoidable overhead."""

import json
import sys
from pathlib import Path

import orjson
import uvicorn
from fastapi import FastAPI, Response
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import load_npz


def main(folder: Path, port: int) -> None:
    als = AlternatingLeastSquares.load(folder / "als.npz")
    likes = load_npz(folder / "likes.npz")
    user_ids, item_ids = json.loads((folder / "ids.json").read_text())
    user_rows = {user_id: row for row, user_id in enumerate(user_ids)}
    app = FastAPI()

    @app.get("/healthz")
    async def health() -> bool:
        return True

    @app.get("/recommend/{user}")
    async def recommend(user: str, k: int = 10) -> Response:
        row = user_rows[user]
        rows, scores = als.recommend(row, likes[row], N=k)
        pairs = zip(rows.tolist(), scores.tolist(), strict=True)
        items = [{"item_id": item_ids[row], "score": score} for row, score in pairs]
        body = orjson.dumps({"user_id": user, "items": items})
        return Response(body, media_type="application/json")

    uvicorn.run(app, port=port, access_log=False, proxy_headers=False, log_level="warning")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[-1]))
