# The mixes that are wholly post-quantum, ranked, and the one to plan for.

# A padded leaf that is sent alone models a scheme that takes the place of its issuer's signature.
is_size_model <- function(cells) {
  cells <- with_columns(cells, c("padding_bytes", "chain"))
  coalesce(cells$padding_bytes > 0, FALSE) & as.character(cells$chain) %in% c("1", NA)
}

# The status of each algorithm in a cell's key exchange and chain. Without an issuer, a generated
# chain has the leaf's algorithm, and a user's keeps its own.
statuses_used <- function(cells) {
  cells <- with_columns(cells, c("issuer", "certificate", "chain"), NA_character_)
  issuers <- coalesce(
    replace(cells$signature, !is_size_model(cells), NA),
    replace(as.character(cells$chain), grepl("^[0-9]+$", cells$chain), NA), cells$issuer,
    replace(cells$signature, !is.na(cells$certificate), NA)
  )
  used <- strsplit(paste(cells$group, cells$signature, issuers, sep = "/"), "/", fixed = TRUE)
  map(used, \(names) look_up_algorithms(names)$status)
}

# Whether a quantum computer could break none of those algorithms.
is_post_quantum <- function(cells) {
  map_lgl(statuses_used(cells), \(statuses) !any(statuses %in% c("classical", NA)))
}

# What the experiment says that each cell's clients need, or NA.
clients_need <- function(analysis) {
  for (index in seq_along(analysis$runs)) {
    design <- analysis$runs[[index]]$design
    needs <- or_else(design[["clients_need"]], rep("", length(design[["arms"]])))
    analysis$runs[[index]]$needs <- map2(design[["arms"]], needs, \(arm, x) c(arm, need = x))
  }
  found <- with_columns(records_by_cell(analysis, "needs", analysis$factors$arm), "need", NA)
  arms <- key_of(analysis$cells, c("result", setdiff(analysis$factors$arm, operator_settings)))
  as.character(found$need[match(arms, arms[found$cell])])
}

# Of the options that are not shown to be slower than the first, the one that sends least.
option_to_choose <- function(analysis, options) {
  pairs <- mix_pairs(analysis, analysis$mixes, options$mix, rep(options$mix[1], nrow(options)))
  against_first <- compare_pairs(analysis, pairs, "option", "mean")
  left <- filter(options, !mix %in% against_first$mix[against_first$verdict == "real"])
  head(left$mix[order(left$flight_bytes)], 1)
}

# One row for each mix that a quantum computer could not break, ranked among those of its baseline.
# The mean ranks, since it counts every user and does not jump. `runs_today` excludes models of size
# and algorithms without a standard.
rank_options <- function(analysis) {
  cells <- analysis$cells[analysis$mixes$cell, ]
  used <- statuses_used(cells)
  options <- analysis$mixes |>
    mutate(
      clients_need = clients_need(analysis)[cell], is_size_model = is_size_model(.env$cells),
      runs_today = !is_size_model & map_lgl(used, \(x) all(x %in% c("deployed", "standardised")))
    ) |>
    filter(
      is_post_quantum(.env$cells), !analysis$cells$unlike[cell],
      is.finite(added_restricted_mean_ms)
    ) |>
    arrange(baseline, added_restricted_mean_ms)
  chosen <- function(among) {
    unlist(map(split(among, among$baseline), option_to_choose, analysis = analysis))
  }
  options |>
    transmute(
      mix, baseline, rank = stats::ave(mix, baseline, FUN = seq_along), clients_need, is_size_model,
      runs_today, to_plan_for = mix %in% chosen(options),
      best_today = mix %in% chosen(options[options$runs_today, ]),
      across(c(starts_with("added_restricted_mean"), flight_bytes))
    )
}
