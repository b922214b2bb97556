"""`onmt-ext NAME`, or `python -m onmt_ext NAME`: every command under one name."""

import sys
from importlib import import_module

from onmt_ext.cli import COMMANDS, Arguments, command
from onmt_ext.cli.help import versions
from onmt_ext.errors import UsageError, nearest


@command
def main(arguments: Arguments = None) -> None:
    first, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    name = first.removeprefix("onmt_").lstrip("-").replace("-", "_")
    if name in COMMANDS:
        import_module(COMMANDS[name]).main(rest)
    elif name == "version":
        print(versions())
    elif name in ("h", "help"):
        print("usage: onmt-ext NAME [flags]\n")
        for name, module in COMMANDS.items():
            print(f"  {name:<16}{str(import_module(module).__doc__).splitlines()[0]}")
        print("\n`onmt-ext NAME -h` lists its flags. Each is also a command, such as onmt_train.")
    else:
        raise UsageError(f"unknown command {first}; the nearest is {nearest(name, COMMANDS)}")


if __name__ == "__main__":
    main()
