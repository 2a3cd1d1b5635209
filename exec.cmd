@rem The scripts in package.json use the shell's `exec`, so that a signal to npm reaches the node.
@rem Windows has no such command, and finds this file instead.
@%*
