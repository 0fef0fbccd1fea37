# A cell's times as a weighted distribution, from its samples or from loss patterns.
#
# A distribution has `time_ms`, `weight` and `unit` for each trial, and `multipliers`: how much of
# each unit (column) every replicate (row) takes. `stalled` depends on the whole trial, and
# `for_stalls` may give it other weights and units.

tail_quantiles <- c(median = 0.5, p95 = 0.95, p99 = 0.99, p999 = 0.999)

# The shortest delay that counts as a wait for a timer, beyond one round trip. TCP's retransmission
# timer is at least 200 ms. QUIC's follows the round trip, so it is told from noise only.
least_stall_ms <- c(tcp = 150, udp = 20)

# Whether each of some rows waited for a retransmission timer; NA where no drops were counted.
# `cell` is each row's cell, or one with the same arm and link.
find_stalls <- function(analysis, rows, cell, time_ms) {
  cells <- analysis$cells
  trials <- analysis$trials[rows, c("drops_up", "drops_down", "cause", "status")]
  lost <- trials$drops_up + trials$drops_down > 0
  factors <- grep("^loss|^preset$", unlist(analysis$factors), invert = TRUE, value = TRUE)
  keys <- key_of(cells, c("result", factors))
  link <- match(keys, keys)[cell]
  clean_ms <- map_dbl(split(seq_along(rows), factor(link, cells$cell)), function(own) {
    coalesce(known_quantile(time_ms[own[!lost[own]]], 0.5), known_quantile(time_ms[own], 0))
  })
  transport <- protocol_field(analysis$protocols, cells$protocol, "transport", "tcp")
  least_ms <- unname(least_stall_ms[transport]) + coalesce(cells$rtt_ms, 0)
  late <- is.infinite(time_ms) | time_ms - unname(clean_ms)[link] >= least_ms[cell]
  # A long flight can lose as much time to a smaller window as to a timer.
  no_timer <- !is.na(trials$cause) &
    !grepl("(SYN|retransmission) timer|timeout|probe|not recovered|unknown", trials$cause)
  replace(lost & late & !no_timer & trials$status != "failed", is.na(lost), NA)
}

weighted_quantile <- function(time_ms, weight, p) {
  order <- order(time_ms)
  below <- cumsum(weight[order]) / sum(weight)
  time_ms[order][pmin(findInterval(p - 1e-12, below) + 1, length(below))]
}

# Whether enough trials lie on the far side of a quantile for its interval to have both ends.
resolves <- function(distribution, p, estimate) {
  if (distribution$method == "samples") {
    return(length(distribution$time_ms) >= samples_needed(p))
  }
  beyond <- distribution$weight[distribution$time_ms >= estimate]
  effective_trials(beyond) >= samples_needed(p) * (1 - p)
}

# Independent terms whose squares add up to the variance of the sum of `values`.
error_terms <- function(distribution, values) {
  units <- seq_len(ncol(distribution$multipliers))
  totals <- as.vector(rowsum(c(values, 0 * units), c(distribution$unit, units)))
  if (distribution$method == "samples") {
    return(totals)
  }
  totals[seq_len(stratum_groups)] - totals[stratum_groups + seq_len(stratum_groups)]
}

# A weighted mean, with the terms of its error.
weighted_mean <- function(distribution, values) {
  weight <- distribution$weight
  estimate <- sum(weight * values)
  list(estimate = estimate, residuals = error_terms(distribution, weight * (values - estimate)))
}

# The mean size of a sum's parts, when each counts by its size.
typical_part <- function(parts) {
  if (isTRUE(sum(parts) == 0)) 0 else sum(parts^2) / sum(parts)
}

# The restricted mean. Patterns can lack a rare long wait as easily as hold it twice, so `one_trial`
# is the size of a typical drawn pattern's part in it.
restricted_mean <- function(distribution, deadline_ms) {
  time_ms <- pmin(distribution$time_ms, deadline_ms, na.rm = TRUE)
  mean <- weighted_mean(distribution, time_ms)
  if (distribution$method == "patterns") {
    parts <- (distribution$weight * abs(time_ms - mean$estimate))[!distribution$listed]
    mean$one_trial <- typical_part(parts)
  }
  mean
}

standard_error <- function(residuals) {
  sqrt(sum(residuals^2) * length(residuals) / (length(residuals) - 1))
}

# A percentage. `one_trial` is how much one more trial that is `hit` would add to it.
weighted_share <- function(distribution, hit) {
  weight <- distribution$weight
  like <- if (isTRUE(sum(weight[hit]) > 0)) weight[hit] else weight
  c(weighted_mean(distribution, 100 * hit), one_trial = 100 * typical_part(like))
}

# The weight of a typical drawn pattern. The slow ones that were run may all weigh far less, and
# such a one could be missing among them.
drawn_weight <- function(distribution) {
  if (distribution$method != "patterns") {
    return(0)
  }
  typical_part(distribution$weight[!distribution$listed])
}

# How many independent trials would give a share as precisely (Korn and Graubard).
share_size <- function(distribution, hit) {
  weight <- distribution$weight
  share <- weighted_share(distribution, hit)
  one_trial <- max(share$one_trial, 100 * drawn_weight(distribution))
  variance <- standard_error(share$residuals)^2 + one_trial^2
  size <- share$estimate * (100 - share$estimate) / variance
  if (n_distinct(hit[weight > 0]) == 1 || size <= 0) size <- effective_trials(weight)
  size * (qnorm(0.975) / qt(0.975, distribution$blocks - 1))^2
}

share_interval <- function(distribution, hit) {
  if (distribution$method == "samples") {
    return(rate_interval(hit, distribution$unit))
  }
  exact_interval(min(sum(distribution$weight[hit]), 1), share_size(distribution, hit))
}

threshold_name <- function(ms) {
  sprintf("slower_than_%sms", format_plain(ms))
}

# The shares that a report gives, by name: which trials are `hit`, `among` which distribution.
counted_shares <- function(distribution, thresholds_ms) {
  slower <- map(thresholds_ms, \(ms) list(hit = distribution$time_ms > ms, among = distribution))
  whole <- replace(distribution, names(distribution$for_stalls), distribution$for_stalls)
  stall <- if (!anyNA(distribution$stalled)) list(hit = distribution$stalled, among = whole)
  compact(c(list(stall = stall), setNames(slower, threshold_name(thresholds_ms))))
}

# All that a comparison needs of a distribution, as `resample_cell()` gives it for fewer statistics.
# Draws that are `known` are not made again.
resample_distribution <- function(distribution, deadline_ms, thresholds_ms, known = list()) {
  time_ms <- distribution$time_ms
  estimates <- weighted_quantile(time_ms, distribution$weight, tail_quantiles)
  names(estimates) <- names(tail_quantiles)
  resolved <- unlist(map2(tail_quantiles, estimates, \(p, at) resolves(distribution, p, at)))
  wanted <- tail_quantiles[resolved & !names(resolved) %in% names(known)]
  draws <- if (length(wanted) > 0) {
    resample_quantiles(
      time_ms, distribution$unit, distribution$multipliers, wanted,
      weight = distribution$weight * length(time_ms)
    )
  }
  mean <- restricted_mean(distribution, deadline_ms)
  shares <- map(
    counted_shares(distribution, thresholds_ms),
    \(counted) weighted_share(counted$among, counted$hit)
  )
  list(
    n = length(time_ms), blocks = distribution$blocks, pairing = distribution$pairing,
    method = distribution$method, resolved = resolved, draws = c(known, draws),
    # One missing pattern could move these anywhere, which no replicate shows.
    too_coarse = names(which(drawn_weight(distribution) > 1 - tail_quantiles)),
    estimates = c(estimates, mean = mean$estimate, map_dbl(shares, "estimate")),
    residuals = mean$residuals, one_trial = mean$one_trial, shares = shares,
    distribution = distribution
  )
}

#' A cell's times as a weighted distribution
#'
#' They come from the chosen loss patterns where those can be trusted, and else from the samples.
#'
#' @inheritParams figures
#' @param cell A number from `analysis$cells$cell`.
#' @param reference Another cell. If given, the distribution is the one to compare with that cell's:
#'   both then have the same method.
#' @return `NULL` if the cell has no times, or else a list. `time_ms` is sorted, with `Inf` for a
#'   trial that never finished, and `weight` sums to 1. `method` is `"patterns"` or `"samples"`.
#'   `resampled` takes numbers from 1 to 2,000 and returns a column of weights for each of those
#'   replicates. They are paired between cells whose `pairing` is the same. `blocks` is one more
#'   than the degrees of freedom.
#' @examples
#' analysis <- analyse(read_results(example_results()))
#' times <- cell_distribution(analysis, 1)
#' sum(times$weight[times$time_ms > 300])
#' @export
cell_distribution <- function(analysis, cell, reference = NULL) {
  side <- analysis$tail_sides[[cell]]
  if (!is.null(reference)) side <- comparable_sides(analysis, cell, reference)[[1]]
  if (is.null(side)) {
    return(NULL)
  }
  own <- side$distribution
  order <- order(own$time_ms)
  resampled <- function(replicates) {
    weights <- t(own$multipliers[replicates, own$unit[order], drop = FALSE]) * own$weight[order]
    weights / rep(colSums(weights), each = nrow(weights))
  }
  c(
    list(time_ms = own$time_ms[order], weight = own$weight[order], resampled = resampled),
    own[c("method", "blocks", "pairing")]
  )
}
