# A sample that lost no packet, or a single one, is a further trial of that listed pattern.
#
# Under light loss these outcomes have nearly all the weight. With only the patterns' few repeats of
# each, one slow trial would move a quantile.

# The rows of a series' samples and controls whose losses were recorded.
recorded_samples <- function(trials, cells) {
  sampled <- trials$role %in% c("sample", "control") & trials$cell %in% cells
  which(sampled & !is.na(trials$pattern) & !is.na(trials$pattern_packets_up))
}

# A series with the samples of its patterns' blocks added, for `pattern_distribution()`.
with_repeats <- function(series, analysis) {
  trials <- analysis$trials
  samples <- series$samples[trials$block[series$samples$row] %in% trials$block[series$rows], ]
  drawn <- tabulate(match(trials$cell[samples$row], series$cells), length(series$cells))
  ending <- time_ending(analysis, c(series$rows, samples$row))
  samples <- samples[count_losses(fates_until(trials, samples$row, ending)) <= 1, ]
  if (nrow(samples) == 0) {
    return(series)
  }
  # They are paired at random to measure their error, as the patterns' own repeats are.
  size <- max(trials[["repeat"]][series$rows])
  number <- c(trials[["repeat"]][series$rows], size + with_seed(1, sample.int(nrow(samples))))
  series$rows <- c(series$rows, samples$row)
  series$time_ms <- c(series$time_ms, samples$time_ms)
  series$stalled <- c(series$stalled, samples$stalled)
  with_weighed(series, trials, ending, function(fates) {
    of_samples <- map2(series$models, drawn, \(model, n) log(n) + log_probability(fates, model))
    weigh_fates(fates, series$sets, number, number > size, of_samples)
  })
}

# How much the samples count for each pattern, in a quantile that the listed outcomes settle.
samples_per_pattern <- function(side, statistic) {
  own <- side$distribution
  is_quantile <- identical(side$method, "patterns") && statistic %in% names(tail_quantiles)
  if (!is_quantile || sum(own$weight[own$listed]) < tail_quantiles[[statistic]]) {
    return(0)
  }
  sum(own$weight[own$is_sample]) / sum(own$weight[own$listed & !own$is_sample])
}
