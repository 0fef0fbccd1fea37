# One row for each cell, with every attempt counted.

quantiles <- c(median = 0.5, p95 = 0.95, p99 = 0.99)

time_estimates <- function(time_ms, unit, deadline_ms) {
  known <- !is.na(time_ms)
  x <- time_ms[known]
  block <- unit[known]
  parts <- imap(quantiles, \(p, name) named(quantile_interval(x, p, block), name, "ms"))
  mean <- named(mean_interval(x, deadline_ms, block), "restricted_mean", "ms")
  list2DF(c(list(timed = length(x)), unlist(unname(parts), recursive = FALSE), mean))
}

# A capture shows retransmissions. The link only counts drops, and a lost ACK needs none: there a
# trial has retransmitted if it sent more than the cell's loss-free trials where it lost a packet.
retransmitted <- function(drops, bytes, clean) {
  drops > 0 & bytes > known_quantile(bytes[clean], 0.5)
}

add_retransmissions <- function(samples) {
  samples |>
    mutate(clean = status == "ok" & drops_up + drops_down == 0) |>
    group_by(cell) |>
    mutate(
      resent = retransmitted(drops_up, bytes_up, which(clean)) |
        retransmitted(drops_down, bytes_down, which(clean))
    ) |>
    ungroup() |>
    mutate(resent = coalesce(as.numeric(retransmissions) > 0, resent))
}

summarise_cells <- function(analysis) {
  cells <- analysis$cells
  other <- setdiff(names(metric_names), analysis$metric)
  wire <- c("drops_up", "drops_down", "bytes_up", "bytes_down", "packets_up", "packets_down")
  samples <- samples_with(analysis, c(other, wire, "handshake_bytes", "retransmissions"))
  samples$other_ms <- censored(samples[[other]], samples$status)
  if (all(is.na(samples[[other]])) && any(samples$status == "ok")) samples$other_ms <- NA_real_
  samples$bytes <- wire_bytes(analysis$trials)[samples$row]

  measured <- add_retransmissions(samples) |>
    group_by(cell) |>
    summarise(
      n = n(),
      blocks = blocks[1],
      ok = sum(status == "ok"),
      timeouts = sum(status == "timeout"),
      failures = sum(status == "failed"),
      named(rate_interval(status == "ok", unit), "success", "pct"),
      named(rate_interval(status == "timeout", unit), "timeout", "pct"),
      named(rate_interval(status == "failed", unit), "failure", "pct"),
      named(rate_interval(resent, unit), "retransmission", "pct"),
      time_estimates(time_ms, unit, cells$deadline_ms[cell[1]]),
      other_median_ms = known_quantile(other_ms, 0.5),
      other_p95_ms = known_quantile(other_ms, 0.95),
      median_bytes = known_quantile(bytes[status == "ok"], 0.5),
      p95_bytes = known_quantile(bytes[status == "ok"], 0.95),
      across(c(bytes_up:packets_down, handshake_bytes), \(x) known_quantile(x[status == "ok"], 0.5))
    )
  names(measured) <- sub("^other", sub("_ms$", "", other), names(measured))
  tibble(cell = cells$cell, metric = analysis$metric) |>
    left_join(measured, by = "cell") |>
    mutate(across(c(n, ok, timeouts, failures, timed), \(x) coalesce(x, 0L)), unsupported = n == 0)
}

# The reasons for which cells could not run and trials failed.
summarise_errors <- function(analysis) {
  trials <- analysis$trials
  rows <- which(trials$role == "sample" & trials$status %in% c("failed", "unsupported"))
  count(trials[rows, c("cell", "status", "error")], cell, status, error, name = "trials")
}
