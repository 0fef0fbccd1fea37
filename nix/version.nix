builtins.head (
  builtins.match ''.*__version__ = "([^"]+)".*'' (builtins.readFile ../src/pqshake/__init__.py)
)
