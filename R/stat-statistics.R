# The table of statistics, and what it takes to say which trials count towards a share.

# The shortest delay that counts as a wait for a timer, beyond one round trip. TCP's retransmission
# timer is at least 200 ms. QUIC's follows the round trip, so it is told from noise only.
least_stall_ms <- c(tcp = 150, udp = 20)
# "Much longer" is twice the baseline's usual time, and at least this much more.
least_longer_ms <- 100
# The kinds of statistic that follow from a distribution of times.
of_times <- c("quantile", "mean", "share")

# model/budget.py reads the same file for the keys of [budget].
builtin_statistics <- function() {
  as_tibble(utils::read.csv(system.file("extdata", "statistics.csv", package = "pqshake")))
}

thresholds_of <- function(analysis) {
  sort(unique(as.numeric(unlist(map(analysis$runs, setting, "slower_than_ms")))))
}

threshold_name <- function(ms) {
  sprintf("slower_than_%sms", format_plain(ms))
}

# A table of statistics, with a share for each time of `slower_than`.
with_thresholds <- function(statistics, results) {
  ms <- thresholds_of(results)
  bind_rows(statistics, tibble(
    statistic = threshold_name(ms), kind = "share", parameter = ms, unit = "pct",
    column = threshold_name(ms), title = sprintf("Over %s ms", format_number(ms)),
    phrase = sprintf("the share over %s ms", format_number(ms))
  ))
}

# The rows of the table that follow from times, in the order of the columns of tail.csv.
time_statistics <- function(analysis) {
  rows <- analysis$statistics
  level <- ifelse(rows$kind == "quantile", rows$parameter, 0)
  rows[order(match(rows$kind, of_times), level, na.last = NA), ]
}

quantile_levels <- function(analysis) {
  rows <- time_statistics(analysis)
  setNames(rows$parameter, rows$statistic)[rows$kind == "quantile"]
}

# The kinds of cause that the runs describe: each one's `owner`, and whether it is a `timer`.
cause_kinds <- function(analysis) {
  remembered(analysis$cache, "cause kinds", {
    kinds <- records(unlist(map(analysis$runs, setting, "cause_kinds"), recursive = FALSE))
    with_columns(with_columns(kinds, c("kind", "owner"), NA_character_), "timer", NA)
  })
}

# A field of what the runs say of each kind of cause, such as its "label" or its "owner".
cause_field <- function(analysis, kind, field) {
  kinds <- with_columns(cause_kinds(analysis), field, NA_character_)
  kinds[[field]][match(kind, kinds$kind)]
}

# The long waits in these results that one program or our loss model is to blame for.
kinds_apart <- function(analysis) {
  kinds <- filter(cause_kinds(analysis), timer, owner %in% c("implementation", "model"))
  intersect(kinds$kind, analysis$trials$cause_kind)
}

# Adds `stalled`, by row of the trials: whether it waited for a retransmission timer, or NA where no
# drops were counted. Gives the cells `much_longer_ms`. Each of `rows` has a `cell` of its arm and
# link.
with_waits <- function(analysis, rows, cell) {
  cells <- analysis$cells
  trials <- analysis$trials[rows, c("drops_up", "drops_down", "status", analysis$metric)]
  time_ms <- censored(trials[[analysis$metric]], trials$status)
  lost <- trials$drops_up + trials$drops_down > 0
  factors <- grep("^loss|^preset$", unlist(analysis$factors), invert = TRUE, value = TRUE)
  keys <- key_of(cells, c("result", factors))
  link <- match(keys, keys)
  members <- unname(split(seq_along(rows), factor(link[cell], cells$cell)))
  clean_ms <- map_dbl(members, \(own) known_quantile(time_ms[own[!lost[own]]], 0.5))[link]
  usual_ms <- coalesce(clean_ms, map_dbl(members, \(own) known_quantile(time_ms[own], 0))[link])
  transport <- protocol_field(analysis$protocols, cells$protocol, "transport", "tcp")
  least_ms <- unname(least_stall_ms[transport]) + coalesce(cells$rtt_ms, 0)
  late <- is.infinite(time_ms) | time_ms - usual_ms[cell] >= least_ms[cell]
  # A long flight can lose as much time to a smaller window as to a timer.
  timer <- cause_field(analysis, analysis$trials$cause_kind[rows], "timer")
  stalled <- lost & late & !timer %in% FALSE & trials$status != "failed"
  analysis$stalled <- rep(NA, nrow(analysis$trials))
  analysis$stalled[rows] <- replace(stalled, is.na(lost) | has_pages(analysis), NA)

  baseline_ms <- coalesce(clean_ms, analysis$summary$median_ms)[cells$baseline]
  longer_ms <- signif(baseline_ms + pmax(baseline_ms, least_longer_ms), 2)
  analysis$cells$much_longer_ms <- replace(longer_ms, is.infinite(longer_ms), NA)
  analysis
}
