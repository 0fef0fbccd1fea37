"""One module per command. Each exports a click command named `command`."""
