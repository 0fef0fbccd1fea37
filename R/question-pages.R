# What a migration does to a page and to the bill, and which option to plan for.

find_page_costs <- function(analysis) {
  chosen <- costliest_mix(analysis)
  row <- function(comparison, name) {
    filter(named_differences(analysis, "mix", comparison), cell == chosen$cell, statistic == name)
  }
  finding(
    "page_cost", TRUE,
    document = row(analysis$documents, "median"), page = row(analysis$comparison, "mean"),
    slowest = filter(row(analysis$documents, "p95"), !is.na(low))
  )
}

find_bill <- function(analysis) {
  has_bill <- has_values(analysis$bill, "added_cores") &&
    has_values(analysis$mixes, "added_median_ms")
  row <- if (has_bill) filter(analysis$bill, mix == costliest_mix(analysis)$mix)
  finding("bill", NROW(row) == 1, row = row, name = mix_names(analysis)[row$mix])
}

# The options that share their baseline with the mix that the answer is about.
ranked_options <- function(analysis) {
  arms <- named_arms(analysis, "mix")
  filter(analysis$options, baseline == costliest_mix(analysis)$baseline) |>
    mutate(cell = arms$cell[mix], subject = arms$subject[mix])
}

find_ranking <- function(analysis) {
  options <- ranked_options(analysis)
  overlap <- with(
    options, head(added_restricted_mean_high_ms, -1) > added_restricted_mean_low_ms[-1]
  )
  finding("ranking", nrow(options) > 1, rows = options, is_sure = isTRUE(!any(overlap)))
}

find_plan <- function(analysis) {
  options <- ranked_options(analysis)
  finding(
    "plan", nrow(options) > 1,
    row = filter(options, to_plan_for), meanwhile = filter(options, best_today, !to_plan_for)
  )
}

find_cheapest_post_quantum <- function(analysis) {
  cheapest <- head(filter(ranked_options(analysis), runs_today), 1)
  rows <- filter(named_differences(analysis, "mix"), cell %in% cheapest$cell)
  typical <- filter(rows, statistic == "median", !is.na(added))
  finding(
    "cheapest", nrow(typical) == 1 && nrow(ranked_options(analysis)) > 1,
    typical = typical, slowest = filter(rows, statistic == "p95", !is.na(low))
  )
}

# The handshakes' extra round trip, and how much of the first one's delay the document wins back.
find_page_round_trips <- function(analysis) {
  chosen <- costliest_mix(analysis)
  typical <- \(rows) filter(rows, mix == chosen$mix, statistic == "median")
  handshake <- typical(analysis$first_handshakes)
  document <- typical(analysis$documents)
  finding(
    "page_round_trip", chosen$extra_round_trip_pct > 0,
    name = mix_names(analysis)[chosen$mix], users_pct = chosen$extra_round_trip_pct,
    spare_bytes = chosen$spare_bytes, limit = chosen$limit, handshake = handshake,
    made_up_ms = if (isTRUE(document$high < handshake$low)) handshake$added - document$added
  )
}
