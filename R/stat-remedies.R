# Remedies that the run measured: two mixes that differ in one setting that an operator controls.

certificates_sent <- function(chain) {
  chain <- as.character(chain)
  if (grepl("^[0-9]+$", chain)) as.numeric(chain) else lengths(strsplit(chain, "/"))
}

# Each takes the two values, and names the change if it goes in the direction that can help.
remedy_names <- list(
  initcwnd = \(from, to) if (to > from) paste("raising initcwnd to", to),
  compression = \(from, to) if (from == "none") paste("compressing the certificates with", to),
  chain = function(from, to) {
    fewer <- certificates_sent(from) - certificates_sent(to)
    which <- if (certificates_sent(to) > 1) "part of the chain" else "the intermediate"
    if (fewer > 0) paste("leaving out", which, "(for clients that already have it)")
  },
  scts = \(from, to) if (to < from) paste("sending", count_of(to, "certificate timestamp")),
  ocsp = \(from, to) if (to == "false") "not stapling the OCSP response",
  mode = \(from, to) if (from == "full" && to %in% resumed_modes) "resuming the session"
)

# The pairs of mixes that differ only in `column`, where that is a remedy.
remedies_in <- function(column, analysis, mixes) {
  cells <- analysis$cells[mixes$cell, ]
  others <- setdiff(unlist(analysis$factors, use.names = FALSE), c("label", column))
  values <- cells[[column]]
  alike <- split(mixes$mix, key_of(cells, c("result", others)))
  pairs <- bind_rows(map(unname(alike), \(own) tidyr::expand_grid(mix = own, with = own)))
  if (nrow(pairs) > 0) {
    pairs <- filter(pairs, values[mix] != values[with])
    names <- map2(values[pairs$mix], values[pairs$with], remedy_names[[column]])
    mutate(pairs[lengths(names) > 0, ], remedy = as.character(unlist(names)))
  }
}

# Each mix with a remedy, beside the mix without it, for compare_pairs().
remedy_pairs <- function(analysis, mixes) {
  columns <- intersect(names(remedy_names), unlist(analysis$factors))
  none <- tibble(mix = integer(), with = integer(), remedy = character())
  found <- bind_rows(none, map(columns, remedies_in, analysis, mixes))
  mix_pairs(analysis, mixes, found$with, found$mix, remedy = found$remedy)
}

# What a remedy takes off the mean. If the baseline has the remedy too, as when both resume, only
# what is saved beyond the baseline's saving counts.
saved_by <- function(row, analysis) {
  mixes <- analysis$mixes
  two <- c(row$reference_mix, row$mix)
  pairs <- mix_pairs(analysis, mixes, two, mixes$baseline[two])
  if (any(analysis$cells$unlike[mixes$cells[[row$mix]]])) {
    return(no_estimate)
  }
  if (nrow(pairs) == 2 && diff(pairs$reference_mix) != 0) {
    added <- map_rows(pairs, function(pair) {
      both <- estimate_pair(analysis, pair)
      if (length(both$other) > 0) minus_estimate(both$one$mean, both$other$mean)
    })
    row <- if (all(lengths(added) > 0)) compare(added[[2]], added[[1]], 1 - row$level)
    row <- as.list(or_else(row, no_comparison))
  }
  one_row(estimate = row$reference_value - row$value, low = -row$high, high = -row$low)
}

# One row for each `mix` and the mix `with` a remedy for it: what that saves, and what it leaves.
summarise_remedies <- function(analysis) {
  rows <- filter(analysis$comparison, scope == "remedy", statistic == "mean")
  saved <- map_rows(rows, \(row) saved_by(row, analysis))
  left <- select(
    analysis$mixes[rows$mix, ], starts_with(c("added_median", "added_p95")), extra_round_trip_pct,
    spare_bytes
  )
  left[analysis$cells$unlike[rows$cell], startsWith(names(left), "added")] <- NA
  select(rows, mix = reference_mix, with = mix, remedy) |>
    bind_cols(named(bind_rows(no_estimate[0, ], saved), "saved_mean", "ms"), left) |>
    arrange(mix, extra_round_trip_pct, desc(saved_mean_ms))
}

# The mix that the answer is about: the costliest that is not another's remedy. A model of size
# comes after a real chain. Pages' times vary too much to choose by, so there the bytes do.
costliest_mix <- function(analysis) {
  mixes <- filter(analysis$mixes, !is.na(added_median_ms))
  plain <- !mixes$mix %in% analysis$remedies$with
  has_trip <- coalesce(mixes$extra_round_trip_pct > 0, FALSE)
  is_model <- is_size_model(analysis$cells[mixes$cell, ])
  bytes <- mixes$flight_bytes * has_pages(analysis)
  mixes[order(!plain, !has_trip, is_model, -coalesce(bytes, 0), -mixes$added_median_ms)[1], ]
}
