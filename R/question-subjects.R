# The findings of the reports about one subject: broken paths, operations, capacity and stacks.

most_noise_pct <- 50

find_breakage <- function(analysis) {
  rows <- filter(summarise_breakage(analysis), remedy == "", outcome != "unsupported")
  if (any(rows$path != "sound path")) rows <- filter(rows, path != "sound path" | ok < n)
  counts <- group_by(rows, handshake) |>
    summarise(
      paths = n(), hangs = sum(outcome == "hangs"), fails = sum(outcome == "fails"),
      late = sum(outcome == "late")
    )
  causes <- count(filter(rows, ok < n, !is.na(cause_kind)), cause_kind, sort = TRUE)
  all <- summarise_breakage(analysis)
  broken <- rows$cell[rows$ok < rows$n]
  c(
    finding("breakage", nrow(counts) > 0, counts = counts),
    finding("breakage_causes", nrow(causes) > 0, causes = causes),
    finding(
      "mended", length(broken) > 0 && any(all$remedy != ""),
      broken = length(broken), mended = sum(broken %in% all$without[all$mends])
    )
  )
}

find_path_remedies <- function(analysis) {
  rows <- summarise_path_remedies(analysis)
  group_findings("path_remedy", rows, rows$remedy)
}

find_start_up <- function(analysis) {
  rows <- filter(summarise_operations(analysis), is.finite(median_ms))
  timed <- filter(rows, !is.na(start_up_ms))
  finding(
    "start_up", nrow(timed) > 0, rows = timed, idle_ms = rows$median_ms[rows$family == "none"]
  )
}

# What is deployed, and for each family the algorithms whose operations take least and most in all.
find_operations <- function(analysis) {
  cells <- analysis$cells
  rows <- summarise_operations(analysis) |>
    filter(is.finite(median_ms), family != "none", cells$network[cell] == cells$network[1]) |>
    mutate(algorithm = cells$algorithm_name[cell])
  deployed <- rows[look_up_algorithms(cells$group[rows$cell])$status %in% "deployed", ]
  # Whole commands are no parts of one handshake, so they have no sum.
  totals <- group_by(filter(rows, is.na(start_up_ms)), family, algorithm) |>
    summarise(total_ms = sum(median_ms), operations = n(), .groups = "drop_last") |>
    filter(operations == max(operations, 0)) |>
    arrange(total_ms) |>
    ungroup()
  c(
    finding("deployed", nrow(deployed) > 0, rows = filter(deployed, algorithm == algorithm[1])),
    group_findings("operations", totals, totals$family)
  )
}

# The most settled arm, and the one with the lowest rate.
find_capacity <- function(analysis) {
  rows <- summarise_capacity(analysis)
  rank <- match(look_up_algorithms(analysis$cells$group[rows$cell])$status, names(statuses))
  shown <- unique(c(head(order(rank), 1), which.min(rows$per_core_per_s)))
  row_findings("capacity", rows[shown, ])
}

find_working_pairs <- function(analysis) {
  cells <- stack_cells(analysis)
  arm <- key_of(cells, analysis$factors$arm)
  works <- tapply(analysis$summary$ok > 0, in_order(arm), any)
  broken <- cells[match(names(works)[!works], arm), c("suite", "pair")]
  finding("pairs", TRUE, tried = length(works), broken = broken)
}

# The spread of the median on the mildest network, and of the mean on the harshest.
find_spread <- function(analysis) {
  spread <- stack_spread(analysis)
  kind <- paste(analysis$cells$protocol[spread$cell], spread$statistic)
  mildest <- spread$statistic == "median" & !duplicated(kind)
  chosen <- which(mildest | spread$statistic == "mean" & !duplicated(kind, fromLast = TRUE))
  for_each(chosen, function(index) {
    row <- spread[index, ]
    is_noise <- row$noise_pct > most_noise_pct || row$p >= significance
    finding(if (is_noise) "spread_noise" else "spread", TRUE, row = row)
  })
}
