"""capture.py INTERFACE PORT: when its input ends, prints the packets that had that TCP port."""

import contextlib
import socket
import struct
import sys

EVERY_PROTOCOL = 3
tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(EVERY_PROTOCOL))
tap.bind((sys.argv[1], 0))
tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
tap.setblocking(False)
print("ready", flush=True)
sys.stdin.read()
with contextlib.suppress(BlockingIOError):
    while packet := tap.recv(1 << 17):
        if packet[23] == socket.IPPROTO_TCP and int(sys.argv[2]) in struct.unpack(
                "!HH", packet[34:38]):
            sys.stdout.buffer.write(packet)
