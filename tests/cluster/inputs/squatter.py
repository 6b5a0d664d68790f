"""squatter.py NAME...: takes those names of local sockets that are free, and lets nobody in."""

import contextlib
import os
import socket
import sys
import time

kept = []
for name in sys.argv[1:]:
    listener, caller = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    with contextlib.suppress(OSError):
        listener.bind("\0" + name)
        listener.listen(0)
        caller.connect("\0" + name)  # which fills the queue
        kept += [listener, caller]
print("holding", len(kept) // 2, flush=True)
while not os.path.exists("release"):
    time.sleep(0.05)
