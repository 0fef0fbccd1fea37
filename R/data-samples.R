# From trials to samples: the time that is analysed, and the blocks that are resampled.

fewest_blocks <- 5
advised_blocks <- 20
most_blocks <- 40

metric_names <- c(handshake_ms = "handshake time", total_ms = "time to last byte")

has_pages <- function(results) {
  has_values(results$cells, "page")
}

# A client finishes a mutual handshake before its certificate has arrived, and a response's size
# shows only at its last byte.
lead_metric <- function(results) {
  cells <- results$cells
  whole <- any(cells$auth %in% "mutual") || any(cells$leads_with_total) ||
    any(cells[["response_bytes"]] > 0, na.rm = TRUE) || has_pages(results)
  ok <- results$trials$status == "ok"
  timed <- map_int(setNames(nm = names(metric_names)), \(x) sum(ok & !is.na(results$trials[[x]])))
  preferred <- if (whole || all(cells$is_local)) 2 else 1
  names(timed)[if (timed[preferred] < timed[-preferred] / 2) -preferred else preferred]
}

metric_name <- function(results, metric) {
  usual <- metric_names[[metric]]
  if (all(results$cells$is_local)) {
    "time"
  } else if (metric == "total_ms" && has_pages(results)) {
    "page load time"
  } else if (metric == "total_ms" && all(results$cells$leads_with_total)) {
    shared_title(results, "total_title", default = usual)
  } else {
    usual
  }
}

# Inf where the trial never got this far, and NA where it did but the time is not known.
censored <- function(ms, status) {
  ms[status == "failed" | (status == "timeout" & is.na(ms))] <- Inf
  ms
}

# Numbers 1 to at most `most` that keep neighbours together.
batch <- function(position, count, most) {
  as.integer(ceiling(position * pmin(count, most) / count))
}

# The rows of one role with `time_ms`, and with `unit`: the block that is resampled. Paired cells
# number their blocks alike. A cell without enough blocks is cut into batches in measured order.
take_samples <- function(results, metric, role = "sample") {
  trials <- results$trials
  rows <- which(trials$role == role & trials$status != "unsupported" & !is.na(trials$cell))
  rows <- rows[order(trials$cell[rows], trials$trial[rows])]
  cell <- trials$cell[rows]
  block <- trials$block[rows]
  unit <- integer(length(rows))
  blocks_run <- integer(length(rows))
  sampled <- trials$role == "sample"
  run_blocks <- map(split(trials$block[sampled], trials$result[sampled]), \(x) sort(unique(x)))
  for (members in split(seq_along(rows), cell)) {
    own <- cell[members[1]]
    blocks <- sort(unique(block[members]))
    blocks_run[members] <- if (anyNA(block[members])) NA else length(blocks)
    enough <- isTRUE(blocks_run[members[1]] >= fewest_blocks)
    if (results$cells$paired[own]) blocks <- union(run_blocks[[results$cells$result[own]]], blocks)
    unit[members] <- if (enough) {
      batch(match(block[members], blocks), length(blocks), most_blocks)
    } else {
      batch(seq_along(members), length(members), advised_blocks)
    }
  }
  status <- trials$status[rows]
  time_ms <- censored(trials[[metric]][rows], status)
  tibble(row = rows, cell, unit, blocks = blocks_run, status, time_ms)
}

# The samples with more of their trials' columns, NA where the results lack one. Copying only these
# keeps large runs in memory.
samples_with <- function(analysis, columns) {
  samples <- analysis$samples
  for (column in columns) samples[[column]] <- analysis$trials[[column]][samples$row]
  with_columns(samples, columns)
}

wire_bytes <- function(trials) {
  both <- trials$bytes_up + trials$bytes_down
  if ("bytes_total" %in% names(trials)) coalesce(both, trials$bytes_total) else both
}
