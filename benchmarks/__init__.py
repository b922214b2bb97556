"""Our commands against OpenNMT-py's. See docs/speed.md."""
