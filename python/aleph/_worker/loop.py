"""A cell worker's life: it takes one request at a time until the server kills it."""

import gc
import os
import sys
from typing import Any, NoReturn

from aleph._core import Link
from aleph._worker import interrupts
from aleph._worker.actions import Actions
from aleph._worker.guard import Guard, RefusedError
from aleph._worker.namespace import Namespace
from aleph._worker.output import Output, printable
from aleph._worker.tracebacks import Sources

_RESERVE_BYTES = 8 << 20


class Worker:
    def __init__(self, link: Link, readable: list[str]) -> None:
        self._link = link
        self._guard = Guard(readable)
        self._sources = Sources()
        self._namespace = Namespace(link, self._guard)
        self._actions = Actions(link, self._namespace, self._guard, self._sources)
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
            self._handle(*self._link.receive())

    def _handle(self, request: dict[str, Any], attachment: Any) -> None:
        match request["kind"]:
            case "bind":
                self._namespace.context.bind(request["name"], attachment, request["is_table"])
            case "shape":
                self._namespace.context.shape(request["form"], attachment)
            case "fork":
                self._fork(attachment)
            case "act":
                self._act(request["action"], attachment, request["rules"])

    def _fork(self, socket: int) -> None:
        """Leave a copy that waits on `socket`. If that fails, the server sees the socket close."""
        random = sys.modules.get("random")
        state = random.getstate() if random else None
        try:
            is_copy = os.fork() == 0
        except OSError:
            is_copy = False
        if not is_copy:
            os.close(socket)
            return
        if random:
            random.setstate(state)
        self._pid = os.getpid()
        self._link.switch_to(socket)
        self._link.say_ready(None)

    def _act(self, action: dict[str, Any], attachment: Any, rules: dict[str, Any]) -> None:
        namespace, actions = self._namespace, self._actions
        namespace.begin(rules)
        sys.stdout, sys.stderr = (output.reopened() for output in self._outputs)
        value, ending, error = None, "finished", ""
        try:
            with self._guard:
                value = interrupts.allow_during(actions.perform, action, attachment, rules)
        except RefusedError as refusal:
            ending, error = "refused", str(refusal)
        except BaseException as raised:
            ending, error = self._explain(raised)
        if os.getpid() != self._pid:
            # The cell forked, and this is its child.
            os._exit(0)
        if ending != "out_of_memory" and not rules["values_as_data"] and action["kind"] == "run":
            try:
                if namespace.context.publish() and namespace.context.is_collection():
                    namespace.toolkit.notices.add("ctx is read as indented JSON; for plain lines, join them first")
            except Exception as raised:
                ending, error = self._explain(raised)
        for output in self._outputs:
            output.flush()
        if error:
            self._link.write("error", printable(error))
        if value:
            self._link.write("value", printable(value))
        self._link.send({"kind": "done", "ending": ending, "has_value": value is not None, **namespace.end()})
        # A warning between cells, such as the one about forking with threads, is nobody's output.
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__

    def _explain(self, error: BaseException) -> tuple[str, str]:
        # The bindings panic when Python cannot make an object for them.
        if isinstance(error, MemoryError) or (type(error).__name__ == "PanicException" and "is null" in str(error)):
            self._reserve = b""
            return "out_of_memory", self._sources.traceback(error if isinstance(error, MemoryError) else MemoryError())
        return "raised", self._sources.traceback(error) + self._namespace.toolkit.usage(error)
