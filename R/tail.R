# Every cell's tail, from the loss patterns where they can be trusted and else from the samples.

# A share must differ by at least this many percentage points to matter.
share_margin_pct <- 0.1
# A jump between neighbouring times is a timer's step if it is over both of these.
least_step <- c(ms = 100, share = 0.1)
# Short timers, such as TCP's reordering timer, make a step that is over both of these. So can the
# machine's pauses, so the trials above it must have a timer as their cause.
least_short_step <- c(ms = 1, share = 0.5)

thresholds_of <- function(analysis) {
  sort(unique(as.numeric(unlist(map(analysis$runs, setting, "slower_than_ms")))))
}

share_names <- function(analysis) {
  c("stall", threshold_name(thresholds_of(analysis)))
}

is_share <- function(statistic) {
  statistic == "stall" | startsWith(statistic, "slower_than_")
}

resample_side <- function(analysis, cell, distribution, ...) {
  deadline_ms <- analysis$cells$deadline_ms[cell]
  thresholds_ms <- thresholds_of(analysis)
  # Another run's threshold may lie beyond this one's deadline.
  known_ms <- thresholds_ms[!thresholds_ms > coalesce(deadline_ms, Inf)]
  resample_distribution(distribution, deadline_ms, known_ms, ...)
}

# A cell of `resample_role()` with the tail's statistics too. `stalled` is by row of the trials.
sample_side <- function(analysis, cell, own, stalled) {
  if (is.null(own)) {
    return(NULL)
  }
  weight <- rep(1 / own$n, own$n)
  distribution <- c(own$distribution, own[c("blocks", "pairing")], list(
    method = "samples", weight = weight, rows = own$rows, stalled = stalled[own$rows]
  ))
  side <- resample_side(analysis, cell, distribution, known = own$draws)
  within <- \(parts) sample_side(analysis, cell, own$within(parts), stalled)
  if (is.null(own$within)) side else c(side, list(parts = own$parts, within = within))
}

# Adds `sample_sides` and `tail_sides`, which hold for each cell what a comparison needs of its
# samples and of its best distribution, and `patterns`, `tail` and `steps`.
with_tails <- function(analysis, resampled) {
  cells <- analysis$cells
  samples <- filter(analysis$samples, !is.na(time_ms))
  series <- unlist(map(seq_along(analysis$runs), \(i) find_series(analysis, i)), recursive = FALSE)
  rows <- map(series, \(each) c(each$rows, each$sample_rows))
  chosen <- unlist(rows)
  time_ms <- censored(analysis$trials[[analysis$metric]][chosen], analysis$trials$status[chosen])
  owner <- rep(seq_along(series), lengths(rows))
  stalled <- find_stalls(
    analysis, c(samples$row, chosen),
    c(samples$cell, map_int(series, \(each) each$cells[1])[owner]), c(samples$time_ms, time_ms)
  )
  series <- imap(series, function(each, index) {
    own <- which(owner == index)
    own <- tibble(row = chosen[own], time_ms = time_ms[own], stalled = stalled[nrow(samples) + own])
    is_sample <- own$row %in% each$sample_rows
    c(each, own[!is_sample, -1], list(samples = own[is_sample & !is.na(own$time_ms), ]))
  })
  stalled <- replace(rep(NA, nrow(analysis$trials)), samples$row, stalled[seq_len(nrow(samples))])
  analysis$sample_sides <- imap(resampled, \(own, cell) sample_side(analysis, cell, own, stalled))
  analysis$patterns <- weigh_patterns(analysis, series, analysis$sample_sides)
  analysis$tail_sides <- analysis$sample_sides
  for (each in trusted_series(analysis)) {
    for (place in which(lengths(each$distributions) > 0)) {
      cell <- each$cells[place]
      analysis$tail_sides[[cell]] <- pattern_side(analysis, cell, each$repeated)
    }
  }
  analysis$tail <- summarise_tails(analysis)
  analysis$steps <- find_steps(analysis)
  analysis
}

pattern_side <- function(analysis, cell, series) {
  model <- series$models[[match(cell, series$cells)]]
  resample_side(analysis, cell, pattern_distribution(series, model, analysis$patterns$multipliers))
}

trusted_series <- function(analysis) {
  Filter(\(series) series$trusted, analysis$patterns$series)
}

# Two cells as they are compared: on the batches of patterns that both ran, or else on samples.
comparable_sides <- function(analysis, cell, reference) {
  pair <- c(cell, reference)
  best <- analysis$tail_sides[pair]
  if (!all(map_lgl(best, \(side) identical(side$method, "patterns")))) {
    return(analysis$sample_sides[pair])
  }
  series <- map(pair, \(own) Find(\(each) own %in% each$cells, analysis$patterns$series))
  batches <- map(series, \(each) unname(map_chr(each$sets, "batch")))
  if (setequal(batches[[1]], batches[[2]])) {
    return(best)
  }
  shared <- intersect(batches[[1]], batches[[2]])
  narrowed <- map2(series[length(shared) > 0], pair[length(shared) > 0], function(each, own) {
    model <- each$models[[match(own, each$cells)]]
    each <- with_fates(each, analysis, shared)
    if (is_usable(pattern_distribution(each, model, NULL))) {
      pattern_side(analysis, own, with_repeats(each, analysis))
    }
  })
  if (length(compact(narrowed)) == 2) narrowed else analysis$sample_sides[pair]
}

tail_quantile <- function(side, name) {
  own <- side$distribution
  if (side$method == "samples") {
    return(quantile_interval(own$time_ms, tail_quantiles[[name]], own$unit))
  }
  ends <- c(0, Inf)
  estimate <- side$estimates[[name]]
  if (side$resolved[[name]]) {
    # Replicates of a few heavy trials spread too little, which Woodruff's interval makes up for.
    size <- share_size(own, own$time_ms >= estimate)
    if (any(own$time_ms > estimate)) size <- min(size, share_size(own, own$time_ms > estimate))
    above <- exact_interval(1 - tail_quantiles[[name]], size)
    ends <- range(
      percentile_interval(side$draws[[name]], side$blocks, 0.95),
      weighted_quantile(own$time_ms, own$weight, 1 - c(above$high, above$low) / 100)
    )
  }
  one_row(estimate = estimate, low = ends[1], high = ends[2])
}

tail_mean <- function(side, deadline_ms) {
  if (side$method == "samples") {
    return(mean_interval(side$distribution$time_ms, deadline_ms, side$distribution$unit))
  }
  estimate <- side$estimates[["mean"]]
  error <- sqrt(standard_error(side$residuals)^2 + side$one_trial^2)
  reach <- exp(qt(0.975, side$blocks - 1) * error / estimate)
  # Like an exact interval for a count of rare waits, it starts from one fewer and from one more.
  one_row(
    estimate = estimate, low = max(estimate - side$one_trial, 0) / reach,
    high = min((estimate + side$one_trial) * reach, deadline_ms)
  )
}

# One cell's row of tail.csv. `side` is NULL if it has no times.
tail_estimates <- function(side, deadline_ms, thresholds_ms) {
  either <- \(estimate) if (is.null(side)) no_estimate else estimate
  counted <- if (!is.null(side)) counted_shares(side$distribution, thresholds_ms)
  parts <- c(
    map(names(tail_quantiles), \(name) named(either(tail_quantile(side, name)), name, "ms")),
    list(named(either(tail_mean(side, deadline_ms)), "restricted_mean", "ms")),
    map(c("stall", threshold_name(thresholds_ms)), function(name) {
      if (!name %in% names(side$shares)) {
        return(named(no_estimate, name, "pct"))
      }
      named(share_interval(counted[[name]]$among, counted[[name]]$hit), name, "pct")
    })
  )
  about <- list(method = or_else(side$method, NA_character_), trials = or_else(side$n, 0L))
  list2DF(c(unlist(parts, recursive = FALSE), about))
}

summarise_tails <- function(analysis) {
  thresholds_ms <- thresholds_of(analysis)
  rows <- map2(analysis$tail_sides, analysis$cells$deadline_ms, function(side, deadline_ms) {
    tail_estimates(side, deadline_ms, thresholds_ms)
  })
  bind_cols(tibble(cell = analysis$cells$cell), bind_rows(rows))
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

# The quantiles whose interval holds a jump from one timer's wait to the next. A small change in the
# loss moves such a quantile a long way, so the share above the jump says more.
find_steps <- function(analysis) {
  tail <- analysis$tail
  none <- tibble(cell = integer(), statistic = character(), from_ms = numeric(), to_ms = numeric())
  found <- imap(tail_quantiles, function(p, name) {
    low <- tail[[paste0(name, "_low_ms")]]
    high <- tail[[paste0(name, "_high_ms")]]
    wide <- which(high - low > least_short_step[["ms"]] & tail$stall_pct > 0)
    map(wide, function(cell) {
      side <- analysis$tail_sides[[cell]]
      if (side$resolved[[name]]) {
        step <- widest_step(side$distribution, analysis$trials$cause, low[cell], high[cell])
        if (!is.null(step)) c(list(cell = cell, statistic = name), step)
      }
    })
  })
  arrange(bind_rows(none, compact(unlist(unname(found), recursive = FALSE))), cell)
}

# `cause` is by row of the trials.
widest_step <- function(distribution, cause, low_ms, high_ms) {
  time_ms <- distribution$time_ms
  within <- time_ms >= low_ms & time_ms <= high_ms & is.finite(time_ms) & distribution$weight > 0
  if (!any(within)) {
    return(NULL)
  }
  # A trial of next to no weight does not bridge a step.
  times <- weighted_quantile(time_ms[within], distribution$weight[within], (0:20) / 20)
  at <- which.max(diff(times))
  is_above <- time_ms > mean(times[at + 0:1])
  exceeds <- \(least) diff(times)[at] > max(least[["ms"]], least[["share"]] * times[at])
  nearest <- which(within & is_above)
  waited <- grepl("timer|timeout|probe", cause[distribution$rows[nearest]])
  mostly_waited <- sum(distribution$weight[nearest] * ifelse(waited, 1, -1)) > 0
  if (exceeds(least_step) || (exceeds(least_short_step) && mostly_waited)) {
    above <- share_interval(distribution, is_above)
    c(list(from_ms = times[at], to_ms = times[at + 1]), named(above, "above", "pct"))
  }
}
