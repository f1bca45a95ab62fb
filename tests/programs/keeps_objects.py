"""Keeps more and more memory, from several kinds of Python frame. usage: keeps_objects.py MODE"""

import ctypes
import json
import sys
import threading
import time

STEPS = 400
kept = []
malloc = ctypes.CDLL(None).malloc


class Simulation:
    def step(self, index):
        time.sleep(0.001)
        kept.append(
            malloc(65536),  # @py-method
        )
        return index

    def run(self):
        for _ in self.steps():  # @py-run
            pass

    def steps(self):
        yield from map(self.step, range(STEPS))  # @py-through-native


def in_the_library():
    text = json.dumps("x" * 65536)
    for _ in range(STEPS):
        kept.append(json.loads(text))  # @py-library
        time.sleep(0.001)


def with_no_gil():
    for _ in range(STEPS):
        malloc(65536)  # @py-no-gil
        time.sleep(0.001)


mode = sys.argv[1]
if mode == "method":
    Simulation().run()  # @py-main
elif mode == "library":
    in_the_library()
else:
    worker = threading.Thread(target=with_no_gil)
    worker.start()
    worker.join()
