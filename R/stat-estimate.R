# The statistics of a distribution, each with what a comparison and an interval need.
#
# An estimate has its `value`, its `blocks`, and whether it is `comparable`. A quantile that is
# `resolved` has `draws`, its replicates. A mean or a share has `terms`: independent errors, in a
# list by their pairing. It also has `unseen`, the size of one more rare trial, which the run may
# have lacked by chance.

# A shorter wait is the machine's noise, and no timer's.
least_timer_ms <- 2

# Kish's effective number of trials.
effective_trials <- function(weight) {
  if (sum(weight) > 0) sum(weight)^2 / sum(weight^2) else 0
}

# The mean size of a sum's parts, when each counts by its size.
typical_part <- function(parts) {
  if (isTRUE(sum(abs(parts)) == 0)) 0 else sum(parts^2) / sum(abs(parts))
}

# The weight of a typical rare trial, among the components of one method or of any.
rare_weight <- function(distribution, methods = c("samples", "patterns")) {
  of <- \(own) if (own$method %in% methods) typical_part(own$direct[own$rare]) else 0
  max(distribution$shares * vapply(distribution$components, of, 0))
}

# Errors with the same pairing come from the same groups, and add up.
add_terms <- function(one, other, factor = 1) {
  for (index in seq_along(other)) {
    same <- match(names(other)[index], names(one), incomparables = NA)
    terms <- factor * other[[index]]
    one <- if (is.na(same)) {
      c(one, setNames(list(terms), names(other)[index]))
    } else {
      replace(one, same, list(one[[same]] + terms))
    }
  }
  one
}

standard_error <- function(estimate) {
  sqrt(sum(unlist(estimate$terms)^2) * estimate$blocks / (estimate$blocks - 1) + estimate$unseen^2)
}

# `values_of` takes a component, and gives a value for each of its trials.
estimate_mean <- function(distribution, values_of) {
  found <- list(value = 0, terms = list(), unseen = 0, blocks = distribution$blocks)
  for (index in seq_along(distribution$components)) {
    own <- distribution$components[[index]]
    values <- distribution$shares[index] * values_of(own)
    found$value <- found$value + sum(own$weight * values)
    if (is.null(own$residuals)) next
    residuals <- own$residuals(values)
    terms <- c(sum_by(residuals, own$unit, own$units))
    found$terms <- add_terms(found$terms, setNames(list(terms), own$pairing))
    unseen <- if (own$method == "patterns") typical_part(residuals[own$rare])
    found$unseen <- max(found$unseen, unseen)
  }
  c(found, comparable = is.finite(found$value))
}

# Late in a long flight, few packets cost a timer, and a run may have lost none of them. So the
# error allows for one more late loss, with the shortest timer that a listed single loss met. Only
# those trials have no direct weight.
estimate_time <- function(distribution) {
  capped <- \(own) pmin(own$time_ms, own$facts$deadline_ms, na.rm = TRUE)
  late_ms <- vapply(distribution$components, function(own) {
    if (is.null(own$residuals) || !any(own$late)) {
      return(0)
    }
    waits_ms <- capped(own)[which(own$facts$stalled & own$direct == 0)] -
      weighted_quantile(capped(own), own$direct, 0.25)
    waits_ms <- waits_ms[waits_ms > least_timer_ms]
    if (length(waits_ms) == 0) 0 else typical_part(own$direct[own$late]) * min(waits_ms)
  }, 0)
  found <- estimate_mean(distribution, capped)
  replace(found, "unseen", max(found$unseen, distribution$shares * late_ms))
}

# A percentage. Its error allows for one more trial that differs, as Bonett and Price's does.
estimate_share <- function(distribution, is_hit) {
  found <- estimate_mean(distribution, \(own) 100 * is_hit(own))
  found$value <- min(max(found$value, 0), 100)
  found$unseen <- max(found$unseen, 100 * rare_weight(distribution))
  found
}

# Which trials of a component count towards the share in a row of the statistics; NA if unknown.
hits_of <- function(row) {
  function(own) {
    ms <- switch(row$statistic, much_longer = own$facts$much_longer_ms, row$parameter)
    # Another run's threshold may lie beyond this one's deadline.
    if (isTRUE(ms > own$facts$deadline_ms)) ms <- NA
    if (row$statistic == "stall") own$facts$stalled else own$time_ms > or_else(ms, NA)
  }
}

# Whether enough trials lie on the far side of a quantile for its interval to have both ends. No
# sample may weigh more than in a plain sample that is just large enough.
resolves <- function(distribution, p, value) {
  beyond <- distribution$direct[distribution$time_ms >= value]
  rare_weight(distribution, "samples") * samples_needed(p) <= 1 + 1e-9 &&
    (distribution$method == "samples" || effective_trials(beyond) >= samples_needed(p) * (1 - p))
}

estimate_quantiles <- function(distribution, levels) {
  values <- weighted_quantile(distribution$time_ms, distribution$weight, levels)
  resolved <- unlist(Map(\(p, value) resolves(distribution, p, value), levels, values))
  has_errors <- !is.null(distribution$components[[1]]$mass)
  draws <- if (has_errors && any(resolved)) quantile_draws(distribution, levels[resolved])
  # One missing pattern could move these anywhere, which no replicate shows.
  too_coarse <- rare_weight(distribution, "patterns") > 1 - levels
  lapply(setNames(seq_along(levels), names(levels)), \(index) list(
    value = values[index], draws = draws[[names(levels)[index]]], blocks = distribution$blocks,
    pairing = distribution$pairing, resolved = resolved[[index]],
    comparable = resolved[[index]] && !too_coarse[[index]]
  ))
}

# The estimates by name, for rows of the table of statistics. A share that is unknown is left out.
estimate <- function(distribution, statistics) {
  if (is.null(distribution)) {
    return(NULL)
  }
  levels <- setNames(statistics$parameter, statistics$statistic)[statistics$kind == "quantile"]
  others <- map_rows(statistics, function(row) {
    if (row$kind == "mean") {
      estimate_time(distribution)
    } else if (row$kind == "share" && !anyNA(lapply(distribution$components, hits_of(row)), TRUE)) {
      among <- if (row$statistic == "stall") of_whole_trials(distribution) else distribution
      estimate_share(among, hits_of(row))
    }
  })
  names(others) <- statistics$statistic
  c(estimate_quantiles(distribution, levels), others[lengths(others) > 0])
}

# The one component of a distribution that is a plain sample, which has exact intervals.
plain_sample <- function(distribution) {
  if (distribution$method == "samples" && length(distribution$shares) == 1) {
    distribution$components[[1]]
  }
}

# How many independent trials would give a share as precisely (Korn and Graubard).
share_size <- function(distribution, share) {
  size <- share$value * (100 - share$value) / standard_error(share)^2
  if (!isTRUE(size > 1e-6)) size <- effective_trials(distribution$direct)
  size * (qnorm(0.975) / qt(0.975, max(share$blocks - 1, 1)))^2
}

share_interval <- function(distribution, is_hit, share = estimate_share(distribution, is_hit)) {
  plain <- plain_sample(distribution)
  if (is.null(plain)) {
    exact_interval(share$value / 100, share_size(distribution, share))
  } else {
    rate_interval(is_hit(plain), plain$unit)
  }
}

weighted_quantile_interval <- function(distribution, p, found) {
  ends <- if (is.null(found$draws)) c(0, Inf) else percentile_interval(found$draws, found$blocks)
  if (!is.null(found$draws) && distribution$method == "patterns") {
    # Replicates of a few heavy trials spread too little, which Woodruff's interval makes up for.
    size_of <- \(is_hit) share_size(distribution, estimate_share(distribution, is_hit))
    size <- size_of(\(own) own$time_ms >= found$value)
    if (any(distribution$time_ms > found$value)) {
      size <- min(size, size_of(\(own) own$time_ms > found$value))
    }
    below <- 1 - unlist(exact_interval(1 - p, size)[c("high", "low")]) / 100
    ends <- range(ends, weighted_quantile(distribution$time_ms, distribution$weight, below))
  }
  one_row(estimate = found$value, low = ends[1], high = ends[2])
}

weighted_mean_interval <- function(found, deadline_ms) {
  reach <- exp(qt(0.975, found$blocks - 1) * standard_error(found) / found$value)
  # Like an exact interval for a count of rare waits, it starts from one fewer and from one more.
  one_row(
    estimate = found$value, low = max(found$value - found$unseen, 0) / reach,
    high = min((found$value + found$unseen) * reach, deadline_ms, na.rm = !is.na(reach))
  )
}

# One row, with a column for each statistic's estimate and for the ends of its 95% interval.
own_intervals <- function(distribution, estimates, statistics) {
  plain <- if (!is.null(distribution)) plain_sample(distribution)
  deadline_ms <- or_else(distribution$components[[1]]$facts$deadline_ms, NA)
  columns <- map_rows(statistics, function(row) {
    found <- estimates[[row$statistic]]
    interval <- if (is.null(found) || (row$kind == "mean" && !found$comparable)) {
      no_estimate
    } else if (row$kind == "share") {
      share_interval(distribution, hits_of(row), found)
    } else if (!is.null(plain)) {
      switch(row$kind,
        mean = mean_interval(plain$time_ms, deadline_ms, plain$unit),
        quantile_interval(plain$time_ms, row$parameter, plain$unit)
      )
    } else if (found$blocks < 2) {
      replace(no_estimate, "estimate", found$value)
    } else {
      switch(row$kind,
        mean = weighted_mean_interval(found, deadline_ms),
        weighted_quantile_interval(distribution, row$parameter, found)
      )
    }
    named(interval, row$column, row$unit)
  })
  list2DF(unlist(columns, recursive = FALSE))
}
