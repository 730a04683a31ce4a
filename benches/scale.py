#!/usr/bin/env python3
"""Measure how urlake scales: with threads, with skew, with S3's latency, and with a dataset's files.

phases    wall and CPU time of each phase on one thread and on two, with even keys and with
          nine rows in ten on one key
latency   4000 partitions to S3, directly and through a proxy that delays each request; needs
          AWS_ENDPOINT_URL to name a server without TLS, such as MinIO, and --bucket
s3        4000 partitions to S3 beside DuckDB; needs the same, and --duckdb-python, a Python with the
          packages of .ci/lake-requirements.txt, as DuckDB's S3 extension is packaged for that version
listing   a lookup, an append of one day and a --replace of it, in a synthetic listing of 1.5 million files
settings  a job with and without each piece of urlake's that stands in for a library's
cluster   `enrich` in one process, and on a scheduler with two one-thread executors; needs a build
          with the feature `cluster`
"""

import argparse
import asyncio
import collections
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import time
import uuid
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq

# The most that fit one part of a listing, at 4000 files a day.
DAYS_IN_PART = 32
EVEN = "SELECT * FROM t"
SKEWED = "SELECT ts, url, CASE WHEN visitor % 10 = 0 THEN site ELSE 'big.com' END AS site, visitor, status FROM t"
ENRICH = "SELECT ts, url, visitor, status, domain(url) AS domain, tld(url) AS tld, tidy_url(url) AS page FROM t"
DOMAINS = "SELECT domain(url) AS d, count(*) AS n FROM t GROUP BY d ORDER BY n DESC LIMIT 100"
STATUSES = "SELECT status, count(*), max(visitor) FROM d GROUP BY status"
DUCKDB_TO_S3 = """
import glob, os, sys, time, duckdb, duckdb_extension_httpfs as httpfs
db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
db.load_extension(glob.glob(f"{httpfs.__path__[0]}/extensions/*/*.duckdb_extension")[0])
endpoint, key, secret = (os.environ[f"AWS_{name}"] for name in ["ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"])
db.sql(f'''CREATE SECRET (TYPE s3, KEY_ID '{key}', SECRET '{secret}', REGION 'us-east-1', URL_STYLE 'path',
    ENDPOINT '{endpoint.removeprefix("http://")}', USE_SSL false)''')
started = time.perf_counter()
db.sql(f'''COPY (SELECT *, hash(site) % 4000 AS p FROM '{sys.argv[1]}/*.parquet') TO '{sys.argv[2]}'
    (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARTITION_BY p)''')
print(time.perf_counter() - started)
"""


def run(args: argparse.Namespace, sql: str, *flags: str, endpoint: str | None = None) -> dict[str, Any]:
    """One run's report, with its time taken around the whole process."""
    path = args.scratch / "report.json"
    environment = os.environ | ({"AWS_ENDPOINT_URL": endpoint} if endpoint else {})
    command = [args.urlake, "run", "--quiet", "--report", str(path), "-c", sql, *flags]
    started = time.perf_counter()
    subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
    report: dict[str, Any] = json.loads(path.read_text())
    return report | {"seconds": round(time.perf_counter() - started, 3)}


def in_turns(args: argparse.Namespace, ways: dict[str, Callable[[], float]]) -> dict[str, float]:
    """The median seconds of each way. They take turns, so that drift hits all alike."""
    runs = [[way() for way in ways.values()] for _ in range(args.runs)]
    medians = [round(statistics.median(seconds), 3) for seconds in zip(*runs, strict=True)]
    return dict(zip(ways, medians, strict=True))


def timed(args: argparse.Namespace, sql: str, *flags: str) -> float:
    """Seconds for a job over the table, whose output, if it has one, is `out` in the scratch directory."""
    shutil.rmtree(args.scratch / "out", ignore_errors=True)
    os.sync()
    return float(run(args, sql, "-t", f"t={args.data}", *flags)["seconds"])


def settings(args: argparse.Namespace) -> None:
    out = ["-o", str(args.scratch / "out")]
    dataset = args.scratch / "by_site"
    run(args, EVEN, "-t", f"t={args.data}", "-o", str(dataset), "--hash-by", "site", "--mode", "overwrite")
    for setting, sql, flags in [
        ("page_encoder", EVEN, [*out, "--hash-by", "site"]),
        ("text_grouping", DOMAINS, []),
        ("small_file_reader", STATUSES, ["-t", f"d={dataset}"]),
    ]:
        jobs = {value: f"SET urlake.{setting} = {value}; {sql}" for value in ["true", "false"]}
        seconds = in_turns(args, {value: partial(timed, args, job, *flags) for value, job in jobs.items()})
        print(json.dumps({"setting": setting} | seconds), flush=True)


def cluster(args: argparse.Namespace) -> None:
    with contextlib.ExitStack() as processes:

        def start(*command: str) -> str:
            """Starts a server, and returns the last word of its first line."""
            server = processes.enter_context(subprocess.Popen([args.urlake, *command], stderr=subprocess.PIPE))
            processes.callback(server.terminate)
            assert server.stderr is not None
            return server.stderr.readline().decode().split()[-1]

        url = start("scheduler", "--bind", "127.0.0.1:0")
        for _ in range(2):
            start("executor", "--scheduler", url, "--threads", "1")
        alone = partial(timed, args, ENRICH, "-o", str(args.scratch.resolve() / "out"), "--hash-by", "domain")
        print(json.dumps(in_turns(args, {"one process": alone, "cluster": partial(alone, "--cluster", url)})))


def s3(args: argparse.Namespace) -> None:
    def in_urlake(table_format: str) -> float:
        flags = ["-o", f"s3://{args.bucket}/{uuid.uuid4()}", "--hash-by", "site", "--table-format", table_format]
        return timed(args, EVEN, *flags)

    def in_duckdb() -> float:
        command = [args.duckdb_python, "-c", DUCKDB_TO_S3, args.data, f"s3://{args.bucket}/{uuid.uuid4()}"]
        return float(subprocess.check_output(command).split()[-1])

    formats = {name: partial(in_urlake, name) for name in ["hive", "iceberg"]}
    print(json.dumps(in_turns(args, {**formats, "duckdb": in_duckdb})))


def phases(args: argparse.Namespace) -> None:
    out = args.scratch / "phases"
    for keys, sql in [("even", EVEN), ("skewed", SKEWED)]:
        for threads in ["1", "2"]:
            reports = []
            for _ in range(args.runs):
                shutil.rmtree(out, ignore_errors=True)
                os.sync()
                flags = ["-t", f"t={args.data}", "-o", str(out), "--hash-by", "site", "--threads", threads]
                reports.append(run(args, sql, *flags))
            median = sorted(reports, key=lambda report: report["seconds"])[args.runs // 2]
            times = {p["phase"]: [round(p["seconds"], 2), round(p["cpu_seconds"], 2)] for p in median["phases"]}
            print(json.dumps({"keys": keys, "threads": threads, "seconds": median["seconds"], **times}), flush=True)


async def latency(args: argparse.Namespace) -> None:
    server = urlsplit(os.environ["AWS_ENDPOINT_URL"])
    requests: collections.Counter[str] = collections.Counter()

    async def answers(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        while chunk := await source.read(1 << 16):
            sink.write(chunk)
            await sink.drain()
        sink.close()

    async def relay(source: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        replies, sink = await asyncio.open_connection(server.hostname, server.port)
        back = asyncio.create_task(answers(replies, client))
        try:
            while True:
                head = await source.readuntil(b"\r\n\r\n")
                fields = dict(line.split(": ", 1) for line in head.decode().lower().split("\r\n")[1:-2])
                body = await source.readexactly(int(fields.get("content-length", 0)))
                requests["COPY" if "x-amz-copy-source" in fields else head.split()[0].decode()] += 1
                await asyncio.sleep(args.delay / 1000)
                sink.write(head + body)
                await sink.drain()
        except (asyncio.IncompleteReadError, ConnectionError):
            back.cancel()
            sink.close()

    proxy = await asyncio.start_server(relay, "127.0.0.1", 0)
    delayed = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    seconds = collections.defaultdict(list)
    for _ in range(args.runs):
        for route, endpoint in [("direct", None), ("delayed", delayed)]:
            requests.clear()
            flags = ["-t", f"t={args.data}", "-o", f"s3://{args.bucket}/{uuid.uuid4()}", "--hash-by", "site"]
            seconds[route].append((await asyncio.to_thread(run, args, EVEN, *flags, endpoint=endpoint))["seconds"])
    print(json.dumps({route: statistics.median(each) for route, each in seconds.items()} | {"requests": requests}))


def listing(args: argparse.Namespace) -> None:
    """Lists 375 days of 4000 files as docs/format.md says. Of those, only the file that is looked up exists."""
    out = args.scratch / "listing"
    shutil.rmtree(out, ignore_errors=True)
    layout = ["--partition-by", "day", "--hash-by", "site", "--buckets", "4000"]
    run(args, "SELECT 'example.com' AS site, 0 AS day", "-o", str(out), *layout)
    entry_path = out / "_urlake/log/0000000001.json"
    entry = json.loads(entry_path.read_text())
    part_path = out / "_urlake/parts" / entry["listings"][0]["name"]
    real = pq.read_table(part_path)
    (line,) = real.to_pylist()
    entry["listings"] = []
    for first in range(0, 375, DAYS_IN_PART):
        days = range(first, min(first + DAYS_IN_PART, 375))
        lines = [
            line
            if (bucket, day) == (line["bucket"], 0)
            else line | {"bucket": bucket, "values": f"day={day}", "name": f"part-{uuid.uuid4().hex}"}
            for bucket in range(1, 4001)
            for day in days
        ]
        path = part_path.with_stem(f"{part_path.stem}{first}")
        pq.write_table(pa.Table.from_pylist(lines, real.schema), path, row_group_size=8192, compression="zstd")
        hashes = "".join(f"{zlib.crc32(b'day=%d' % day) & 0xFFFF:04x}" for day in days)
        sizes = {"size": path.stat().st_size, "lines": len(lines), "data_rows": len(lines)}
        checks = {"crc32": zlib.crc32(path.read_bytes()), "partition_hashes": [hashes]}
        entry["listings"].append({"name": path.name} | sizes | checks)
    entry_path.write_text(json.dumps(entry))
    sql = "SELECT * FROM d WHERE site = 'example.com' AND day = 0"
    reports = [run(args, sql, "-t", f"d={out}") for _ in range(args.runs)]
    seconds = statistics.median(report["seconds"] for report in reports)
    print(json.dumps({"files_listed": 375 * 4000, "rows_found": reports[0]["rows_printed"], "seconds": seconds}))

    # The same writes to an empty dataset show what the listing adds. Day 0 lies in a full part.
    empty = args.scratch / "empty"
    shutil.rmtree(empty, ignore_errors=True)
    for name, dataset in [("empty", empty), ("listed", out)]:
        times = {}
        for job, flags in [("append", ["--mode", "append"]), ("replace", ["--replace", "day"])]:
            day = "SELECT 'site' || value AS site, {} AS day FROM range(40000)"
            reports = [run(args, day.format(400 + n), "-o", str(dataset), *layout, *flags) for n in range(args.runs)]
            times[job] = statistics.median(report["seconds"] for report in reports)
        times["replace of day 0"] = run(args, day.format(0), "-o", str(dataset), *layout, *flags)["seconds"]
        print(json.dumps({"dataset": name} | times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["phases", "latency", "s3", "listing", "settings", "cluster"])
    parser.add_argument("--urlake", default="target/release/urlake")
    parser.add_argument("--data", default="bench-scratch/views", help="a directory written by make_data.py")
    parser.add_argument("--bucket", default="urlake-test")
    parser.add_argument("--duckdb-python", default="python3")
    parser.add_argument("--delay", type=int, default=30, help="milliseconds a request")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scratch", type=Path, default=Path("bench-scratch"))
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    if args.measure == "latency":
        asyncio.run(latency(args))
    else:
        measures = {"phases": phases, "s3": s3, "listing": listing, "settings": settings, "cluster": cluster}
        measures[args.measure](args)


if __name__ == "__main__":
    main()
