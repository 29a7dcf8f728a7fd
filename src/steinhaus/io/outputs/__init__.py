"""Outputs that change together or not at all, and never replace an input or somebody's work.

A job calls `plan_folder` or `plan_file` before it reads anything, and writes within `staged()`.
Commands import this package at their top, so it uses only the standard library.
"""

from steinhaus.io.outputs.endings import CSV_ENDINGS, is_workbook
from steinhaus.io.outputs.manifest import written_files
from steinhaus.io.outputs.plan import DefaultName, Outputs, plan_file, plan_folder, staged_file

__all__ = [
    "CSV_ENDINGS",
    "DefaultName",
    "Outputs",
    "is_workbook",
    "plan_file",
    "plan_folder",
    "staged_file",
    "written_files",
]
