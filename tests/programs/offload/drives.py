"""usage: drives.py LIBRARY FUNCTION [FIRST]   loads FIRST for all to see, and calls the function"""

import ctypes
import sys

for first in sys.argv[3:]:
    ctypes.CDLL(first, ctypes.RTLD_GLOBAL)
function = getattr(ctypes.CDLL(sys.argv[1]), sys.argv[2])
function.restype = ctypes.c_double
print(round(function()))  # @drives
