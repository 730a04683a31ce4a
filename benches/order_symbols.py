#!/usr/bin/env python3
"""Build a release binary that starts sooner, with the functions that a short query runs side by side.

A lookup runs under a tenth of the binary's code, but from all over it, and spends much of its time on mapping those
pages. This script builds urlake, records the functions that a few queries run, and links it again with those
first. Their names differ from build to build, so no list of them can be kept in the project.

It needs valgrind, and the linker lld, which Rust uses on x86-64 Linux. Its arguments go to cargo, as in
`--features cluster`. It prints the binary's path; the next `cargo build` undoes its work there.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
# One site is a quarter of the rows, so that its file is too large to be read whole.
VIEWS = """SELECT CASE WHEN value % 4 = 0 THEN 'big.com' ELSE 's' || value % 999 || '.com' END AS site,
    to_timestamp_seconds(value) AS ts, md5(value::text) AS page, (value % 3)::int AS status FROM range(100000)"""
SITES = "SELECT 's' || value || '.com' AS site, value AS weight FROM range(30)"
QUERIES = [
    "SELECT count(*) FROM views WHERE site = 'big.com'",
    "SELECT * FROM views WHERE site = 's1.com' ORDER BY ts DESC LIMIT 10",
    "SELECT status, count(*) FROM views WHERE site = domain('https://www.s2.com/') GROUP BY status",
    "SELECT count(*), sum(status), sum(weight) FROM sites JOIN views ON views.site = sites.site",
]


def build(*rustc_flags: str) -> str:
    cargo = ["cargo", "rustc", "--release", "--locked", "--bin", "urlake", "--message-format=json-render-diagnostics"]
    messages = subprocess.check_output([*cargo, *sys.argv[1:], "--", *rustc_flags], cwd=PROJECT, text=True)
    paths = [json.loads(message).get("executable") for message in messages.splitlines()]
    return next(str(path) for path in reversed(paths) if path)


def functions_run_by(urlake: str, scratch: str) -> list[str]:
    def run(*command: str) -> None:
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)

    run(urlake, "run", "--quiet", "-c", VIEWS, "-o", "views", "--hash-by", "site", "--buckets", "100")
    run(urlake, "run", "--quiet", "-c", SITES, "-o", "sites.parquet")
    callgrind = ["valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    callgrind += ["--callgrind-out-file=calls", "--log-file=valgrind.log"]
    names: list[str] = []
    for query in QUERIES:
        run(*callgrind, urlake, "run", "-t", "views=views", "-t", "sites=sites.parquet", "--quiet", "-c", query)
        # A quote begins the depth of a recursive call.
        names += re.findall(r"^fn=([^'\n]+)", Path(scratch, "calls").read_text(), re.MULTILINE)
    return list(dict.fromkeys(names))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        order = Path(scratch, "order")
        order.write_text("\n".join(functions_run_by(build(), scratch)))
        print(build(f"-Clink-arg=-Wl,--symbol-ordering-file={order}", "-Clink-arg=-Wl,--no-warn-symbol-ordering"))


if __name__ == "__main__":
    main()
