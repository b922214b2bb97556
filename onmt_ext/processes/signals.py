"""The signals that ask a process to stop, on this platform."""

import signal


def stop_signals() -> list[signal.Signals]:
    """Under `nohup`, SIGHUP stays ignored."""
    known = signal.Signals.__members__
    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if name in known]
    if "SIGHUP" in names and signal.getsignal(known["SIGHUP"]) == signal.SIG_IGN:
        names.remove("SIGHUP")
    return [known[name] for name in names]
