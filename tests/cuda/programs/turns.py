"""Lets the tests import their frameworks side by side, and still have the card to themselves.

usage: turns.py MODULES SCRIPT [ARG...]   imports the modules, waits for its turn, runs the script
"""

import fcntl
import importlib
import os
import runpy
import sys
import time

for module in sys.argv[1].split(","):
    importlib.import_module(module)
lock = os.open(os.environ["CARD_LOCK"], os.O_RDONLY)
fcntl.flock(lock, fcntl.LOCK_EX)
time.sleep(0.3)  # the process before this one may still be giving its memory back
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
