# Compiling functions that run a few times takes longer than it saves.
invisible(compiler::enableJIT(0))
source(file.path("..", "..", "reports", "load.R"))

# The tests see what the code sees: its imports, and the functions that it does not export.
internal <- environment(analyse)
list2env(as.list(parent.env(internal)), environment())
list2env(as.list(internal), environment())
