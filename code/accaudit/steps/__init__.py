"""The things that a kernel does to a sum, one class each.

A step holds all of its behaviour: its bound, its simulation, the inputs that trigger it, and its
remedy.
"""

from accaudit.steps.kernel import Kernel
from accaudit.steps.simulation import Simulator, Sums
from accaudit.steps.step import Fault, Kind, Register, Step
