"""The rule by which a measure is level.

A stretch of the run is cut into thirds. The median of the last may be above that of the first by a tenth, plus the
measure's allowance for noise. A median is not moved by the teeth that cleanup and kills leave, so where one
tooth would do harm, there is a ceiling too.
"""

from statistics import median
from typing import NamedTuple

GROWTH = 0.1
FEWEST_SAMPLES = 3

# Allowances. A kill would hide a leak of the process, so these are judged within its long life.
OF_THE_PROCESS = {"memory, MB": 10, "descriptors": 4, "threads": 2}
OF_THE_LAKE = {
    "files": 50,
    "files, MB": 5,
    "catalog but for its histories, MB": 0.5,
    "catalog's log, MB": 4,
    "log that the source keeps, MB": 16,
}
LAGS = {f"lag of {what}, s": what for what in ("mirror", "third level", "topic", "PyIceberg")}
LAG_ALLOWANCE, LONGEST_LAG = 1, 60
# For every sample of the run. The log's is eight times the size to which Moulin cuts it back.
CEILINGS = dict.fromkeys(LAGS, LONGEST_LAG) | {"catalog's log, MB": 67}
# It is not level before a week is over, so it is only shown.
NOT_JUDGED = "catalog's histories, MB"


class Figure(NamedTuple):
    name: str
    early: float
    late: float
    allowed: float | None
    highest: float


def figure(tally, name, points, stretch, allowance):
    """None if there are too few samples to tell, which is a finding too."""
    start, end = stretch
    third = (end - start) / 3
    early, late = ([value for at, value in points if begin <= at <= begin + third] for begin in (start, end - third))
    if min(len(early), len(late)) < FEWEST_SAMPLES:
        tally.find("too few samples", name)
        return None
    allowed = None if allowance is None else median(early) * (1 + GROWTH) + allowance
    if allowed is not None and median(late) > allowed:
        tally.find("not level", f"{name}: from {median(early):.1f} to {median(late):.1f}")
    return Figure(name, median(early), median(late), allowed, max(value for _, value in points))


def judge(tally, series, settled, long_life):
    """The figures. `settled` and `long_life` are stretches, each a start and an end."""
    rules = [(name, long_life, allowance) for name, allowance in OF_THE_PROCESS.items()]
    rules += [(name, settled, allowance) for name, allowance in OF_THE_LAKE.items()]
    rules += [(NOT_JUDGED, settled, None), *((name, settled, LAG_ALLOWANCE) for name in LAGS)]
    figures = [found for name, *rule in rules if (found := figure(tally, name, series[name], *rule))]
    for found in figures:
        if found.highest > CEILINGS.get(found.name, found.highest):
            tally.find("too high", f"{found.name}: {found.highest:.0f}, over {CEILINGS[found.name]}")
    return figures


def table(figures):
    lines = [f"{'':36}{'early':>10}{'late':>10}{'allowed':>10}{'highest':>10}"]
    for name, *numbers in figures:
        lines.append(f"{name:36}" + "".join(f"{'-' if n is None else format(n, ',.1f'):>10}" for n in numbers))
    return "\n".join(lines)
