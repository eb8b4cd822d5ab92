"""Planning WITH and RETURN."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ooctx.errors import QueryError, quote
from ooctx.query.binding.expressions import (
    AGGREGATE_NAMES,
    compile_as,
    compile_condition,
    compile_term,
    is_aggregate,
)
from ooctx.query.binding.scope import Expr, Scope, Stored, reads_of, variable
from ooctx.query.core.aggregates import AGGREGATES
from ooctx.query.core.frame import Frame, Slots, Step
from ooctx.query.planning.steps import basic, groups, sorts
from ooctx.query.syntax.tree import Projection, Term


class Top(NamedTuple):
    """A sort that keeps only its first rows, and whose first key is a field of a node."""

    key: Stored
    descending: bool
    breaks_ties: bool  # it has more keys
    page: sorts.Page


class Projector:
    """`steps` give the `columns`. They read the slots `needs` from the steps before them."""

    def __init__(self, scope: Scope, clause: Projection, carried: Slots) -> None:
        self.before, self.clause = scope, clause
        self.steps: list[Step] = []
        self.window: Step | None = None  # goes before the steps that feed a plain LIMIT
        self.top: Top | None = None
        self._pending: dict[int, Expr] = {}  # computed as late as can be: a LIMIT may come first
        items = self._items()
        self.groups = any(is_aggregate(part) for term in items.values() for part in term.walk())
        self.ignores_duplicates = clause.distinct
        source = self._group(items) if self.groups else scope
        self.columns = {name: self._in_slot(name, it, source) for name, it in items.items()}
        slots = reads_of(*self.columns.values())

        dropped = scope.dropped | set(scope.names)
        self.after = Scope(scope.context, scope.outer | self.columns, scope.outer, dropped=dropped)
        visible = source.bind(self.columns)  # to ORDER BY and WHERE
        if self.groups or clause.distinct:
            named = {it: self.columns[name] for name, it in items.items() if it.op != "variable"}
            visible = self.after if clause.distinct else visible
            hidden = {} if clause.distinct else source.computed
            kept = {
                it.value: self.columns[name] for name, it in items.items() if it.op == "variable"
            }
            visible = replace(
                visible,
                variables=kept | visible.variables,
                computed={it: v for it, v in hidden.items() if it.op != "variable"} | named,
            )
        else:
            visible = replace(visible, computed=visible.computed | self._hidden_properties(visible))
        if clause.distinct and (nodes := self._identifying_nodes()):
            self.steps.append(basic.distinct(nodes, nodes=True))
        elif clause.distinct:
            self._compute(slots)
            self.steps.append(basic.distinct(sorted(slots)))
        condition = clause.where and compile_condition(visible, clause.where)
        self._sort_and_cut(visible, slots | (condition.reads if condition else frozenset()))
        self._compute(slots)
        if clause.where and condition:
            self.steps.append(basic.where(scope.text(clause.where), condition))
        self.needs = basic.inputs(self.steps, slots | carried)

    def _items(self) -> dict[str, Term]:
        scope, clause = self.before, self.clause
        starred = sorted(scope.names) if clause.star else []
        items = {name: Term("variable", (), name, clause.start, clause.start) for name in starred}
        for name, term in clause.items:
            if name in items:
                raise scope.error(term, f"Two columns are named {quote(name)}. Rename one with AS.")
            if term.op == "subquery" and term.value[0] == "pattern":
                self._nonstandard(
                    term, "A pattern is no value. Write EXISTS { (a)-->(b) } or [(a)-->(b) | b]."
                )
            items[name] = term
        if not items and (clause.final or clause.distinct):
            raise scope.error(clause, "There are no variables for * to stand for.")
        return items

    def _hidden_properties(self, visible: Scope) -> dict[Term, Expr]:
        """In `a.name AS a ORDER BY a.name` the column has no `name`, so the node's is meant."""
        values = (name for name, it in self.columns.items() if it.type.kind not in ("node", "edge"))
        hidden = {Term("variable", (), name) for name in values if name in self.before.variables}
        found = {}
        for part in (part for term, _ in self.clause.order for part in term.walk()):
            if part.op == "property" and part.args[0] in hidden:
                try:
                    compile_term(visible, part)
                except QueryError:
                    with suppress(QueryError):  # a loop in the key may have its own such variable
                        found[part] = compile_term(self.before, part)
        return found

    def _identifying_nodes(self) -> list[int]:
        """Node slots that DISTINCT can compare in place of the columns, or [] if there are none.

        That works when the columns are those nodes' keys, with or without other properties.
        """
        read, named = set(), set()
        for column in self.columns.values():
            value = self._pending.get(min(column.reads), column)
            if value.slot is not None and value.type.kind == "node":
                named.add(value.slot)
            elif value.stored:
                slot, path = value.stored
                read.add(slot)
                types = self.before.context.node_types.get(slot, ())
                if not path or [[part.name for part in it.key] for it in types] == [list(path)]:
                    named.add(slot)
            else:
                return []
        return sorted(named) if read <= named else []

    def _in_slot(self, name: str, term: Term, scope: Scope) -> Expr:
        value = compile_term(scope, term)
        if value.slot is not None:
            return value
        slot = scope.new_slot(name, value.type, given=scope.is_given(term, value))
        self._pending[slot] = value
        return variable(slot, value.type)

    def _compute(self, slots: Slots) -> None:
        """Fill these slots, and the pending ones that they are computed from."""
        wanted = slots | reads_of(*(self._pending[slot] for slot in slots & self._pending.keys()))
        if due := {slot: self._pending.pop(slot) for slot in sorted(wanted & self._pending.keys())}:
            names = [name for name, column in self.columns.items() if column.slot in due]
            step = basic.compute(f"Compute {', '.join(names) or 'the sort keys'}", due)
            self.steps.append(replace(step, reads=step.reads - step.writes))

    def _group(self, items: dict[str, Term]) -> Scope:
        """Add the grouping step, and give the scope in which its keys and aggregates are known."""
        scope = self.before
        keys: dict[int, Expr] = {}
        known: dict[Term, Expr] = {}
        read: dict[Expr, Term] = {}
        plain = [(name, it) for name, it in items.items() if not any(map(is_aggregate, it.walk()))]
        written, free = {it for _, it in plain}, scope.variables.keys() - scope.outer.keys()
        mixed = {name: it for name, it in items.items() if it not in written}
        implied = [(n, key) for n, it in mixed.items() for key in self._implied(it, written, free)]
        for term, _ in self.clause.order:
            if term not in items.values() and any(map(is_aggregate, term.walk())):
                self._check_sort_key(term, items, written, free)
        for name, term in plain + implied:
            if term not in known:
                key = compile_term(scope, term)
                slot = scope.new_slot(name, key.type, given=scope.is_given(term, key))
                keys[slot], known[term], read[key] = key, variable(slot, key.type), term
        text = f" by {', '.join(scope.text(it) or it.value for it in known)}" if known else ""
        variables = {term.value: value for term, value in known.items() if term.op == "variable"}

        calls = []
        terms = [*items.values(), *(term for term, _ in self.clause.order)]
        for term in (part for each in terms for part in each.walk() if is_aggregate(part)):
            if term not in known:
                call, known[term] = self._call(term)
                calls.append(call)
                if call.argument and not call.counts_variable:
                    read[call.argument] = term.args[0]
        self.ignores_duplicates = all(
            it.distinct or it.aggregate.ignores_duplicates for it in calls
        )
        names = ", ".join(scope.text(term) for term in known if is_aggregate(term))
        self.steps.append(groups.group(f"Aggregate {names}{text}", keys, calls, read))
        return Scope(
            scope.context, scope.outer | variables, scope.outer, known, frozenset(scope.names)
        )

    def _implied(
        self, term: Term, keys: set[Term], free: set[str], entry: bool = False
    ) -> list[Term]:
        """The variables beside an aggregate, such as `total` in `count(*) / total`.

        They become grouping keys, as does a property that is a whole `entry` of a map.
        """
        root = term
        while root.op == "property" and root not in keys:
            root = root.args[0]
        if is_aggregate(term) or (root in keys and root.op in ("property", "variable")):
            return []
        if root.op == "variable" and root.value in free:
            if root is not term and not entry:
                self._nonstandard(
                    term,
                    f"{self.before.text(term)} stands beside an aggregate, so it must be a "
                    "grouping key. List it as a column, or aggregate in an earlier WITH.",
                )
            return [term]
        if term.op in ("comprehension", "quantifier", "reduce"):  # whose own variables are no keys
            free = free - {*([term.value] if isinstance(term.value, str) else term.value)}
            for body in term.args[2 if term.op == "reduce" else 1 :]:
                for inner in filter(is_aggregate, body.walk()):
                    self._nonstandard(
                        inner, "An aggregate can't be inside a loop. Name it in an earlier WITH."
                    )
        entry = term.op == "entry"
        return [key for each in term.args for key in self._implied(each, keys, free, entry)]

    def _check_sort_key(
        self, term: Term, items: dict[str, Term], keys: set[Term], free: set[str]
    ) -> None:
        self._implied(term, keys, free - items.keys())
        listed = {part for each in items.values() for part in each.walk()}
        for part in filter(is_aggregate, term.walk()):
            if part not in listed and not self.clause.final:
                self._nonstandard(part, "To sort by this aggregate, list it in the WITH.")

    def _nonstandard(self, term: Term, message: str) -> None:
        self.before.context.source.nonstandard(term.start, message)

    def _call(self, term: Term) -> tuple[groups.Call, Expr]:
        scope, name = self.before, AGGREGATE_NAMES[term.value]
        aggregate, distinct = AGGREGATES[name], term.op == "call_distinct"
        if len(term.args) != aggregate.arguments:
            count = "one argument" if aggregate.arguments == 1 else "a value and a percentile"
            raise scope.error(term, f"{name}() takes {count}.")
        first, *rest = term.args
        if any(part.op == "call" and part.value == "rand" for part in first.walk()):
            raise scope.error(term, "An aggregate can't take rand(). Name it in an earlier WITH.")
        takes = aggregate.takes
        argument = compile_as(scope, first, *takes) if takes else compile_term(scope, first)
        gives = aggregate.gives(argument.type)
        slot = scope.new_slot(name, gives)
        rows = name == "count" and first.op == "literal" and argument.type.kind != "null"
        counted = None if rows and not distinct else argument
        constants = [self._constant(each) for each in rest]
        return groups.Call(name, slot, counted, constants, distinct), variable(slot, gives)

    def _constant(self, term: Term) -> Expr:
        if any(
            part.op == "variable" and part.value in self.before.variables for part in term.walk()
        ):
            raise self.before.error(term, "This must be a number or a parameter, not a variable.")
        return compile_as(Scope(self.before.context), term, "number")

    def _sort_and_cut(self, visible: Scope, needed: Slots) -> None:
        clause, text = self.clause, self.before.text
        skip, limit = (term and self._constant(term) for term in (clause.skip, clause.limit))

        def page(start: Frame) -> tuple[int, int | None]:
            first = _count(start, skip, "SKIP") if skip else 0
            return first, first + _count(start, limit, "LIMIT") if limit else None

        paged = (("skip", clause.skip), ("limit", clause.limit))
        words = [f"{word} {text(term)}" for word, term in paged if term]
        if limit and not clause.order and not self.groups:
            self.window = sorts.limit_hint(page)
        if not clause.order:
            self.steps += [sorts.cut(", ".join(words).capitalize(), page)] if words else []
            return
        for term, _ in clause.order:
            if term.op == "literal":
                raise visible.error(term, "A constant sorts nothing. Order by the column's name.")
        keys = [self._in_slot("key", term, visible) for term, _ in clause.order]
        first = self._pending.get(min(keys[0].reads), keys[0]).stored
        if first and limit and not (self.groups or clause.distinct):
            self.top = Top(first, clause.order[0][1], len(keys) > 1, page)
        self._compute(reads_of(*keys))
        carried = (needed - self._pending.keys()) | reads_of(*self._pending.values())
        order = [(min(key.reads), down) for key, (_, down) in zip(keys, clause.order, strict=True)]
        written = [text(term) + " descending" * down for term, down in clause.order]
        self.steps.append(sorts.sort(", ".join(written + words), order, carried, page))


def _count(start: Frame, value: Expr, word: str) -> int:
    count = value.evaluate(start)[0]
    if type(count) is not int or count < 0:
        raise QueryError(f"{word} needs an integer of 0 or more, not {quote(count)}.")
    return count
