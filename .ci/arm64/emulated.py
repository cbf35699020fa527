"""A pytest plugin: programs are built for ARM64 in this process, and run in an emulated one.

Building and the reference interpreter would take most of the time under emulation. The other
process has the real runtime, so it links the code, starts the thread pool and calls LAPACK.
It is this file, run by the Python that ARM64_PYTHON names.
"""

import itertools
import multiprocessing
import os
import subprocess
import sys
import threading
from multiprocessing.connection import Connection

from eqsat.runtime import jit
from eqsat.runtime.executable import Executable


def serve(connection):
    connection.send(jit.host_target())
    programs = {}
    while request := connection.recv():
        number, binary, arguments = request
        try:
            if binary:
                programs[number] = Executable(*binary)
            connection.send((programs[number]._run(arguments), programs[number]._counters))
        except Exception as error:
            connection.send(error)


class Emulator:
    def __init__(self):
        self.calls = 0
        self._lock = threading.Lock()
        self._start()

    def _start(self):
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            command = [os.environ["ARM64_PYTHON"], __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        self.target = self._connection.recv()
        self._loaded = set()

    def run(self, number, binary, arguments):
        with self._lock:
            self.calls += 1
            self._connection.send((number, None if number in self._loaded else binary, arguments))
            self._loaded.add(number)
            try:
                reply = self._connection.recv()
            except EOFError:
                status = self._process.wait()
                self._start()  # for the tests that follow
                raise RuntimeError(f"the ARM64 process ended with status {status}") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def stop(self):
        self._connection.send(None)
        self._process.wait()


def pytest_configure(config):
    emulator, numbers = Emulator(), itertools.count()
    assert not emulator.target.is_x86, "ARM64_PYTHON is not an ARM64 Python"

    def load(self, binary, checks_bounds=False, foreign=None):
        self._parameters, self._donors = binary.parameters, binary.donors
        self._results = binary.results[:-1] if checks_bounds else binary.results
        self._timed, self._emulated = binary.timed, (next(numbers), (binary, checks_bounds))

    def run(self, arguments, given=(), converted=tuple):
        results, self._counters = emulator.run(*self._emulated, converted(arguments))
        for output, result in zip(given, results, strict=False):
            if output is not None:
                output[...] = result
        return results

    class Summary:
        def pytest_terminal_summary(self, terminalreporter):
            terminalreporter.line(f"{emulator.calls} calls ran on {emulator.target.cpu}")

    jit.host_target = lambda: emulator.target  # before any module imports the name
    Executable.__init__, Executable._run = load, run
    config.pluginmanager.register(Summary())
    config.add_cleanup(emulator.stop)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
