# Runs at a fixed arrival rate: whether it was held, who used the CPU, and where it gave out.

# How much of a slice's length may be taken for latency, beside the round trips.
latency_allowed <- 0.05
load_limits_pct <- c(1, 5)

is_ramp <- function(results) {
  all(map_lgl(results$runs, setting, "ramp", FALSE))
}

# The time slices that the runs recorded for their samples, each with its `cell`.
load_slices <- function(analysis) {
  slices <- records_by_cell(analysis, "slices", unlist(analysis$factors, use.names = FALSE)) |>
    with_columns(c("handshakes", "achieved_per_s", "seconds", "server_cpu_s", "client_cpu_s")) |>
    with_columns(c("role", "limit"), NA_character_)
  filter(slices, coalesce(role, "sample") == "sample")
}

# Events a second within each block, so that the pauses between an arm's slices do not count.
rate_within <- function(seconds, block) {
  known <- !is.na(seconds)
  spans <- tapply(seconds[known], coalesce(block[known], 0L), \(x) diff(range(x)))
  (sum(known) - length(spans)) / sum(spans)
}

# One slice's successes over the time that they took. `took_s` is NA for the other trials.
#
# Even without a queue, the last reply comes one latency after the last arrival. So that latency is
# taken off: the fastest trial's, but at most `allowed_s`, since the fastest may have queued too.
# The rate is the best that held until over half had ended, so that a few trials that wait for a
# timer do not pass for a queue. Neither step can give more than a full link or core delivers.
slice_rate <- function(start_s, took_s, offered_per_s, allowed_s) {
  ends <- sort(start_s + took_s) - min(start_s)
  if (length(ends) == 0) {
    return(0)
  }
  count <- seq_along(ends)
  seconds <- pmax(ends - min(took_s, allowed_s, na.rm = TRUE), count / offered_per_s)
  min(max((count / seconds)[2 * count > length(ends)]), offered_per_s * mean(!is.na(took_s)))
}

# The rates of a cell's slices together. `at_most_per_s` takes all the fastest trial's time for
# latency, and differs from `achieved_per_s` only if the slices are too short to tell.
achieved_rates <- function(trials, analysis) {
  cells <- analysis$cells
  round_trips <- protocol_field(analysis$protocols, cells$protocol, "round_trips", 0)
  trials |>
    filter(!is.na(start_s)) |>
    mutate(took_s = ifelse(status == "ok", total_ms / 1000, NA)) |>
    group_by(cell) |>
    # A real server's round trip is known only from its TCP handshakes.
    mutate(rtt_s = coalesce(cells$rtt_ms[cell], known_quantile(tcp_ms, 0), 0) / 1000) |>
    group_by(cell, block) |>
    summarise(
      offered = cells$load_per_s[cell[1]], done = sum(!is.na(took_s)), schedule_s = n() / offered,
      rate = slice_rate(
        start_s, took_s, offered, round_trips[cell[1]] * rtt_s[1] + latency_allowed * schedule_s
      ),
      at_most = slice_rate(start_s, took_s, offered, Inf), .groups = "drop_last"
    ) |>
    summarise(
      achieved_per_s = sum(done) / sum(ifelse(done > 0, done / rate, schedule_s)),
      at_most_per_s = sum(done) / sum(ifelse(done > 0, done / at_most, schedule_s)),
      slice_s = max(schedule_s)
    )
}

summarise_load <- function(analysis) {
  analysis$cells <- with_columns(analysis$cells, "load_per_s")
  offered <- analysis$cells$load_per_s
  analysis$samples <- analysis$samples[!is.na(offered[analysis$samples$cell]), ]
  if (nrow(analysis$samples) == 0) {
    return(tibble(cell = integer(), offered_per_s = numeric(), achieved_per_s = numeric()))
  }
  trials <- samples_with(analysis, c("block", "start_s", "tcp_ms", "total_ms", "late_ms"))
  slices <- load_slices(analysis) |>
    group_by(cell) |>
    summarise(
      client_cpu_pct = 100 * sum(client_cpu_s) / sum(seconds),
      server_cpu_pct = 100 * sum(server_cpu_s) / sum(seconds),
      limit = paste(sort(unique(limit)), collapse = ", ")
    )
  trials |>
    group_by(cell) |>
    summarise(
      offered_per_s = offered[cell[1]], started_per_s = rate_within(start_s, block),
      late_median_ms = known_quantile(late_ms, 0.5), late_p99_ms = known_quantile(late_ms, 0.99),
      late_max_ms = known_quantile(late_ms, 1)
    ) |>
    inner_join(achieved_rates(trials, analysis), by = "cell") |>
    left_join(slices, by = "cell") |>
    relocate(achieved_per_s, .after = started_per_s) |>
    relocate(at_most_per_s, slice_s, .after = last_col())
}

check_load <- function(load, cells) {
  if (nrow(load) == 0) {
    return(NULL)
  }
  reached <- \(rate) pmin(load$started_per_s, rate, na.rm = TRUE)
  short_pct <- \(rate) 100 * (1 - reached(rate) / load$offered_per_s)
  failed <- short_pct(load$at_most_per_s) > load_limits_pct[2]
  worst <- order(!failed, -short_pct(load$achieved_per_s))[1]
  outcome <- outcome_of(failed[worst], short_pct(load$achieved_per_s)[worst] > load_limits_pct[1])
  check(
    "load", outcome, "At worst, ", format_number(reached(load$achieved_per_s)[worst], 4), " of ",
    format_plain(load$offered_per_s[worst]), " requests a second were achieved, by ",
    cells$name[load$cell[worst]], ".",
    if (outcome == "failed") " The times include a queue; offer less load."
  )
}

# For each arm of a ramp, the best rate reached. That is the server's capacity only if the server
# was what gave out; otherwise it is a lower bound.
summarise_capacity <- function(analysis) {
  load_slices(analysis) |>
    arrange(desc(achieved_per_s)) |>
    group_by(cell = first_alike(analysis, "load_per_s")[cell]) |>
    summarise(
      measured = "server" %in% limit, per_core_per_s = achieved_per_s[1],
      extrapolated_per_s = handshakes[1] / server_cpu_s[1],
      limit = if (measured) "server" else enumerate(or_else(sort(unique(limit)), "none reached"))
    ) |>
    mutate(cores_per_1000 = 1000 / per_core_per_s, .after = per_core_per_s)
}

is_migration <- function(analysis) {
  all(map_chr(analysis$runs, setting, "report", "default") == "migration")
}
