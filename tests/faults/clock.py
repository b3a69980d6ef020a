"""Runs inside a replica, and moves its wall clock. The monotonic clocks stay true."""

import sys
import threading
import time
from pathlib import Path


def set_offset(path, seconds):
    (new := path.with_suffix(".new")).write_text(str(seconds))
    new.replace(path)


def follow(path):
    """From now on, the clock is off by as many seconds as the file says."""
    sys.modules["pytest"] = None  # time_machine would import it, and so slow every start
    import time_machine

    clock, offset = time_machine.travel(time.time()).start(), 0

    def catch_up():
        nonlocal offset
        wanted = int(Path(path).read_text())
        clock.shift(wanted - offset)
        offset = wanted

    def keep_up():
        while True:
            time.sleep(0.25)
            catch_up()

    time.time()  # the moved clock ticks from its first reading
    catch_up()
    threading.Thread(target=keep_up, daemon=True).start()
