# Round trips and headroom, from the samples that lost no packet.

most_common <- function(values) {
  values <- values[!is.na(values)]
  or_else(names(which.max(table(values))), NA_character_)
}

# Which of a cell's trials resume their first connection, if only some do.
resumes <- function(resumed_connections, negotiated_signature) {
  resumed <- !is.na(resumed_connections) & is.na(negotiated_signature)
  resumed & !all(resumed)
}

# One row for each cell, which is NA if the run did not follow its handshakes' flights.
summarise_flights <- function(analysis) {
  analysis$samples <- filter(samples_with(analysis, "round_trips"), !is.na(round_trips))
  measured <- c("round_trips", "flight_bytes", "spare_bytes", "flight_limit")
  timed <- c("computing_ms", "sending_ms", "handshake_ms")
  of_resuming <- c("resumed_connections", "negotiated_signature")
  found <- samples_with(analysis, c(measured, timed, of_resuming)) |>
    group_by(cell) |>
    # Where only some connections resume, the flights that are described are those of the others.
    mutate(resumed = resumes(resumed_connections, negotiated_signature)) |>
    mutate(across(all_of(measured), \(x) replace(x, resumed, NA))) |>
    summarise(
      n = n(),
      round_trips = known_quantile(as.numeric(round_trips), 0.5),
      flight_bytes = known_quantile(flight_bytes, 0.5),
      # Sizes vary a little between handshakes, and the headroom must hold for nearly all.
      spare_bytes = known_quantile(spare_bytes, 0.05),
      limit = most_common(flight_limit),
      across(c(computing_ms, sending_ms, handshake_ms, time_ms), mean)
    )
  left_join(analysis$cells["cell"], found, by = "cell")
}

# Each cell's round trips beyond its baseline's.
added_round_trips <- function(analysis) {
  analysis$flights$round_trips - analysis$flights$round_trips[analysis$cells$baseline]
}

# A value for each cell, averaged over the users of each mix.
over_users <- function(values, mixes) {
  map2_dbl(mixes$cells, mixes$shares, function(cells, shares) {
    if (isTRUE(all.equal(sum(shares), 1))) sum(shares * values[cells]) else NA_real_
  })
}

# For each mix: who waits an extra round trip, and the headroom on its tightest network.
mix_headroom <- function(analysis, mixes) {
  added <- added_round_trips(analysis)
  flights <- analysis$flights
  full_share <- 1 - coalesce(with_columns(analysis$cells, "resumed_pct")$resumed_pct, 0) / 100
  tightest <- map_int(mixes$cells, \(cells) cells[order(flights$spare_bytes[cells])[1]])
  tibble(
    extra_round_trip_pct = round(100 * over_users((added > 0) * full_share, mixes), 6),
    added_round_trips = map_dbl(mixes$cells, \(cells) max(added[cells])),
    flights[tightest, c("flight_bytes", "spare_bytes", "limit")]
  )
}

# What each cell's loss-free handshakes add to its baseline's.
added_flight_times <- function(analysis) {
  columns <- c("computing_ms", "sending_ms", "handshake_ms", "time_ms")
  flights <- summarise_flights(analysis)
  replace(flights, columns, flights[columns] - flights[analysis$cells$baseline, columns])
}

# What each mix adds to its baseline's mean, in parts that add up to it. Most are measured on the
# handshakes that lost nothing, and loss is what the other handshakes add to those. What nginx's
# stall adds is taken out of that.
mix_parts <- function(analysis, mixes) {
  added <- select(side_by_side(analysis, added_flight_times), ends_with("_ms"))
  added <- map(added, over_users, mixes)
  parts <- tibble(
    round_trips_ms = added$handshake_ms - added$computing_ms - added$sending_ms,
    bytes_ms = added$sending_ms, computing_ms = added$computing_ms,
    after_handshake_ms = if (analysis$metric != "handshake_ms") added$time_ms - added$handshake_ms,
    loss_ms = mixes$added_restricted_mean_ms - added$time_ms
  )
  apart <- filter(analysis$apart, scope == "mix", statistic == "mean", cause_kind == "nginx-stall")
  if (nrow(apart) > 0) {
    without_ms <- apart$added[match(mixes$mix, apart$mix)]
    parts$stall_ms <- coalesce(mixes$added_restricted_mean_ms - without_ms, 0)
    parts$loss_ms <- parts$loss_ms - parts$stall_ms
  }
  parts[is.na(mixes$added_restricted_mean_ms), ] <- NA
  rename_with(parts, \(name) paste0("part_", name))
}
