"""Print every speed comparison as a Markdown table: `python -m benchmarks.speed [NAME...] [--only TEXT]`."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Case, Measurement, Skipped, measure


def _cell(measured: Measurement) -> str:
    return f"{measured.seconds:.3g} s, {measured.peak_mb:,.0f} MB"


def compare(case: Case) -> tuple[list[str], bool]:
    """A row of the table, and whether our result was as good as every peer's."""
    try:
        ours = measure(case.data, case.ours)
    except Skipped as reason:
        return [case.work, f"skipped ({reason})", "", "", "", ""], True
    peers, cells = {}, []
    for name, contender in case.peers.items():
        try:
            peers[name] = measure(case.data, contender)
            cells.append(f"{name} {_cell(peers[name])}")
        except Skipped as reason:
            cells.append(f"{name} skipped ({reason})")

    better = [name for name, peer in peers.items() if case.as_good and not case.as_good(ours.result, peer.result)]
    verdict = f"WORSE than {', '.join(better)}" if better else "as good" if case.as_good and peers else ""
    remarks = "; ".join(filter(None, [verdict, case.remark and case.remark(ours.result)]))
    ratio = min(peer.seconds for peer in peers.values()) / ours.seconds if peers else None
    target = f"{case.target:.2g}x{' MISSED' * (ratio < case.target)}" if case.target and ratio else ""
    return [
        case.work,
        _cell(ours),
        "; ".join(cells),
        f"{ratio:.3g}x" if ratio else "",
        target,
        remarks,
    ], not better


def main() -> None:
    names = sorted(path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose title has this text")
    arguments = parser.parse_args()

    print("| Work | cluster-cli | Peers | Ratio | Target | Result |\n|---|---|---|---|---|---|")
    all_good = True
    for name in arguments.names or names:
        for case in import_module(f"benchmarks.speed_{name}").CASES:
            if arguments.only in case.work:
                row, good = compare(case)
                all_good &= good
                print(f"| {' | '.join(row)} |", flush=True)
    sys.exit(not all_good)


if __name__ == "__main__":
    main()
