# Attaches pqshake's R functions without installing them: source() this file from anywhere.
# It writes nothing, so it works from a read-only folder.
local({
  sourced <- Filter(Negate(is.null), lapply(sys.frames(), function(frame) frame$ofile))
  root <- dirname(dirname(normalizePath(sourced[[length(sourced)]])))
  declared <- parseNamespaceFile(basename(root), dirname(root))

  imports <- new.env(parent = baseenv())
  for (import in declared$imports) {
    package <- import[[1]]
    for (name in if (is.list(import)) import[[2]] else getNamespaceExports(package)) {
      assign(name, getExportedValue(package, name), imports)
    }
  }

  code <- new.env(parent = imports)
  code$templates_dir <- file.path(root, "reports")
  for (file in list.files(file.path(root, "R"), "[.]R$", full.names = TRUE)) {
    eval(parse(file, encoding = "UTF-8", keep.source = FALSE), code)
  }

  if ("pqshake" %in% search()) detach("pqshake")
  exports <- c(declared$exports, ls(code, pattern = declared$exportPatterns))
  attach(mget(exports, code), name = "pqshake", warn.conflicts = FALSE)
})
