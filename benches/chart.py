#!/usr/bin/env python3
"""Draw the lines that compare.py prints as a bar chart, one panel a job."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

NAMES = {"duckdb": "DuckDB", "polars": "Polars", "clickhouse": "ClickHouse", "datafusion": "DataFusion"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.results.read_text().splitlines()]
    jobs = list(dict.fromkeys(row["job"] for row in rows))

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "urlake", "font.family": "sans-serif"})
    figure, panels = plt.subplots((len(jobs) + 1) // 2, 2, figsize=(9, 0.9 * len(jobs)), squeeze=False)
    for job, panel in zip(jobs, panels.flat, strict=False):
        runs = [row for row in rows if row["job"] == job]
        bars = panel.barh(
            [NAMES.get(run["engine"], run["engine"]) for run in runs],
            [run.get("seconds", 0) for run in runs],
            color=["#1f6feb" if run["engine"] == "urlake" else "#9aa4b2" for run in runs],
        )
        panel.bar_label(bars, [f"{run['seconds']:.3g} s" if "seconds" in run else "failed" for run in runs], padding=3)
        panel.set_title(job, loc="left", fontweight="bold")
        panel.set_xticks([])
        panel.margins(x=0.2)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.tight_layout()
    figure.savefig(args.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
