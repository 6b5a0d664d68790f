"""strays.py ADDRESS PORT SEED: connections that are silent, slow, wrong, oversized or cut short."""

import contextlib
import os
import random
import socket
import struct
import sys
import time

address, chance = (sys.argv[1], int(sys.argv[2])), random.Random(sys.argv[3])


def connect(greeting):
    connection = socket.create_connection(address, timeout=10)
    with contextlib.suppress(OSError):  # it may be turned away at any point
        connection.sendall(greeting)
    return connection


greetings = [b"GET / HTTP/1.1\r\n\r\n", b"SSH-2.0-scanner\r\n", b"\xff" * (4 << 20), bytes(64)]
for order in "<>":
    for length in (1, 40, 1 << 16, 1 << 30):
        greetings.append(struct.pack(f"{order}I", length) + chance.randbytes(min(length, 1 << 16)))
connect(b"").close()
connect(b"\0\0").close()
kept = [connect(greeting) for greeting in greetings + [b""] * 100]
slow = connect(b"\0")
print("connected", flush=True)
while not os.path.exists("release"):
    time.sleep(0.1)
    with contextlib.suppress(OSError):
        slow.send(b"\0")
