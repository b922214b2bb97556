"""All that exists only for the sake of OpenNMT-py: its other options, its names and its files."""
