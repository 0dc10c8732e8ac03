"""Compile each shader once: across threads, and across runs."""

import threading
import weakref

import msgspec

from shaderblame import cache
from shaderblame.compilers import Compiler
from shaderblame.compilers.prebuilt import Prebuilt, source_digest
from shaderblame.compilers.signatures import crash
from shaderblame.isolation import Cause, Died, Limits
from shaderblame.model import Binary, Fault, Shader, Target, Verdict


class Outcome(msgspec.Struct):
    binary: Binary | None = None
    fault: tuple[Verdict, str, str] | None = None


class Builds:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.locks: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self.locks_lock = threading.Lock()
        self.unsaved: dict[str, Outcome] = {}
        """Failures that may be this machine's or this moment's: they hold for one run only."""

    def binary(self, compiler: Compiler, shader: Shader, target: Target) -> Binary:
        name = shader.name if isinstance(compiler, Prebuilt) else ""  # a folder goes by name, not content
        key = cache.key("compile", compiler.identity, target, source_digest(shader), name)
        with self.locks_lock:
            lock = self.locks.setdefault(key, threading.Lock())
        with lock:
            outcome = self.unsaved.get(key) or self.recall(key) or self.compile(key, compiler, shader, target)
        if outcome.fault:
            raise Fault(*outcome.fault)
        assert outcome.binary
        return outcome.binary

    def recall(self, key: str) -> Outcome | None:
        stored = cache.load(key)
        return None if stored is None else msgspec.msgpack.decode(stored, type=Outcome)

    def compile(
        self, key: str, compiler: Compiler, shader: Shader, target: Target, retry: bool = True
    ) -> Outcome:
        try:
            outcome, lasting = Outcome(compiler.compile(shader, target, self.limits)), True
        except Fault as fault:
            outcome, lasting = Outcome(fault=fault.args), fault.verdict is not Verdict.UNSUPPORTED
        except Died as death:
            if retry and death.cause is Cause.KILLED:
                return self.compile(key, compiler, shader, target, retry=False)
            outcome, lasting = Outcome(fault=fault_of(death).args), death.cause is Cause.CRASH
        if lasting:
            cache.save(key, msgspec.msgpack.encode(outcome))
        else:
            self.unsaved[key] = outcome
        return outcome


def fault_of(death: Died) -> Fault:
    if death.cause is Cause.TIMEOUT:
        return Fault(Verdict.TIMEOUT, f"the compiler {death}", "the compiler hangs")
    if death.cause is Cause.KILLED:
        return Fault(Verdict.UNSUPPORTED, f"the compiler {death}, from outside")
    return crash(death.output, death.reason)
