"""A worker process: answers one request at a time, until its standard input closes.

The limits are the kernel's, so they also hold inside the engines' native code.
"""

import os
import pickle
import resource
import signal
import sys

from probing.expressions import engines


def main(cpu_seconds: float, memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an engine prints must not end up in a reply
    while head := requests.read(4):
        body = requests.read(int.from_bytes(head))
        try:
            request = pickle.loads(body)
            # Nothing handles SIGPROF, so it ends the process wherever that is.
            signal.setitimer(signal.ITIMER_PROF, 0 if request[0] == "load" else cpu_seconds)
            kind, reply = engines.answer(*request)
        except MemoryError:
            kind = engines.OVERRUN
            reply = f"needed more than {memory_bytes >> 20} MiB of memory".encode()
        except Exception as error:  # the data cannot be read here
            kind, reply = engines.FAILED, repr(error)[:4096].encode(errors="replace")
        signal.setitimer(signal.ITIMER_PROF, 0)
        replies.write(kind.encode() + len(reply).to_bytes(4) + reply)
        replies.flush()


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
