"""The emulated network and the processes on it, inside private namespaces."""
