# What one set of patterns says beyond the cells: each statistic at every loss rate, and what it
# costs to lose each packet.

curve_points <- 40
curve_range_pct <- c(0.1, 10)
# Fewer effective trials than this would draw mostly noise.
least_curve_trials <- 30

# The directions in which some cell of a series loses packets; both if none does.
lossy_directions <- function(series) {
  lossy <- map_lgl(setNames(nm = names(direction_letters)), function(side) {
    any(map_dbl(series$models, \(model) mean_loss(model[[side]])) > 0)
  })
  lossy | !any(lossy)
}

curve_model <- function(series, loss_pct) {
  map(lossy_directions(series), \(lossy) independent_loss(lossy * loss_pct / 100))
}

# The rate at which each cell of a series lies on its curve, or NA if its loss is of another kind.
rates_on_curve <- function(series) {
  map_dbl(series$models, function(model) {
    loss_pct <- 100 * max(map_dbl(model, mean_loss))
    same <- all.equal(unlist(model), unlist(curve_model(series, loss_pct)), check.names = FALSE)
    if (isTRUE(same) && loss_pct > 0) loss_pct else NA_real_
  })
}

curve_of <- function(series, analysis) {
  cell <- series$cells[1]
  named_pct <- 100 * map_dbl(series$models, \(model) max(map_dbl(model, mean_loss)))
  ends <- range(curve_range_pct, named_pct[named_pct > 0])
  rates <- signif(seq(sqrt(ends[1]), sqrt(ends[2]), length.out = curve_points)^2, 3)
  deadline_ms <- analysis$cells$deadline_ms[cell]
  thresholds_ms <- thresholds_of(analysis)
  points <- compact(map(sort(union(rates, rates_on_curve(series))), function(loss_pct) {
    at <- pattern_distribution(series, curve_model(series, loss_pct), NULL)
    if (!is_usable(at) || effective_trials(at$weight) < least_curve_trials) {
      return(NULL)
    }
    quantiles <- weighted_quantile(at$time_ms, at$weight, tail_quantiles)
    resolved <- unlist(map2(tail_quantiles, quantiles, \(p, ms) resolves(at, p, ms)))
    shares <- counted_shares(at, thresholds_ms[thresholds_ms <= deadline_ms])
    shares_pct <- map_dbl(shares, \(counted) 100 * sum(counted$among$weight[counted$hit]))
    c(
      cell = cell, at_loss_pct = loss_pct,
      setNames(replace(quantiles, !resolved, NA), paste0(names(tail_quantiles), "_ms")),
      restricted_mean_ms = sum(at$weight * pmin(at$time_ms, deadline_ms)),
      setNames(shares_pct, sprintf("%s_pct", names(shares)))
    )
  }))
  if (length(points) > 0) as_tibble(do.call(rbind, points))
}

# The median time of the trials that lost one packet and no other, over that of those with no loss.
costs_of <- function(series) {
  fates <- series$timed$fates
  losses <- count_losses(fates)
  clean_ms <- known_quantile(series$time_ms[losses == 0], 0.5)
  alone <- bind_rows(imap(fates, function(own, side) {
    usual <- known_quantile(own$offered[losses == 0], 0.5)
    tibble(direction = side, packet = own$packet, time_ms = series$time_ms[own$trial]) |>
      filter(losses[own$trial] == 1, packet <= usual)
  }))
  if (nrow(alone) > 0 && is.finite(clean_ms)) {
    group_by(alone, direction, packet) |>
      summarise(
        added_ms = known_quantile(time_ms, 0.5) - clean_ms, trials = n(),
        .groups = "drop"
      ) |>
      mutate(cell = series$cells[1], .before = 1)
  }
}

# The factors that tell links apart, which are those of the networks but for their loss.
link_factors <- function(analysis) {
  grep("^loss", factor_columns(analysis), invert = TRUE, value = TRUE)
}

# Names the link of each of some cells; "" if they all have the same.
link_names <- function(analysis, cell) {
  cells <- analysis$cells[cell, ]
  columns <- varying(cells, intersect(link_factors(analysis), analysis$factors$network))
  named <- "preset" %in% columns && !anyNA(cells$preset)
  in_order(describe(cells, if (named) intersect(c("run", "preset"), columns) else columns))
}

#' What the loss patterns say beyond the cells
#'
#' @inheritParams figures
#' @return A tibble, which is empty if the results have no trusted patterns. Its `cell` stands for
#'   an arm on a link, whatever the loss.
#' @examples
#' analysis <- analyse(read_results(example_results()))
#' loss_curves(analysis)
#' packet_costs(analysis)
#' @name patterns
NULL

#' @describeIn patterns Each statistic at many rates of independent loss, in `at_loss_pct`.
#' @export
loss_curves <- function(analysis) {
  bind_rows(map(trusted_series(analysis), \(series) curve_of(series$repeated, analysis)))
}

#' @describeIn patterns The time that the loss of each packet adds, if no other is lost.
#' @export
packet_costs <- function(analysis) {
  bind_rows(map(trusted_series(analysis), \(series) costs_of(series$repeated)))
}
