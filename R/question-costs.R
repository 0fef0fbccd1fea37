# What each arm costs against its baseline, and why, as far as the run measured it.

# A part is named if it is this much of a difference, and those named must make about all of it.
least_part <- 0.3
parts_together <- c(0.7, 1.3)
# On a shorter round trip, packets do not tell a wait for an acknowledgement from computing.
least_visible_rtt_ms <- 4

# The `parts` that account for `added_ms`, or none.
accounting_parts <- function(parts, added_ms) {
  large <- parts[which(parts / added_ms >= least_part)]
  share <- sum(large) / added_ms
  if (isTRUE(share >= parts_together[1] && share <= parts_together[2])) large[order(-abs(large))]
}

# The trials' own packets come first, since `costs` are timed later, when the machine may be faster.
added_computing_ms <- function(analysis, pair) {
  cells <- analysis$cells
  samples <- with_columns(samples_with(analysis, "computing_ms"), "computing_ms")
  seen_ms <- map_dbl(pair, \(cell) median(samples$computing_ms[samples$cell == cell], na.rm = TRUE))
  rtt_ms <- cells$rtt_ms[pair[1]]
  if (!isTRUE(rtt_ms == 0 || rtt_ms >= least_visible_rtt_ms)) seen_ms[] <- NA
  keys <- key_of(cells, c("run", "arm"))
  crypto_ms <- analysis$costs$crypto_ms[match(keys[pair], keys[analysis$costs$cell])]
  coalesce(-diff(seen_ms), -diff(crypto_ms))
}

# What each fault that is not the algorithm's adds to one row of the comparison, by its kind.
foreign_parts <- function(analysis, row) {
  apart <- semi_join(analysis$apart, row, by = c("scope", "cell", "statistic"))
  setNames(row$added - apart$added, apart$cause_kind)
}

# The reasons for one row of the comparison, from the handshakes of that very cell.
measured_reasons <- function(analysis, row) {
  if (row$verdict != "real" || !is.na(row$due_to)) {
    return(NULL)
  }
  pair <- c(row$cell, row$reference)
  added <- \(column) -diff(or_else(analysis$flights[[column]][pair], c(NA, NA)))
  lossy <- row$statistic == "mean" && isTRUE(analysis$cells$loss_pct[row$cell] > 0)
  foreign <- if (lossy) foreign_parts(analysis, row)
  accounting_parts(c(
    round_trips_ms = added("round_trips") * analysis$cells$rtt_ms[row$cell],
    bytes_ms = added("sending_ms"), computing_ms = added_computing_ms(analysis, pair),
    loss_ms = if (lossy) row$added - added("time_ms") - sum(foreign), foreign
  ), row$added)
}

# A subject's median in its first setting, and its mean where that is another story: where it costs
# most or else in the last setting, and where it gains although it costs elsewhere.
find_subject_cost <- function(analysis, rows, ...) {
  medians <- filter(rows, statistic == "median")
  typical <- medians[1, ]
  means <- filter(rows, statistic == "mean", is.finite(low))
  is_news <- function(row) {
    beyond_ms <- pmax(row$low - typical$added, typical$added - row$high)
    isTRUE(beyond_ms > row$margin | (row$verdict == "real" & typical$verdict != "real"))
  }
  peak <- costliest_row(means)
  if (!is_news(peak)) peak <- filter(tail(means, 1), cell != typical$cell)
  gain <- costliest_row(filter(means, verdict == "real", added < 0, any(peak$added > 0)))
  with_reasons <- \(row) if (nrow(row) > 0) list(row = row, why = measured_reasons(analysis, row))
  finding(
    "cost", TRUE,
    typical = typical, typical_reasons = measured_reasons(analysis, typical),
    means = compact(map(list(peak, gain), with_reasons)), cells = medians$cell, ...
  )
}

# The subject that is most settled, the one that costs most, and a count of the others.
find_costs <- function(analysis) {
  hung <- hung_cells(analysis) # they have a finding of their own, and no time
  rows <- filter(named_differences(analysis), statistic %in% c("median", "mean"), !is.na(added)) |>
    filter(!cell %in% hung)
  rows <- filter(rows, subject %in% subject[statistic == "median"])
  if (nrow(rows) == 0) {
    return(find_own_times(analysis))
  }
  each <- mutate(rows, own = verdict == "real" & is.na(due_to)) |>
    group_by(subject) |>
    summarise(
      rank = min(rank), most_ms = max(low[own], added[is.infinite(added)], 0, na.rm = TRUE),
      effect = case_when(
        most_ms > 0 ~ "slower", any(own & !unlike) ~ "faster",
        all(verdict[statistic == "median"] == "negligible") ~ "same", TRUE ~ "undecided"
      ),
      largest_ms = switch(effect, slower = max(added[own], most_ms), faster = -min(added[own]), NA)
    ) |>
    arrange(rank)
  said <- unique(c(1, which.max(each$most_ms)))
  if (nrow(each) == 2) said <- 1:2
  cost <- function(index, ...) {
    find_subject_cost(analysis, rows[rows$subject == each$subject[index], ], ...)
  }
  lead <- or_else(find_protocols(analysis), cost(1))
  foreign <- find_foreign_costs(analysis, "cell", each$subject[1])
  after <- if (length(foreign) == 0) lead[[1]]$typical$reference
  is_costliest <- nrow(each) > 2 && length(hung) == 0 && said[2] %in% which.max(each$largest_ms)
  c(
    lead, foreign,
    if (length(said) > 1) cost(said[2], is_costliest = is_costliest, after = after),
    finding("others", nrow(each) > length(said), effects = each[-said, ])
  )
}

# With nothing to compare: the first arm's own times, on its fastest and its slowest network.
find_own_times <- function(analysis) {
  cells <- analysis$cells
  timed <- filter(best_summary(analysis), timed > 0, ok > 0)
  own <- arrange(filter(timed, cells$arm[cell] == cells$arm[cell[1]]), median_ms)
  finding("times", nrow(own) > 0, rows = own[unique(c(1, nrow(own))), ], cells = sort(own$cell))
}

# For each fault that is not the algorithm's, the mean that it moves most, with and without it.
# The subject that the answer has just spoken of comes `first`.
find_foreign_costs <- function(analysis, scope, first) {
  whole <- filter(analysis$comparison, .data$scope == .env$scope, statistic == "mean")
  apart <- filter(named_differences(analysis, scope, analysis$apart), statistic == "mean") |>
    mutate(with_it = whole$added[match(cell, whole$cell)]) |>
    filter(abs(with_it - added) > margin) |>
    arrange(subject != first, desc(abs(with_it - added))) |>
    distinct(cause_kind, .keep_all = TRUE)
  row_findings("foreign", apart)
}

# The subjects that wait a round trip more than their baseline, with the cause if it was seen.
find_round_trips <- function(analysis) {
  rows <- mutate(named_arms(analysis)[c("cell", "subject")], trips = added_round_trips(analysis)) |>
    filter(!is.na(trips), !analysis$cells$rtt_ms %in% 0) |>
    filter(subject %in% subject[trips > 0])
  loss_free <- !is.na(analysis$trials[["round_trips"]][analysis$samples$row])
  finding(
    "round_trips", nrow(rows) > 0,
    rows = rows,
    causes = setdiff(usual_causes(analysis, loss_free)[rows$cell[rows$trips > 0]], "cpu")
  )
}

# The CPU time of both sides, for the arm of the cell `first` or else the most settled one, and for
# the arms that add most on each side.
find_cpu <- function(analysis, first = NULL) {
  arm <- analysis$cells$arm
  arms <- select(named_arms(analysis), cell, reference, rank)
  rows <- filter(inner_join(analysis$costs, arms, by = "cell"), cell != reference) |>
    filter(!is.na(server_cpu_pct) | !is.na(client_cpu_pct)) |>
    arrange(!arm[cell] %in% arm[first], rank)
  most <- \(pct) which.max(replace(pct, pct <= 0, NA))
  shown <- unique(c(1, most(rows$server_cpu_pct), most(rows$client_cpu_pct)))
  finding("cpu", nrow(rows) > 0, rows = rows[shown, ])
}

# The same algorithm under another protocol or option, at the median.
find_contrasts <- function(analysis) {
  rows <- filter(analysis$contrasts, statistic == "median", verdict != "too few samples")
  group_findings("contrast", rows, key_of(rows, c("setting", "against")))
}

# The slope against delay counts the round trips that a connection really makes.
find_delay_slopes <- function(analysis) {
  slopes <- fit_slopes(analysis) |>
    filter(against == "delay_ms", points > 2, coalesce(analysis$cells$loss_pct[cell], 0) == 0) |>
    arrange(median_slope)
  ends <- slopes[unique(c(1, nrow(slopes))), ]
  finding("slope", nrow(slopes) > 0, cell = ends$cell, round_trips = ends$median_slope / 2)
}

find_tunnels <- function(analysis) {
  shares <- summarise_tunnels(analysis)$tls_share_pct
  finding("tunnel", !all(is.na(shares)), tls_share_pct = shares)
}

find_load <- function(analysis) {
  finding("load", nrow(analysis$load) > 0, rows = analysis$load)
}

# Where three protocols or more meet the same change on the same network: whose mean it moves most.
find_protocols <- function(analysis) {
  cells <- analysis$cells
  rows <- filter(named_differences(analysis), statistic == "mean", is.finite(low))
  rows <- filter(rows, subject %in% subject[which.min(rank)])
  if (n_distinct(cells$protocol[rows$cell]) < 3) {
    return(NULL)
  }
  worst <- costliest_row(rows)
  alike <- key_of(cells, setdiff(unlist(analysis$factors), c("protocol", "auth")))
  others <- filter(rows, alike[cell] == alike[worst$cell], cell != worst$cell)
  recovery <- analysis$protocols[[cells$protocol[worst$cell]]]$recovery
  finding(
    "protocols", worst$verdict == "real" && nrow(others) > 1 && worst$added > max(others$added),
    row = worst, reasons = measured_reasons(analysis, worst), timer_ms = recovery$first_timer_ms,
    trips = added_round_trips(analysis)[worst$cell], others = arrange(others, desc(added)),
    cells = rows$cell[cells$protocol[rows$cell] == cells$protocol[worst$cell]]
  )
}
