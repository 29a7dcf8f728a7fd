"""From a kernel's Python to an object file. It is imported only when there is one to compile."""
