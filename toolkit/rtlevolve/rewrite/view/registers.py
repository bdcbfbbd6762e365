"""Registers in the usual shape: perhaps a reset, perhaps an enable, and one next value."""

from dataclasses import dataclass

from rtlevolve.rewrite.view.dataflow import Assignment, Guard, If, Module, Process, Signal


@dataclass(frozen=True)
class Register:
    signal: Signal
    process: Process
    load: Assignment
    reset: Assignment | None
    """Sets a constant, and outranks the load."""

    @property
    def enables(self) -> tuple[Guard, ...]:
        return self.load.guards[1:] if self.reset else self.load.guards

    @property
    def timing(self) -> object:
        """Equal for registers that are reset and loaded at the same moments."""
        events = tuple((edge, event.key) for edge, event in self.process.events)
        guards = tuple((guard.condition.key, guard.arm) for guard in self.load.guards)
        return events, guards, self.reset is None


def plain_registers(module: Module) -> dict[Signal, Register]:
    found = (_register(signal) for signal in module.signals if signal.is_register)
    return {register.signal: register for register in found if register}


def _register(signal: Signal) -> Register | None:
    load, *resets = reversed(signal.drivers)
    process = load.process
    if process is None or len(resets) > 1 or signal.initial or signal.array or signal.is_local:
        return None
    for each in signal.drivers:
        if not each.whole or each.kind != "nonblocking" or each.in_loop or each.item.scope:
            return None
        if each.process is not process or not all(isinstance(g.decision, If) for g in each.guards):
            return None
    if not resets:
        return Register(signal, process, load, None) if len(process.events) == 1 else None
    (reset,) = resets
    if reset.value.written.op != "const" or len(reset.guards) != 1 or not load.guards:
        return None
    outranks = load.guards[0] == Guard(reset.guards[0].decision, 1) and not reset.guards[0].arm
    return Register(signal, process, load, reset) if outranks else None
