"""Generate HTTP load with wrk."""

import itertools
import json
import random
import subprocess
import time
from typing import NamedTuple

from benchmarks.speed.harness import API_KEY, Dataset, read_rows

CONNECTION_COUNT = 16
MAX_BODIES = 200_000
# Each line of the file is a path, or a path, a tab and a JSON body. Lines are sent in order, from a given offset.
WRK_SCRIPT = """
local lines, index = {}, 0
init = function(args)
  for line in io.lines(args[1]) do lines[#lines + 1] = line end
  index = tonumber(args[2])
end
request = function()
  index = index + 1
  local path, body = lines[index % #lines + 1]:match("([^\\t]*)\\t?(.*)")
  if body == "" then return wrk.format("GET", path) end
  return wrk.format("POST", path, nil, (body:gsub("UNIQUE_ID", "load-" .. index)))
end
done = function(summary, latency)
  local e = summary.errors
  io.write(string.format("result %f %f %f %d\\n", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class LoadResult(NamedTuple):
    requests_per_second: float
    median_ms: float
    p99_ms: float
    error_count: float

    def __str__(self) -> str:
        latency = f"median {self.median_ms:.1f} ms, p99 {self.p99_ms:.1f} ms"
        return f"{self.requests_per_second:,.0f}/s, {latency}, {self.error_count:.0f} errors"


def build_workloads(dataset: Dataset) -> dict[str, list[str]]:
    """Return the request lines of each workload. Lists are requested for each user once, in random order."""
    user_ids = sorted({str(row["user_id"]) for row in read_rows(dataset.reviews_path)})
    random.Random(0).shuffle(user_ids)
    rows = list(itertools.islice(read_rows(dataset.reviews_path), MAX_BODIES))
    pairs = [{"user_id": row["user_id"], "item_id": row["item_id"]} for row in rows]
    bodies = {
        "/sentiment": [{"texts": [row["text"]]} for row in rows],
        "/reviews": [pair | {"id": "UNIQUE_ID", "text": row["text"]} for pair, row in zip(pairs, rows, strict=True)],
        "/events": [pair | {"type": "view"} for pair in pairs],
    }
    workloads = {
        "GET /users/{id}/recommendations": [f"/users/{user_id}/recommendations?n=10" for user_id in user_ids],
        "GET /reviews/{id}/sentiment": [f"/reviews/{row['id']}/sentiment" for row in rows],
    }
    for path, path_bodies in bodies.items():
        workloads[f"POST {path}"] = [f"{path}\t{json.dumps(body, ensure_ascii=False)}" for body in path_bodies]
    return workloads


def start_load(dataset: Dataset, request_lines: list[str], port: int, seconds: int) -> subprocess.Popen[str]:
    """Start wrk, which SIGINT stops early. Each run starts at another line, and posts ids of its own."""
    script_path = dataset.directory / "load.lua"
    script_path.write_text(WRK_SCRIPT)
    requests_path = dataset.directory / "requests.txt"
    requests_path.write_text("\n".join(request_lines), "utf-8")
    offset = time.monotonic_ns() // 1000
    command = ["wrk", "-t1", f"-c{CONNECTION_COUNT}", f"-d{seconds}", "--timeout=30", f"--script={script_path}"]
    command += [f"--header=X-API-Key: {API_KEY}", "--header=Content-Type: application/json"]
    command += [f"http://127.0.0.1:{port}", "--", str(requests_path), str(offset)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def read_load_result(wrk: subprocess.Popen[str]) -> LoadResult:
    output = wrk.communicate()[0]
    return LoadResult(*map(float, output.rpartition("result ")[2].split()))
