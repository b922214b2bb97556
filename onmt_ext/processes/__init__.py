"""Other processes, on any platform.

They start afresh through loky, which does not run the user's script again as `multiprocessing`
does. So a script that calls us needs no `if __name__ == "__main__"`.
"""
