# Statistics over all users. A mix is one arm on the networks of [weights], each counted by its
# share. In a run without weights, each cell is a mix of one network.

has_weights <- function(analysis) {
  any(lengths(map(analysis$runs, setting, "weights")) > 0)
}

# One row for each mix: its `cells` and their `shares`, the first `cell`, the mix that is its
# `baseline`, and `where` it is if the run has several settings. There are none unless the run asks
# about its users.
find_mixes <- function(analysis) {
  cells <- with_columns(analysis$cells, "preset", NA_character_)
  weights <- map(analysis$runs, \(run) unlist(setting(run, "weights")))[cells$result]
  weighted <- lengths(weights) > 0
  share <- unlist(map2(weights, cells$preset, \(all, own) or_else(all[own] / sum(all), 1)))
  swept <- c("run", "host", unlist(map(analysis$runs, setting, "mix_factors")))
  swept <- intersect(analysis$factors$network, swept)
  keys <- ifelse(weighted, key_of(cells, c("result", analysis$factors$arm, swept)), cells$cell)
  has <- \(name) any(lengths(map(analysis$runs, setting, name)) > 0)
  asked <- has("weights") || has("budget") || has("traffic_per_s") || is_migration(analysis) ||
    has_pages(analysis)
  counted <- asked & !is.na(share)
  members <- unname(split(cells$cell[counted], in_order(keys[counted])))
  first <- map_int(members, 1)
  mix_of_cell <- rep(seq_along(members), lengths(members))[match(cells$cell, unlist(members))]
  # Every network must have the same baseline.
  baseline <- map_int(members, function(own) {
    found <- unique(mix_of_cell[cells$baseline[own]])
    if (length(found) == 1) found else NA_integer_
  })
  networks <- if (nlevels(cells$network) > 1) as.character(cells$network) else ""
  where <- ifelse(weighted, describe(cells, varying(cells[counted, ], swept)), networks)
  tibble(
    mix = seq_along(members), cell = first, baseline, where = where[first], cells = members,
    shares = map(members, \(own) unname(share[own]))
  )
}

# Pairs of mixes for compare_pairs(), each network beside the same one.
mix_pairs <- function(analysis, mixes, mix, reference_mix, ...) {
  preset <- with_columns(analysis$cells, "preset")$preset
  references <- map2(mixes$cells[mix], mixes$cells[reference_mix], function(own, other) {
    if (length(c(own, other)) == 2) other else or_else(other, NA)[match(preset[own], preset[other])]
  })
  pairs <- tibble(
    cell = mixes$cell[mix], reference = mixes$cell[reference_mix], mix, reference_mix, ...,
    cells = mixes$cells[mix], references, shares = mixes$shares[mix]
  )
  pairs[which(mix != reference_mix & !map_lgl(references, anyNA)), ]
}

mix_distribution <- function(analysis, mix) {
  sources <- best_sources(analysis, analysis$mixes$cells[[mix]])
  sorted_times(distribution_of(analysis, sources, analysis$mixes$shares[[mix]]))
}

# Each mix's own statistics, and what it adds to its baseline's.
mix_times <- function(analysis, mixes) {
  own <- bind_rows(map2(mixes$cells, mixes$shares, \(...) best_estimates(analysis, ...)))
  columns <- map_rows(time_statistics(analysis), function(row) {
    added <- added_to(analysis, "mix", mixes$mix, row$statistic, row$column, row$unit)
    both <- bind_cols(own[names(added)], rename_with(added, \(name) paste0("added_", name)))
    if (row$kind == "quantile") {
      both[!map_lgl(own$resolved, \(names) row$statistic %in% names), 2:3] <- NA
      # A far quantile beyond the slowest sample would only repeat that sample.
      if (row$parameter > 0.95) both[is.na(both[[2]]), ] <- NA
    }
    both
  })
  bind_cols(columns, own["method"], measured = !is.na(own$method))
}

# Adds `mixes` with all their columns.
with_mixes <- function(analysis, mixes) {
  mixes <- bind_cols(mixes, mix_times(analysis, mixes))
  analysis$mixes <- bind_cols(
    mixes, mix_headroom(analysis, mixes), mix_parts(analysis, mixes),
    cpu_columns(analysis, mixes$cell, "mix", mixes$mix)
  )
  analysis
}
