# Every cell's statistics, from the loss patterns where they can be trusted and else the samples.

# A jump between neighbouring times is a timer's step if it is over both of these.
least_step <- c(ms = 100, share = 0.1)
# Short timers, such as TCP's tail loss probe, make a step that is over both of these. So can the
# machine's pauses, so the trials above it must have a timer as their cause.
least_short_step <- c(ms = 1, share = 0.5)
# A quantile lies on a step if it is no further from it than this share of the step's height.
step_reach <- 0.1

# The row of one cell or mix. `resolved` names the quantiles that it has enough trials for.
best_estimates <- function(analysis, cells, shares = 1) {
  sources <- best_sources(analysis, cells)
  remembered(analysis$cache, list("row", sources, shares), {
    distribution <- distribution_of(analysis, sources, shares)
    estimates <- estimates_of(analysis, sources, shares)
    resolved <- Filter(\(own) isTRUE(own$resolved), estimates)
    list2DF(c(own_intervals(distribution, estimates, time_statistics(analysis)), list(
      method = or_else(distribution$method, NA_character_), trials = length(distribution$time_ms),
      resolved = list(as.character(names(resolved)))
    )))
  })
}

# Whether each cell has enough trials for a quantile.
is_resolved <- function(analysis, statistic) {
  map_lgl(analysis$cells$cell, \(cell) statistic %in% best_estimates(analysis, cell)$resolved[[1]])
}

summarise_tails <- function(analysis) {
  rows <- bind_rows(map(analysis$cells$cell, \(cell) best_estimates(analysis, cell)))
  bind_cols(analysis$cells["cell"], select(rows, -resolved))
}

# The summary with the patterns' estimates wherever they are used. `timed` is then their number.
best_summary <- function(analysis) {
  summary <- analysis$summary
  chosen <- analysis$tail$method %in% "patterns"
  columns <- intersect(names(summary), grep("_ms$", names(analysis$tail), value = TRUE))
  summary[chosen, columns] <- analysis$tail[chosen, columns]
  summary$timed[chosen] <- analysis$tail$trials[chosen]
  summary
}

# The quantiles that lie on a jump from one timer's wait to the next. A small change in the loss
# moves such a quantile a long way, so the share above the jump says more.
find_steps <- function(analysis) {
  none <- tibble(cell = integer(), statistic = character(), from_ms = numeric(), to_ms = numeric())
  found <- map(names(quantile_levels(analysis)), function(name) {
    ms <- as.matrix(estimate_in(analysis$tail, name))
    wide <- ms[, 3] - ms[, 2] > least_short_step[["ms"]] & analysis$tail$stall_pct > 0
    map(which(wide & is_resolved(analysis, name)), function(cell) {
      distribution <- distribution_of(analysis, best_sources(analysis, cell))
      kinds <- analysis$trials$cause_kind[distribution$components[[1]]$facts$rows]
      waited <- cause_field(analysis, kinds, "timer") %in% TRUE
      step <- step_at(distribution, waited, unname(ms[cell, ]))
      if (!is.null(step)) c(list(cell = cell, statistic = name), step)
    })
  })
  arrange(bind_rows(none, compact(unlist(found, recursive = FALSE))), cell)
}

# The step that a quantile lies on, or NULL. `quantile_ms` has its estimate and its interval, and
# `waited` says which trials a timer delayed.
step_at <- function(distribution, waited, quantile_ms) {
  time_ms <- distribution$time_ms
  weight <- distribution$direct
  within <- time_ms >= quantile_ms[2] & time_ms <= quantile_ms[3] & is.finite(time_ms) & weight > 0
  if (!any(within)) {
    return(NULL)
  }
  # A trial of next to no weight does not bridge a step.
  times <- weighted_quantile(time_ms[within], weight[within], (0:20) / 20)
  distance <- pmax(head(times, -1) - quantile_ms[1], quantile_ms[1] - times[-1])
  heights <- diff(times) * (distance <= step_reach * diff(times))
  at <- which.max(heights)
  middle_ms <- mean(times[at + 0:1])
  exceeds <- \(least) heights[at] > max(least[["ms"]], least[["share"]] * times[at])
  mostly_waited <- sum((weight * ifelse(waited, 1, -1))[within & time_ms > middle_ms]) > 0
  if (exceeds(least_step) || (exceeds(least_short_step) && mostly_waited)) {
    above <- share_interval(distribution, \(own) own$time_ms > middle_ms)
    ends <- range(times[at + 0:1], quantile_ms[1])
    c(list(from_ms = ends[1], to_ms = ends[2]), named(above, "above", "pct"))
  }
}
