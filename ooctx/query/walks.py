"""Steps along edges: one hop, or a variable number."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any

from ooctx.query.adjacency import Adjacency, Route, far_end
from ooctx.query.frame import BATCH, Frame, Slots, Step
from ooctx.query.limits import Run
from ooctx.query.patterns import Place, Stride
from ooctx.query.values import Column, Hop

Trail = tuple[int, str, list[Hop]]  # the row that it started from, where it is, and its edges

_SMALL_BATCH = 64
_WORK_PER_TRAIL = 4
_EXHAUSTED = object()


class Course:
    """A stride, walked from one of its ends."""

    def __init__(self, stride: Stride, near: Place, end_slot: int) -> None:
        self.stride, self.near, self.end_slot = stride, near, end_slot
        self.rightward = near is stride.left
        self.far = stride.right if self.rightward else stride.left
        self.routes = [route if self.rightward else route.reversed() for route in stride.routes]
        self._by_hops_left = self._adjacencies() if stride.variable_length else []

    def _adjacencies(self) -> list[Adjacency]:
        """For 1, 2, ... hops left, the edges after which the far end's types are still in reach."""
        passable = list(
            dict.fromkeys((*self.stride.passable, *self.near.types, *self.far.types), 0)
        )
        useful, found = list(self.far.types), []
        while True:
            found.append(Adjacency(self.routes, passable, useful))
            starts = {each for route in found[-1].routes for each in route.starts(passable)}
            if starts <= set(useful):
                return found
            useful = [each for each in passable if each in starts or each in useful]

    def adjacency(self, depth: int) -> Adjacency:
        """The edges worth taking from a trail of this length."""
        left = len(self._by_hops_left) if self.stride.open_ended else self.stride.high - depth
        return self._by_hops_left[min(left, len(self._by_hops_left)) - 1]

    def may_be_cut_off(self, run: Run) -> bool:
        return self.stride.open_ended and self._notice not in run.notices

    def report_cut_off(self, run: Run) -> None:
        run.notices.append(self._notice)

    @property
    def _notice(self) -> str:
        low, high = self.stride.low, self.stride.high
        return (
            f"An edge with no upper bound stopped at {high} hops, and longer paths go on from "
            f"there. To go deeper, give a bound such as *{low}..{2 * high}."
        )

    def __str__(self) -> str:
        stride = self.stride
        detail = (
            ":" + "|".join({link.relation: 0 for link in stride.links}) if stride.routes else ""
        )
        detail += f"*{stride.low}..{stride.high}" if stride.variable_length else ""
        ways = {route.forward for route in self.routes}
        tail, head = "<" * (ways == {False}), ">" * (ways == {True})
        return f"{self.near}{tail}-[{detail}]-{head}{self.far}"


def hop(course: Course, *, edges: bool = True, first_only: bool = False) -> Step:
    """Follow one edge. Making the edge as a value costs extra, so it is done only on demand."""
    near, end, edge_slot = course.near.slot, course.end_slot, course.stride.slot
    adjacency = Adjacency(course.routes, course.near.types, course.far.types)
    plain: Route | None = (
        adjacency.sole if adjacency.sole and not adjacency.sole.link.many else None
    )

    def nodes_of(frame: Frame, limit: int | None) -> Sequence[Column]:
        return adjacency.nodes(frame.run, frame[near], limit)

    def edges_of(frame: Frame, limit: int | None) -> Sequence[Column]:
        return adjacency.edges(frame.run, frame[near], limit)

    def any_edge(frames: Iterable[Frame], _: Frame) -> Iterator[Frame]:
        for frame in frames:
            if (kept := frame.keep(nodes_of(frame, 1))) is not None:
                yield kept

    def by_nodes(frames: Iterable[Frame], _: Frame) -> Iterator[Frame]:
        for frame in frames:
            for batch in frame.fan_out(end, nodes_of):
                if edges and plain:  # its ends are enough to tell such an edge from the others
                    ends = (batch[near], batch[end]) if plain.forward else (batch[end], batch[near])
                    batch[edge_slot] = list(zip(repeat(plain.link), *ends, repeat(0)))
                yield batch

    def by_edges(frames: Iterable[Frame], _: Frame) -> Iterator[Frame]:
        for frame in frames:
            for batch in frame.fan_out(edge_slot, edges_of):
                if adjacency.sole:
                    far = 2 if adjacency.sole.forward else 1
                    batch[end] = [edge[far] for edge in batch[edge_slot]]
                else:
                    batch[end] = list(map(far_end, batch[edge_slot], batch[near]))
                yield batch

    def relax(live: Slots, distinct: bool) -> Step:
        unseen = distinct and live.isdisjoint((end, edge_slot))
        return hop(course, edges=edge_slot in live, first_only=unseen)

    reads = frozenset({near})
    if first_only:
        return Step(f"Check for an edge {course}", any_edge, reads)
    return Step(
        f"Expand {course}",
        by_edges if edges and not plain else by_nodes,
        reads,
        frozenset({end, edge_slot} if edges else {end}),
        multiplies=True,
        converges=not plain or plain.forward,
        relax=relax,
    )


def variable_hops(course: Course) -> Step:
    stride = course.stride

    def apply(frames: Iterable[Frame], _: Frame) -> Iterator[Frame]:
        for frame in frames:
            yield from trails(frame, course, stride.low, stride.high)

    def relax(live: Slots, distinct: bool) -> Step:
        return _reach(course) if distinct and stride.slot not in live and stride.low <= 1 else step

    step = Step(
        f"Expand {course}",
        apply,
        frozenset({course.near.slot}),
        frozenset({course.end_slot, stride.slot}),
        multiplies=True,
        converges=True,
        reorders=True,
        relax=relax,
    )
    return step


def trails(frame: Frame, course: Course, low: int, high: int) -> Iterator[Frame]:
    """A row for each way to walk that uses no edge twice. Depth first, so memory stays small."""
    run = frame.run
    starts: list[Trail] = [(row, token, []) for row, token in enumerate(frame[course.near.slot])]
    stack = [iter([starts])]
    while stack:
        depth, batch = len(stack) - 1, next(stack[-1], None)
        if batch is None:
            stack.pop()
            continue
        if depth >= low:
            rows, ends, edges = zip(*batch, strict=True)
            found = frame.take(rows)
            found[course.end_slot] = ends
            found[course.stride.slot] = edges if course.rightward else [it[::-1] for it in edges]
            yield found
        if depth < high:
            size = _SMALL_BATCH if frame.want else max(_SMALL_BATCH, BATCH // (depth + 1))
            run.fit(depth * depth // 2)  # the trails on the stack
            stack.append(_extended(run, course.adjacency(depth), batch, size))
        elif depth == course.stride.high and course.may_be_cut_off(run):
            beyond = _extended(run, course.adjacency(depth), batch, 1, depth + 1)
            if next(beyond, None):
                course.report_cut_off(run)


def _extended(
    run: Run, adjacency: Adjacency, batch: list[Trail], size: int, limit: int | None = None
) -> Iterator[list[Trail]]:
    groups = adjacency.edges(run, [node for _, node, _ in batch], limit)
    longer = (
        (row, edge[2] if edge[1] == node else edge[1], [*edges, edge])
        for (row, node, edges), group in zip(batch, groups, strict=True)
        for edge in group
        if edge not in edges
    )
    while part := list(islice(longer, size)):
        run.spend(len(part) * (_WORK_PER_TRAIL + len(part[0][2])))
        yield part


def _reach(course: Course) -> Step:
    def apply(frames: Iterable[Frame], _: Frame) -> Iterator[Frame]:
        for frame in frames:
            for level in _levels(frame.run, course, frame[course.near.slot]):
                for at in range(0, len(level), BATCH):
                    rows, ends = zip(*level[at : at + BATCH], strict=True)
                    found = frame.take(rows)
                    found[course.end_slot] = ends
                    yield found

    reads, writes = frozenset({course.near.slot}), frozenset({course.end_slot})
    text = f"Reach each node once {course}"
    return Step(text, apply, reads, writes, multiplies=True, converges=True, reorders=True)


def _levels(run: Run, course: Course, starts: Column) -> Iterator[list[tuple[int, str]]]:
    """The rows and nodes at which some trail ends, breadth first, without listing the trails.

    A trail comes back to its start only by another edge than it left by. So where edges are
    followed both ways, a node is passed a second time if that visit began with another edge.
    """
    stride = course.stride
    both_ways = stride.low > 0 and stride.written.direction == "either"
    first_edges: dict[tuple[int, str], Any] = {}
    if stride.low == 0:
        first_edges = dict.fromkeys(enumerate(starts), _EXHAUSTED)
        yield list(first_edges)
    frontier: list[tuple[int, str, Hop | None]] = [(*start, None) for start in enumerate(starts)]
    depth = 0
    while frontier and (
        depth < stride.high or (depth == stride.high and course.may_be_cut_off(run))
    ):
        groups = course.adjacency(depth).edges(run, [node for _, node, _ in frontier])
        current, frontier, level = frontier, [], []
        for (row, node, first), group in zip(current, groups, strict=True):
            run.spend(2 * len(group))
            run.fit(4 * len(first_edges))
            for edge in group:
                far, began = edge[2] if edge[1] == node else edge[1], first or edge
                known, home = first_edges.get((row, far)), far == starts[row]
                if known is _EXHAUSTED or known == began or (home and edge == first):
                    continue
                first_edges[row, far] = began if both_ways and not (known or home) else _EXHAUSTED
                if known is None:
                    level.append((row, far))
                if not home:
                    frontier.append((row, far, began))
            if level and depth == stride.high:
                course.report_cut_off(run)
                return
        depth += 1
        yield level
