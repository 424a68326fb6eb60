"""A cell worker's life: it takes one request at a time until the server kills it."""

import contextlib
import gc
import os
import sys
from typing import Any, NamedTuple, NoReturn

from aleph._core import Link
from aleph._worker import interrupts
from aleph._worker.actions import Actions
from aleph._worker.guard import Guard, RefusedError
from aleph._worker.namespace import Namespace
from aleph._worker.output import Output, printable

_RESERVE_BYTES = 8 << 20


class _Result(NamedTuple):
    ending: str
    value: str | None = None
    error: str = ""


class Worker:
    def __init__(self, link: Link, readable: list[str]) -> None:
        self._link = link
        self._guard = Guard(readable)
        self._namespace = Namespace(link, self._guard)
        self._actions = Actions(link, self._namespace, self._guard)
        self._outputs = Output(link, "stdout"), Output(link, "stderr")
        # Given up when memory runs out, so that the error can still be reported.
        self._reserve = bytes(_RESERVE_BYTES)
        self._pid = os.getpid()

    def serve(self, protection: dict[str, bool]) -> NoReturn:
        interrupts.install()
        # Collections would otherwise write to pages that the checkpoint shares.
        gc.freeze()
        self._link.say_ready(protection)
        while True:
            try:
                request, attachment = self._link.receive()
            except OSError:
                # The server has let go of this copy. An orderly exit would first free every variable.
                os._exit(0)
            self._handle(request, attachment)

    def _handle(self, request: dict[str, Any], attachment: Any) -> None:
        match request["kind"]:
            case "bind":
                self._namespace.context.bind(request["name"], attachment, request["is_table"])
            case "shape":
                self._namespace.context.shape(request["form"], attachment)
            case "fork":
                self._leave_checkpoint(attachment)
            case "dump":
                self._dump(request, attachment)
            case "act":
                self._act(request["action"], attachment, request["rules"])

    def _fork(self, socket: int) -> bool:
        """Whether this is the copy, whose link is now `socket`. If there is none, the server sees the socket close."""
        # A fork seeds the generator anew.
        random = sys.modules.get("random")
        state = random.getstate() if random else None
        try:
            is_copy = os.fork() == 0
        except OSError:
            is_copy = False
        if not is_copy:
            os.close(socket)
            return False
        if random:
            random.setstate(state)
        self._pid = os.getpid()
        self._link.switch_to(socket)
        return True

    def _leave_checkpoint(self, socket: int) -> None:
        if self._fork(socket):
            self._link.say_ready(None)

    def _dump(self, request: dict[str, Any], socket: int) -> None:
        if not request["in_fork"]:
            self._write_dump(request, socket)
            os.close(socket)
        elif self._fork(socket):
            gc.disable()
            self._write_dump(request, socket)
            os._exit(0)

    def _write_dump(self, request: dict[str, Any], socket: int) -> None:
        # The server learns of a failure when the socket closes before the dump is done.
        with contextlib.suppress(BaseException), self._guard:
            from aleph._worker.dumping import Dumper

            Dumper(self._namespace, socket).dump(request["only_small"], request["skipped"])

    def _act(self, action: dict[str, Any], attachment: Any, rules: dict[str, Any]) -> None:
        self._namespace.begin(rules)
        sys.stdout, sys.stderr = (output.reopened() for output in self._outputs)
        result = self._perform(action, attachment, rules)
        if os.getpid() != self._pid:
            # The cell forked, and this is its child.
            os._exit(0)
        if action["kind"] == "run" and result.ending != "out_of_memory" and not rules["values_as_data"]:
            try:
                self._publish_context()
            except Exception as raised:
                result = self._explain(raised)._replace(value=result.value)
        self._report(result)
        # A warning between cells, such as the one about forking with threads, is nobody's output.
        sys.stdout = sys.__stdout__
        sys.stderr = sys.__stderr__

    def _perform(self, action: dict[str, Any], attachment: Any, rules: dict[str, Any]) -> _Result:
        try:
            with self._guard:
                value = interrupts.allow_during(self._actions.perform, action, attachment, rules)
        except RefusedError as refusal:
            return _Result("refused", error=str(refusal))
        except BaseException as raised:
            return self._explain(raised)
        return _Result("finished", value=value)

    def _publish_context(self) -> None:
        context = self._namespace.context
        if context.publish() and context.is_collection():
            self._namespace.toolkit.notices.add("ctx is read as indented JSON; for plain lines, join them first")

    def _report(self, result: _Result) -> None:
        for output in self._outputs:
            output.flush()
        if result.error:
            self._link.write("error", printable(result.error))
        if result.value:
            self._link.write("value", printable(result.value))
        done = {"kind": "done", "ending": result.ending, "has_value": result.value is not None}
        self._link.send(done | self._namespace.end())

    def _explain(self, error: BaseException) -> _Result:
        sources = self._namespace.sources
        if _is_out_of_memory(error):
            self._reserve = b""
            shown = error if isinstance(error, MemoryError) else MemoryError()
            return _Result("out_of_memory", error=sources.traceback(shown))
        return _Result("raised", error=sources.traceback(error) + self._namespace.toolkit.usage(error))


def _is_out_of_memory(error: BaseException) -> bool:
    # The bindings panic when Python cannot make an object for them.
    return isinstance(error, MemoryError) or (type(error).__name__ == "PanicException" and "is null" in str(error))
