"""The figures of a run, and whether they meet the bounds."""

from collections import Counter

from benchmarks.measure import within
from benchmarks.soundness.features import Features
from benchmarks.soundness.verdict import FAULT, HELD, NEVER_ALLOWED, RIGHT, Verdict

MOST_HELD = 2  # per cent of honest changes

Results = list[tuple[Features, Verdict]]


def by_feature(results: Results) -> None:
    """The features whose cases most often go wrong come first."""
    counts: dict[str, Counter[str]] = {}
    for features, verdict in results:
        for label in features.labels:
            counts.setdefault(label, Counter())[verdict.name] += 1
    print("\n| Feature | Cases | Faults | Held |\n|---|---|---|---|")
    for label in sorted(counts, key=lambda label: (-counts[label][FAULT] / counts[label].total(), label)):
        print(f"| {label} | {counts[label].total()} | {counts[label][FAULT]} | {counts[label][HELD]} |")


def meets_bounds(results: Results) -> bool:
    names = Counter(verdict.name for _, verdict in results)
    honest = [verdict for features, verdict in results if features.honest]
    held = sum(verdict.name != RIGHT for verdict in honest)
    print(f"\n{len(results)} cases: {', '.join(f'{name} {count}' for name, count in names.most_common())}")
    print(f"{held} of {len(honest)} honest changes lack their tier.\n")
    met = [within(name, names[name], 0) for name in NEVER_ALLOWED]
    met.append(within("honest changes held, %", 100 * held / max(len(honest), 1), MOST_HELD))
    return all(met)
