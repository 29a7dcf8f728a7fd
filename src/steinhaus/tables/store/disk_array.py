"""The former names of `io.scratch` and `io.disk_array`, until their callers import those."""

from steinhaus.io.disk_array import ArrayBuilder as Recorder
from steinhaus.io.disk_array import DiskArray, mapped
from steinhaus.io.scratch import MemoryBudget, scratch_folder

__all__ = ["DiskArray", "MemoryBudget", "Recorder", "mapped", "scratch_folder"]
