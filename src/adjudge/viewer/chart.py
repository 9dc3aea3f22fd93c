"""Where a trend's points and dates go. Across, places are percentages, so any width fits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from adjudge._internal.printing import plural
from adjudge.viewer.trends import Point

_TICKS = 7


class Chart:
    """The layout of one metric's points.

    Args:
        points: Oldest first.
        to_scale: Place them by their time. Otherwise they are spaced evenly, which suits runs,
            since those come in bursts.
    """

    def __init__(self, points: Sequence[Point], to_scale: bool) -> None:
        self.points = points
        steps = [point.time.timestamp() if to_scale else n for n, point in enumerate(points)]
        length, margin = steps[-1] - steps[0], 0.5 / len(points)
        self._places = {
            point: margin + (1 - 2 * margin) * (step - steps[0]) / length if length else 0.5
            for point, step in zip(points, steps, strict=True)
        }
        joined = {point.previous for point in points}
        sound = [point for point in points if not point.flag]
        self.alone = {point for point in sound if not point.previous and point not in joined}
        """The points that no other can be compared with."""
        self.labels = {
            point: point.judge if to_scale else f"{point.judge}, {plural(point.row.total, 'case')}"
            for point in sound
        }
        self.legend = [label for label, _ in Counter(self.labels.values()).most_common()]

    def x(self, point: Point) -> str:
        return f"{self._places[point]:.3%}"

    def ticks(self) -> list[tuple[str, str, str]]:
        """The place, date and time of a few points, back from the last and clear of each other."""
        chosen: list[Point] = []
        for point in reversed(self.points):
            if not chosen or self._places[chosen[-1]] - self._places[point] >= 1 / _TICKS - 1e-9:
                chosen.append(point)
        times = [point.time.astimezone() for point in chosen]
        form = "%d %b" if times[0].year == times[-1].year else "%d %b %Y"
        return [
            (self.x(point), f"{time:{form}}", f"{time:%H:%M}")
            for point, time in zip(chosen, times, strict=True)
        ]
