# What a handshake costs all users together, who pays most, and what removes the cost.

find_user_costs <- function(analysis) {
  chosen <- costliest_mix(analysis)
  rows <- filter(named_differences(analysis, "mix"), cell == chosen$cell)
  row <- \(name) filter(rows, statistic == name)
  parts <- unlist(select(chosen, starts_with("part_")))
  names(parts) <- sub("^part_", "", names(parts))
  # The mix's parts set only nginx's stall apart from the other losses.
  foreign <- foreign_parts(analysis, row("mean"))
  lost <- names(parts) %in% c("loss_ms", "stall_ms")
  parts <- c(parts[!lost], loss_ms = sum(parts[lost]) - sum(foreign), foreign)
  reasons <- if (isTRUE(row("mean")$verdict == "real")) accounting_parts(parts, row("mean")$added)
  has_trip <- isTRUE(chosen$extra_round_trip_pct > 0)
  # Round trips are counted, so they need no verdict, but they must be a large part of the cost.
  loss_free <- parts[c("round_trips_ms", "bytes_ms", "computing_ms")]
  is_reason <- has_trip && isTRUE(loss_free[[1]] >= least_part * sum(pmax(loss_free, 0)))
  remedies <- filter(analysis$remedies, mix == chosen$mix) |>
    mutate(
      works = coalesce(if (is_reason) extra_round_trip_pct == 0 else saved_mean_low_ms > 0, FALSE)
    )
  c(
    finding("user_cost", TRUE, typical = row("median"), slowest = filter(row("p95"), !is.na(low))),
    find_foreign_costs(analysis, "mix", rows$subject[1]),
    finding("user_reasons", length(reasons) > 0, mean = row("mean"), reasons = reasons),
    finding(
      "user_round_trip", is_reason,
      users_pct = chosen$extra_round_trip_pct, spare_bytes = chosen$spare_bytes,
      limit = chosen$limit
    ),
    finding("remedies", is_reason || nrow(remedies) > 0, rows = remedies, of_round_trip = is_reason)
  )
}

# What that mix adds to the median of each group of users, the group that pays most first.
find_user_groups <- function(analysis) {
  chosen <- costliest_mix(analysis)
  rows <- filter(named_differences(analysis), statistic == "median", !is.na(added)) |>
    inner_join(
      tibble(cell = chosen$cells[[1]], users_pct = 100 * chosen$shares[[1]]), by = "cell"
    ) |>
    arrange(desc(added))
  finding("user_groups", nrow(rows) > 1 && rows$verdict[1] == "real", rows = head(rows, 2))
}

find_user_round_trips <- function(analysis) {
  rows <- filter(named_arms(analysis, "mix"), extra_round_trip_pct > 0)
  finding(
    "user_round_trips", nrow(rows) > 0, rows = rows[c("subject", "setting", "extra_round_trip_pct")]
  )
}

find_user_cpu <- function(analysis) {
  find_cpu(analysis, costliest_mix(analysis)$cell)
}

# Where both sides send a chain, the headroom tells of only one of them.
find_user_bytes <- function(analysis) {
  cell <- head(costliest_mix(analysis)$cell, 1)
  pair <- c(cell, analysis$cells$baseline[cell])
  sent <- with_columns(analysis$summary, c("bytes_up", "bytes_down"))[pair, ]
  is_mutual <- identical(as.character(analysis$cells$auth[cell]), "mutual")
  finding(
    "bytes", is_mutual && !anyNA(c(sent$bytes_up, sent$bytes_down)),
    cells = pair, up = sent$bytes_up, down = sent$bytes_down
  )
}

find_weights <- function(analysis) {
  weights <- unique(map(analysis$runs, \(run) unlist(setting(run, "weights"))))
  finding("weights", length(weights) == 1 && has_weights(analysis), users_pct = weights[[1]])
}
