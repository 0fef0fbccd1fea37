# Times as a weighted distribution, from samples, from loss patterns or from a mix of those.
#
# A distribution has `components`, one for each network, and their `shares`. A component has:
#   time_ms, weight      for each trial. The weights add up to 1. A model may make some negative.
#   direct               each trial's weight before any model, which is never negative
#   rare                 whether another run could well lack the trial's outcome
#   late                 whether it lost a packet beyond those whose losses are chosen
#   residuals(values)    each trial's part in the error of the weighted mean of some values
#   unit, units          the group that a trial's error belongs to. Groups are independent.
#   mass(), multipliers  a replicate's weights are mass() times its row of the multipliers
#   blocks, pairing      one more than the degrees of freedom; equal where two share their groups
#   facts                see facts_of()
#   whole()              the same with weights that also hold for what followed the time

new_distribution <- function(components, shares) {
  # The curves make thousands, and purrr's cost for each call would be most of their time.
  each <- \(name) lapply(components, `[[`, name)
  joined <- \(name) unlist(Map(`*`, shares, each(name)))
  list(
    components = components, shares = shares, time_ms = unlist(each("time_ms")),
    weight = joined("weight"), direct = joined("direct"),
    method = if ("patterns" %in% each("method")) "patterns" else "samples",
    blocks = min(unlist(each("blocks"))), pairing = unlist(each("pairing"))
  )
}

# `unit` is each trial's block, from 1 to `units`.
from_samples <- function(time_ms, unit, units = max(unit), blocks = n_distinct(unit), pairing = NA,
                         facts = list()) {
  n <- length(time_ms)
  own <- list(
    method = "samples", time_ms = time_ms, weight = rep(1 / n, n), direct = rep(1 / n, n),
    rare = rep(TRUE, n), residuals = \(values) (values - mean(values)) / n,
    unit = unit, units = units, mass = \() outer(unit, seq_len(units), "==") / n,
    multipliers = block_weights(units), blocks = blocks, pairing = as.character(pairing),
    facts = facts
  )
  new_distribution(list(c(own, whole = \() own)), 1)
}

# `draws` is what fit_draws() returned, and `model` the loss to weight them for. Without `errors`
# it has no residuals() and no mass(), and its estimates have only their values.
from_patterns <- function(draws, model, facts = list(), errors = TRUE) {
  component <- function(ending) {
    weights <- assisted_weights(draws, model, ending)
    if (!errors) weights[c("residuals", "mass")] <- NULL
    # Without loss, any trial could be the one that the machine delayed.
    rare <- draws$rare | sum(weights$direct[draws$rare]) == 0
    c(weights, list(
      method = "patterns", time_ms = draws$time_ms, rare = rare, is_sample = draws$is_sample,
      unit = draws$unit, units = stratum_groups, multipliers = half_sample_signs(),
      blocks = draws$blocks, pairing = draws$pairing, late = draws$late, facts = facts
    ))
  }
  delayedAssign("whole", component("whole"))
  new_distribution(list(c(component("timed"), whole = \() whole)), 1)
}

# Each of `distributions` is one network's. NULL unless every share of the users has one.
from_mix <- function(distributions, shares) {
  if (all(lengths(distributions) > 0) && isTRUE(all.equal(sum(shares), 1))) {
    new_distribution(map(distributions, \(own) own$components[[1]]), shares)
  }
}

# The distribution to weight what depends on the whole of a trial, as its cause does.
of_whole_trials <- function(distribution) {
  new_distribution(lapply(distribution$components, \(own) own$whole()), distribution$shares)
}

# The distribution of the trials that `is_kept` picks from each component.
# NULL if a network has next to none.
only_trials <- function(distribution, is_kept) {
  components <- map(of_whole_trials(distribution)$components, function(all) {
    kept <- is_kept(all)
    scale <- kept / sum(all$weight * kept)
    own <- replace(all, c("time_ms", "weight", "direct", "residuals", "mass"), list(
      replace(all$time_ms, !kept, min(all$time_ms)), scale * all$weight, scale * all$direct,
      \(values) all$residuals(scale * (values - sum(scale * all$weight * values))),
      \() scale * all$mass()
    ))
    if (sum(all$weight * kept) > 0.01) c(own, whole = \() own)
  })
  if (all(lengths(components) > 0)) new_distribution(components, distribution$shares)
}

weighted_quantile <- function(time_ms, weight, p) {
  order <- order(time_ms)
  below <- cummax(cumsum(weight[order])) / sum(weight)
  time_ms[order][pmin(findInterval(p - 1e-10, below) + 1, length(below))]
}

# Each replicate's quantiles. Every network keeps its share in every replicate.
quantile_draws <- function(distribution, probabilities) {
  order <- order(distribution$time_ms)
  sizes <- lengths(map(distribution$components, "time_ms"))
  first <- cumsum(sizes) - sizes
  each <- imap(distribution$components, function(own, index) {
    mass <- own$mass()
    totals <- pmax(drop(own$multipliers %*% colSums(mass)), 1e-300)
    if (length(sizes) > 1) {
      among_all <- matrix(0, sum(sizes), ncol(mass))
      among_all[first[index] + seq_len(sizes[index]), ] <- mass
      mass <- among_all
    }
    list(mass = mass, multipliers = own$multipliers * distribution$shares[index] / totals)
  })
  joined <- \(name) do.call(cbind, map(each, name))
  mass <- joined("mass")[order, , drop = FALSE]
  resample_quantiles(distribution$time_ms[order], mass, joined("multipliers"), probabilities)
}
