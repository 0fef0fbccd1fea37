# The cores and the bytes that each mix adds at the experiment's `traffic`.

month_s <- 30 * 24 * 3600

# Rows of the comparison for the mean bytes of one connection, in the direction of a `column`.
compare_bytes <- function(analysis, pairs, column) {
  trials <- with_columns(analysis$trials, "connections")
  bytes <- trials[[column]] / coalesce(as.numeric(trials$connections), 1)
  # A connection that did not finish has no size, and is not one that lasted until the deadline.
  analysis$trials$status <- "ok"
  analysis$cells$deadline_ms <- NA_real_
  compare_values(analysis, pairs, replace(bytes, trials$status != "ok", NA), "mean")
}

# One row for each of `pairs` that has a `traffic`, or NULL.
summarise_bill <- function(analysis, pairs) {
  per_s <- map_dbl(analysis$runs, setting, "traffic_per_s", NA_real_)
  per_s <- per_s[analysis$cells$result[pairs$cell]]
  if (all(is.na(per_s))) {
    return(NULL)
  }
  scaled <- function(rows, factor, name, unit) {
    named(rows[match(pairs$mix, rows$mix), c("added", "low", "high")] * factor, name, unit)
  }
  cpu <- filter(analysis$comparison, scope == "mix", statistic == "server_cpu")
  terabytes <- per_s * month_s / 1e12
  bind_cols(
    mix = pairs$mix, traffic_per_s = per_s,
    baseline_cores = cpu$reference_value[match(pairs$mix, cpu$mix)] * per_s / 1000,
    scaled(cpu, per_s / 1000, "added", "cores"),
    scaled(compare_bytes(analysis, pairs, "bytes_down"), terabytes, "added_sent", "tb"),
    scaled(compare_bytes(analysis, pairs, "bytes_up"), terabytes, "added_received", "tb")
  )[!is.na(per_s), ]
}
