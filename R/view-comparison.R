# Each arm beside its baseline, named for a reader. `scope` is "cell" for each network by itself,
# or "mix" for all users together. A mix goes by the number of its first cell.

# Names made only of what tells an arm from the others in its setting.
subject_names <- function(cells, columns, shared) {
  full <- as.character(cells$name)
  for (column in shared) {
    values <- key_of(cells, column)
    cells[[column]][values == values[cells$baseline]] <- NA
  }
  algorithms <- describe(cells, intersect(algorithm_factors, columns), separator = " + ")
  variants <- describe(cells, setdiff(columns, algorithm_factors))
  names <- coalesce(as.character(cells[["label"]]), join_names(algorithms, variants))
  keys <- paste(cells$baseline, names)
  ifelse(names == "" | keys %in% keys[duplicated(keys)], full, names)
}

# One row for each cell or mix, with its own times. The `setting` is what it shares with its
# `reference`, and the `subject` is the rest. `rank` is the place in `statuses` of the least
# settled algorithm that it brings, and one that differs in a single algorithm has its `status`.
named_arms <- function(analysis, scope = "cell") {
  remembered(analysis$cache, list("named arms", scope), name_arms(analysis, scope))
}

name_arms <- function(analysis, scope) {
  cells <- with_columns(with_usual_names(analysis$cells), "label", NA_character_)
  networks <- if (nlevels(cells$network) > 1) as.character(cells$network) else ""
  arms <- if (scope == "mix") analysis$mixes else mutate(analysis$tail, where = networks)
  columns <- varying(cells, analysis$factors$arm)
  shared <- varying(cells[cells$baseline, ], columns)
  differs <- \(column) key_of(cells, column) != key_of(cells[cells$baseline, ], column)
  ranks <- map(algorithm_factors, function(column) {
    rank <- match(look_up_algorithms(analysis$cells[[column]])$status, names(statuses))
    replace(rank, !differs(column), NA)
  })
  rank <- do.call(pmax, c(ranks, na.rm = TRUE))
  alone <- Reduce(`+`, map(columns, differs), 0) == 1
  mutate(
    arms,
    reference = .env$cells$baseline[cell],
    setting = in_order(join_names(describe(.env$cells, shared)[reference], where)),
    subject = in_order(subject_names(.env$cells, columns, shared)[cell]),
    status = replace(names(statuses)[.env$rank], !alone, NA)[cell],
    rank = coalesce(.env$rank[cell], length(statuses) + 1L)
  )
}

# The rows of `comparison` in one scope, with the names of named_arms().
named_differences <- function(analysis, scope = "cell", comparison = analysis$comparison) {
  arms <- named_arms(analysis, scope)
  rows <- select(comparison[comparison$scope == scope, ], !any_of(c("setting", "against")))
  bind_cols(
    rows, arms[match(rows$cell, arms$cell), c("setting", "subject", "status", "rank")],
    against = as.character(arms$subject[match(rows$reference, arms$cell)])
  )
}

# A field of the table of statistics, such as its "title" or its "phrase".
statistic_field <- function(analysis, statistic, field) {
  analysis$statistics[[field]][match(statistic, analysis$statistics$statistic)]
}

# For each cell, the known kind of cause that most of its samples have, or else NA. Where some did
# not succeed, only those count.
usual_causes <- function(analysis, among = TRUE) {
  samples <- samples_with(analysis, "cause_kind")[among, ]
  unname(map_chr(split(samples, factor(samples$cell, analysis$cells$cell)), function(own) {
    kinds <- own$cause_kind[own$status != "ok" | all(own$status == "ok")]
    counts <- table(kinds[kinds != "unknown"])
    c(names(which(counts > length(kinds) / 2)), NA_character_)[1]
  }))
}

result_names <- function(analysis) {
  name_runs(analysis$runs)
}
