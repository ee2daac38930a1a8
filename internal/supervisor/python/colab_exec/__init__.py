"""The supervisor: the part of colab-exec that lives on a runtime, next to the code that it runs.

It needs Python 3.9, ipykernel and what ipykernel depends on. `calls` is its interface.
"""

# Raised whenever a binary could misunderstand a supervisor that an older one started.
PROTOCOL = 1
