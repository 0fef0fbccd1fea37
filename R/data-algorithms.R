# Each algorithm's usual name and status. They follow from its canonical name alone, so stored
# results get today's status.

# In the order in which the answer takes them up.
statuses <- c(
  deployed = "browsers and TLS libraries offer it by default today",
  standardised = "its post-quantum algorithm is a NIST standard",
  selected = "NIST has selected it for a standard",
  experimental = "it is a candidate, an earlier draft of a standard, or a non-standard hybrid",
  classical = "a quantum computer could break it"
)

# `name` and `status` for each canonical name. One that is not known keeps its name and has none.
look_up_algorithms <- function(canonical) {
  known <- remembered(constants, "algorithms", {
    utils::read.csv(system.file("extdata", "algorithms.csv", package = "pqshake"))
  })
  patterns <- paste0("^", known$pattern, "$")
  row_of <- \(name) match(TRUE, vapply(patterns, grepl, NA, name, perl = TRUE))
  look_up <- function(name) {
    parts <- if (is.na(row_of(name))) strsplit(name, "_", fixed = TRUE)[[1]] else name
    rows <- map_int(parts, row_of)
    if (anyNA(rows) || !length(rows) %in% 1:2) {
      return(c(name, NA))
    }
    names <- unlist(map2(rows, parts, \(row, part) sub(patterns[row], known$name[row], part)))
    # Hybrids with such names are the Open Quantum Safe project's own, whatever their parts.
    c(paste(names, collapse = "/"), if (length(rows) == 1) known$status[rows] else "experimental")
  }
  distinct <- unique(as.character(canonical))
  found <- vapply(distinct, function(name) {
    remembered(constants, list("algorithm", name), look_up(name))
  }, character(2), USE.NAMES = FALSE)
  tibble(name = found[1, ], status = found[2, ])[match(canonical, distinct), ]
}

# The cells with usual names in place of canonical ones, to make labels from.
with_usual_names <- function(cells) {
  columns <- intersect(c(algorithm_factors, "issuer"), names(cells))
  cells <- mutate(cells, across(all_of(columns), \(canonical) look_up_algorithms(canonical)$name))
  # Any two programs are given the algorithms, and may have used none.
  unproved <- which(or_else(cells[["is_unproved"]], FALSE))
  for (column in columns[length(unproved) > 0]) {
    cells[[column]][unproved] <- paste(cells[[column]][unproved], "(not proved)")
  }
  # A chain is a number of certificates, or its issuers' algorithms with slashes between them.
  if (is.character(cells[["chain"]])) {
    chains <- unique(cells$chain[!is.na(cells$chain)])
    issuers <- map(strsplit(chains, "/", fixed = TRUE), \(each) look_up_algorithms(each)$name)
    cells$chain <- map_chr(issuers, paste, collapse = "/")[match(cells$chain, chains)]
  }
  cells
}
