"""Writes one change into a draft: finds the text that makes each old node, and replaces it."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import replace

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Circuit
from rtlevolve.hdl.ir.nodes import Node
from rtlevolve.hdl.ir.source import Assignment, Expression, Occurrence, Phi, Scope, Source
from rtlevolve.rewrite.cycles import controlled
from rtlevolve.rewrite.library import Function
from rtlevolve.rewrite.rule import Rewrite
from rtlevolve.rewrite.writer.codes import recode
from rtlevolve.rewrite.writer.draft import Draft, UnwritableError
from rtlevolve.rewrite.writer.places import Places
from rtlevolve.rewrite.writer.registers import Registers
from rtlevolve.rewrite.writer.terms import EQUALITY, ORDER, binding_of
from rtlevolve.rewrite.writer.twins import Shared, shared_uses

_MOST_TRIES = 40
_MOST_SHARED_USES = 2
_NEEDED_AS_IT_IS = "other instances, turns or calls need the text as it is"


def sites(source: Source, rewrite: Rewrite) -> list[Occurrence]:
    """The texts that a rewrite is about."""
    change, setters = rewrite.change, source.setters
    made = [each for old in change.values if old not in setters for each in source.makers(old)]
    return made + [setters[each] for each in (*change.values, *change.registers) if each in setters]


def drafts(
    draft: Draft, circuit: Circuit, rewrite: Rewrite, modules: Container[str], *, is_for_all: bool
) -> Iterator[Draft | UnwritableError]:
    """The draft with the rewrite added, in each way that there is, the plainest first.

    Only `modules` are edited. Text that instances, turns or calls share may be changed for all of
    them, or be left alone in favour of the text that uses it: `is_for_all` says which comes first.
    """
    if rewrite.codes:
        yield _recoded(draft.copy(), rewrite)
        return
    if rewrite.masks:
        try:
            _Writer(tried := draft.copy(), circuit, rewrite, modules, True).mask(rewrite.masks)
            yield tried
        except UnwritableError as error:
            yield error
        return
    if rewrite.reads:
        try:
            _Writer(tried := draft.copy(), circuit, rewrite, modules, is_for_all).redirect(
                rewrite.reads
            )
            yield tried
        except UnwritableError as error:
            yield error
    uses = itertools.islice(shared_uses(circuit, rewrite.change.values), _MOST_SHARED_USES)
    ways = (*((each, is_for_all) for each in uses), (None, is_for_all), (None, not is_for_all))
    for shared, for_all in ways:
        try:
            _Writer(tried := draft.copy(), circuit, rewrite, modules, for_all).write(shared)
            yield tried
        except UnwritableError as error:
            yield error


def _recoded(draft: Draft, rewrite: Rewrite) -> Draft | UnwritableError:
    (register,) = rewrite.change.values
    signal = draft.source.bits[register].signal
    if signal.width != register.width:
        return UnwritableError("the register is part of a larger variable")
    try:
        recode(draft, signal, rewrite.codes, rewrite.comment)
    except UnwritableError as error:
        return error
    return draft


class _Writer:
    def __init__(
        self,
        draft: Draft,
        circuit: Circuit,
        rewrite: Rewrite,
        modules: Container[str],
        for_all: bool,
    ) -> None:
        self._draft, self._source, self._circuit = draft, draft.source, circuit
        change, source = rewrite.change, draft.source
        values = self._values = change.settled()
        changed = functools.cache(lambda node: ir.substitute([node], values)[0])
        # A select between two values that become one goes with them.
        computed = values.keys() - circuit.registers.keys()
        for user in [
            user for old in values if old in computed for user in circuit.users.get(old, ())
        ]:
            if isinstance(user, ir.Select) and changed(user.then) is changed(user.otherwise):
                values[user] = changed(user)
        self._flops = {r: replace(f, next=changed(f.next)) for r, f in change.registers.items()}
        self._added = {r: flop for r, flop in self._flops.items() if r not in circuit.registers}
        self._dropped: list[Node] = []
        self._registers = Registers(circuit, self._added, self._dropped)
        places = self._places = Places(
            draft, changed, self._registers.term, rewrite.names, rewrite.comment, modules
        )
        places.is_for_all, self._tries, self._stays = for_all, 0, False
        for old in [old for old in values if old in circuit.registers]:
            is_whole = source.bits[old].width == source.bits[old].signal.width
            if (
                is_whole
                and places.may_edit(source.setters[old])
                and old not in ir.cone([values[old]])
            ):
                self._dropped.append(old)
        news = ir.cone(change.values.values(), set(circuit.nodes))
        uses = Counter(
            [*change.values.values(), *(each for node in news for each in node.operands)]
        )
        places.common = {node for node in news if uses[node] > 1}
        places.stale = computed
        # Text that reads a changed signal by its name will have the changed value.
        stored = {old: new for old, new in values.items() if old in circuit.registers}
        readers = [node for old in stored for node in source.downstream(old)]
        equals = [*zip(ir.substitute(readers, stored), readers, strict=True)]
        if self._flops:
            later = [
                node for old in values for node in source.downstream(old) if node not in values
            ]
            equals += zip(ir.substitute(later, values), later, strict=True)
        # One operator on other registers is written afresh, so the dropped names need not stay.
        places.known_as = {
            new: old
            for new, old in equals
            if not _is_wiring(new)
            and (circuit.name(old) or not all(isinstance(n, ir.Leaf) for n in new.operands))
        }

    def write(self, shared: Shared | None) -> None:
        """Raises UnwritableError, and then the draft is of no more use."""
        source, places, values = self._source, self._places, self._values
        if shared:
            self._share(shared)
        olds = [old for old in values if old not in self._dropped]
        for old in [each for each in self._dropped if self._is_first_lane(source.setters[each])]:
            if self._registers.narrow(places, old, values[old]):
                olds.append(old)
            else:
                self._registers.drop(places, old, values[old])
        for register in [each for each in self._flops if each not in self._added]:
            flop, setter = self._flops[register], source.setters[register]
            if flop != replace(self._circuit.registers[register], next=flop.next):
                raise UnwritableError("a register's clock, reset or power-up value cannot change")
            if not places.may_edit(setter):
                raise UnwritableError(_NEEDED_AS_IT_IS)
            if self._is_first_lane(setter):
                places.put(setter, flop.next, ())
        makers = [(self._widest(each), old) for old in olds for each in source.makers(old)]
        texts = Counter(old for old, _ in {(old, self._position(at)) for at, old in makers})
        repeated = ir.cone((values[old] for old in olds if texts[old] > 1), self._circuit.users)
        places.common = {*places.common, *(n for n in repeated if isinstance(n, Function))}
        for old in [each for each in olds if each not in {old for _, old in makers}]:
            places.assign_whole(old, values[old])
        for maker, old in sorted(makers, key=lambda pair: self._position(self._reached(pair[0]))):
            self._replace(maker, old)
        self._registers.finish(places)

    def redirect(self, reads: Mapping[Node, Node]) -> None:
        """The logic before a dropped register keeps its text, and reads other registers."""
        source, places = self._source, self._places
        if len(self._dropped) != 1 or not isinstance(register := self._dropped[0], ir.Register):
            raise UnwritableError(_NEEDED_AS_IT_IS)
        data = controlled(register, self._circuit.registers[register]).data
        self._registers.drop(places, register, data)
        pending, seen = [source.setters[register]], set[Occurrence]()
        while pending:
            at = pending.pop()
            (new,) = ir.substitute([at.node], reads)
            if isinstance(at, Expression) and at.read and new is not at.node and _is_wiring(new):
                if not places.may_edit(at):
                    raise UnwritableError(_NEEDED_AS_IT_IS)
                if self._is_first_lane(at):
                    places.put(at, new, ())
            else:
                news = [each for each in source.feeding(at, this_cycle=True) if each not in seen]
                seen.update(news)
                pending += news
        self._registers.finish(places)

    def mask(self, masks: Mapping[Node, Node]) -> None:
        """The logic keeps its text. Only the names that it reads, or is called with, change."""
        source, places, length = self._source, self._places, self._draft.length
        pending = [each for old in self._values for each in source.makers(old)]
        seen, reads = set(pending), list[tuple[Expression, Node]]()
        while pending:
            for at in source.feeding(pending.pop(), this_cycle=True):
                words = ir.words(at.node)
                if at in seen or masks.keys().isdisjoint(words):
                    continue
                seen.add(at)
                is_own = places.may_edit(at) and not at.context.scope.is_call
                # Behind a mask, synthesis would no longer see that a factor is only extended.
                is_plain = not isinstance(at.node, ir.Extend | ir.Concat)
                if isinstance(at, Expression) and at.read and is_plain and is_own:
                    reads.append((at, masks[words[0]]))
                else:
                    pending.append(at)
        for at, condition in sorted(reads, key=lambda pair: self._position(pair[0])):
            if self._is_first_lane(at):
                places.mask(at, condition)
        if self._draft.length == length:
            raise UnwritableError("no text reads the operands by name")

    def _share(self, shared: Shared) -> None:
        self._places.shared = shared
        served = [use for use in shared.outputs.values() if isinstance(use, Assignment)]
        stale = {node: None for use in served for node in self._source.downstream(use.node)}
        for port, value in shared.inputs.items() if served else ():
            if not self._places.may_edit(port):
                raise UnwritableError(_NEEDED_AS_IT_IS)
            if value is not port.node:
                self._places.put(port, value, stale)
        for use in served:
            self._is_first_lane(use)

    def _replace(self, maker: Occurrence, old: Node) -> None:
        places, new = self._places, self._values[old]
        above = self._source.downstream(old)
        # A value that stays, as a part of its own replacement, keeps its name: its readers change.
        is_stored = old in self._circuit.registers
        stays = self._stays = old in ir.cone([new]) and (is_stored or not places.may_edit(maker))
        if stays and is_stored and isinstance(maker, Expression) and not places.may_edit(maker):
            return
        is_apart = not (places.may_edit(maker) or places.shared)
        if is_apart and self._put_at_ports(maker.context.scope, old, new):
            return
        self._tries = _MOST_TRIES
        if (
            ir.unextended(new)[0] in self._added
            and old in places.stale
            and all(n in self._dropped for n in ir.cone([old]) if isinstance(n, ir.Register))
            and (name := _setter(maker))
        ):
            # The logic keeps its text and its name, and the new register follows it.
            places.stale = {*places.stale} - {old}
            moved = {*ir.cone(self._values)} - {old}
            for user in self._source.fed_by(name):
                if user.node in above and (user.parent or user).node not in moved:
                    self._put(user, above, ())
        else:
            self._put(maker, above, () if stays else above)

    def _put(self, at: Occurrence, above: Container[Node], stale: Collection[Node]) -> None:
        """Where the new value cannot be written, the texts that use the old one get theirs."""
        span = self._source.expanded(at.tree.sourceRange)
        if at.context.item.syntax in self._places.dismantled:
            self._lift(at, above, stale)
            return
        if span and self._draft.covers(span):
            return
        before = self._draft.copy()
        try:
            is_needed = self._stays and isinstance(at, Assignment) and at.is_output
            if is_needed or not self._places.may_edit(at):
                raise UnwritableError(_NEEDED_AS_IT_IS)
            if self._is_first_lane(at):
                self._places.put(at, self._places.changed(at.node), stale)
        except UnwritableError as error:
            self._draft.restore(before)
            try:
                self._lift(at, above, stale)
            except UnwritableError:
                raise error from None

    def _lift(self, at: Occurrence, above: Container[Node], stale: Collection[Node]) -> None:
        users = [each for each in self._source.fed_by(at) if each.node in above]
        self._tries -= len({self._position(each) for each in users})
        if not users or self._tries < 0:
            raise UnwritableError("nothing that uses the value can take the new one")
        for user in sorted(users, key=self._position):
            self._put(user, above, stale)

    def _put_at_ports(self, scope: Scope, old: Node, new: Node) -> bool:
        """Where only operands change, and they come through ports, the parent can change them."""
        old, new = (ir.unextended(each)[0] for each in (old, new))
        if type(old) is not type(new) or len(old.operands) != len(new.operands):
            return False
        pairs = (map(ir.unextended, pair) for pair in zip(old.operands, new.operands, strict=True))
        wanted = {a: b for (a, _), (b, _) in pairs if a is not b}
        for each in scope.callers:
            ports = [port for port in each.ports if not port.is_output]
            cores = {ir.unextended(port.node)[0] for port in ports}
            if not wanted or any(a not in cores or a.width != b.width for a, b in wanted.items()):
                return False
            if all(map(self._places.may_edit, ports)):
                for port in ports:
                    (value,) = ir.substitute([port.node], wanted)
                    if value is not port.node and self._is_first_lane(port):
                        self._places.put(port, value, ())
                return True
        return False

    def _widest(self, at: Occurrence) -> Occurrence:
        """A comparison of a value that becomes an extension needs no extension."""
        around = at.parent
        is_test = isinstance(around, Expression) and binding_of(around.tree) in (EQUALITY, ORDER)
        is_extended = isinstance(self._places.changed(at.node), ir.Extend)
        return around if around and is_test and is_extended else at

    def _is_first_lane(self, at: Occurrence) -> bool:
        """Text that several instances, turns or calls share is written once."""
        written = getattr(at, "written", None)
        key = (type(at), self._position(at), written and written[0].signal.symbol.location.offset)
        is_first = key not in self._draft.made
        self._draft.made[key] = at
        return is_first

    def _reached(self, at: Occurrence) -> Occurrence:
        """Text that stays is changed where it is instantiated. Wires must be declared in order."""
        ports = (port for scope in at.context.scope.callers for port in scope.ports[:1])
        return next(filter(self._places.may_edit, (at, *ports)), at)

    def _position(self, at: Occurrence) -> tuple[str, int, int]:
        span = self._source.expanded(at.tree.sourceRange)
        return (span.path, span.start, -span.end) if span else ("", 0, 0)


def _setter(maker: Occurrence) -> Occurrence | None:
    """What gives the whole of a maker's value to a wire that is no port."""
    at = maker.parent if isinstance(maker, Expression) else maker
    if not isinstance(at, Assignment | Phi) or at.nonblocking or at.parent:
        return None
    body = at.context.scope.outward[-1].symbol
    is_port = at.context.scope.is_call or any(
        body.findPort(b.signal.symbol.name) for b in at.written
    )
    return None if is_port else at


def _is_wiring(node: Node) -> bool:
    core = ir.unextended(node)[0]
    return isinstance(core.value if isinstance(core, ir.Slice) else core, ir.Leaf | ir.Const)
