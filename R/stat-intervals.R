# Intervals for a plain sample. A trial that never finished has the time Inf; `block` says which
# trials were measured together, and so may have shared the host's mood.

no_estimate <- list2DF(list(estimate = NA_real_, low = NA_real_, high = NA_real_))

# How many samples a quantile needs before its interval has both ends.
samples_needed <- function(p, level = 0.95) {
  ceiling(log((1 - level) / 2) / log(pmax(p, 1 - p)))
}

# The standard error of a mean when whole blocks are the independent units.
block_error <- function(x, block) {
  totals <- rowsum(x - mean(x), block, reorder = FALSE)
  blocks <- length(totals)
  list(se = sqrt(sum(totals^2) * blocks / (blocks - 1)) / length(x), df = blocks - 1)
}

# How many independent trials would give a share as precise as these blocks do.
effective_size <- function(hit, block) {
  size <- var(hit) / block_error(hit, block)$se^2
  if (is.finite(size)) min(max(round(size), 1), length(hit)) else length(hit)
}

# A quantile with timeouts counted, between two order statistics.
# The ranks are binomial, for the effective sample size. An end that the sample is too small to
# give is 0 or Inf.
quantile_interval <- function(x, p, block = seq_along(x), level = 0.95) {
  n <- length(x)
  if (n == 0) {
    return(no_estimate)
  }
  sorted <- sort(x)
  estimate <- sorted[quantile_rank(n, p)]
  size <- effective_size(if (is.finite(estimate)) x <= estimate else is.finite(x), block)
  tail <- (1 - level) / 2
  low <- qbinom(tail, size, p)
  high <- qbinom(1 - tail, size, p) + 1
  one_row(
    estimate = estimate,
    low = if (low < 1) 0 else sorted[max(floor(low * n / size), 1)],
    high = if (high > size) Inf else sorted[ceiling(high * n / size)]
  )
}

# The restricted mean, in which a timeout counts as the deadline.
# The interval is Student's over blocks, on the log scale because the mean's error is skewed.
# Without a deadline, unfinished trials leave the mean unknown.
mean_interval <- function(x, deadline = NA, block = seq_along(x), level = 0.95) {
  x <- pmin(x, deadline, na.rm = TRUE)
  estimate <- mean(x)
  if (!is.finite(estimate)) {
    return(no_estimate)
  }
  error <- block_error(x, block)
  reach <- if (error$df > 0) exp(qt((1 + level) / 2, error$df) * error$se / estimate) else NA
  one_row(
    estimate = estimate,
    low = estimate / reach,
    high = min(estimate * reach, if (!is.na(deadline)) deadline)
  )
}

# The percentage of trials that are `hit`, with Clopper and Pearson's
# interval at the effective sample size.
rate_interval <- function(hit, block = seq_along(hit), level = 0.95) {
  known <- !is.na(hit)
  if (!any(known)) {
    return(no_estimate)
  }
  exact_interval(mean(hit[known]), effective_size(hit[known], block[known]), level)
}

# Clopper and Pearson's interval in percent, for a share of so many independent trials.
exact_interval <- function(share, size, level = 0.95) {
  hits <- share * size
  one_row(
    estimate = 100 * share,
    low = 100 * qbeta((1 - level) / 2, hits, size - hits + 1),
    high = 100 * qbeta((1 + level) / 2, hits + 1, size - hits)
  )
}

# An estimate's columns under a statistic's name: median_ms, median_low_ms, median_high_ms.
named <- function(interval, name, unit) {
  setNames(interval, paste0(name, c("_", "_low_", "_high_"), unit))
}

# The columns that named() made, as `estimate`, `low` and `high`. One that `rows` lacks is NA.
estimate_in <- function(rows, name, unit = "ms") {
  columns <- names(named(no_estimate, name, unit))
  setNames(with_columns(rows, columns)[columns], names(no_estimate))
}
