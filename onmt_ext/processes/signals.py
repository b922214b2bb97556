"""The signals that ask a process to stop, on this platform."""

import signal


def stop_signals() -> list[signal.Signals]:
    """Without any that is ignored, as SIGHUP is under `nohup`."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    known = [signal.Signals[name] for name in names if name in signal.Signals.__members__]
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]
