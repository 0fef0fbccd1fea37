# What one set of patterns says beyond the cells: each statistic at every loss rate, and what it
# costs to lose each packet.

curve_points <- 24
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

curve_model <- function(directions, loss_pct) {
  lapply(directions, \(lossy) independent_loss(lossy * loss_pct / 100))
}

# Each cell's mean loss, in the direction that loses more.
loss_rates <- function(series) {
  100 * map_dbl(series$models, \(model) max(map_dbl(model, mean_loss)))
}

# The rate at which each cell of a series lies on its curve, or NA if its loss is of another kind.
rates_on_curve <- function(series) {
  directions <- lossy_directions(series)
  map2_dbl(series$models, loss_rates(series), function(model, loss_pct) {
    same <- all.equal(unlist(model), unlist(curve_model(directions, loss_pct)), check.names = FALSE)
    if (isTRUE(same) && loss_pct > 0) loss_pct else NA_real_
  })
}

curve_of <- function(series, analysis) {
  cell <- series$cells[1]
  ends <- range(curve_range_pct, setdiff(loss_rates(series), 0))
  rates <- signif(seq(sqrt(ends[1]), sqrt(ends[2]), length.out = curve_points)^2, 3)
  directions <- lossy_directions(series)
  draws <- draws_in(analysis, series)
  facts <- facts_of(analysis, cell, draws$rows)
  statistics <- time_statistics(analysis)
  columns <- with(statistics, setNames(paste0(column, "_", unit), statistic))
  points <- compact(map(sort(union(rates, rates_on_curve(series))), function(loss_pct) {
    at <- from_patterns(draws, curve_model(directions, loss_pct), facts, errors = FALSE)
    if (is_usable(at) && effective_trials(at$direct) >= least_curve_trials) {
      values <- vapply(estimate(at, statistics), \(x) if (isFALSE(x$resolved)) NA else x$value, 0)
      c(cell = cell, at_loss_pct = loss_pct, setNames(values, columns[names(values)]))
    }
  }))
  if (length(points) > 0) as_tibble(do.call(rbind, points))
}

# The trials that lost one packet and no other, with the median time of those that lost none.
single_losses <- function(series, analysis) {
  draws <- draws_in(analysis, series)
  losses <- count_losses(draws$timed$fates)
  clean_ms <- known_quantile(draws$time_ms[losses == 0], 0.5)
  bind_rows(imap(draws$timed$fates, function(lost, side) {
    usual <- known_quantile(rowSums(!is.na(lost))[losses == 0], 0.5)
    at <- which(lost & losses == 1 & col(lost) <= usual & is.finite(clean_ms), arr.ind = TRUE)
    tibble(
      cell = series$cells[1], direction = side, packet = unname(at[, 2]),
      time_ms = draws$time_ms[at[, 1]], clean_ms
    )
  }))
}

# Patterns of outages say nothing of independent loss, nor of single packets.
packet_series <- function(analysis) {
  Filter(\(series) is.null(series$sets[[1]]$mixture[[1]]$up$outages), trusted_series(analysis))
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

#' @describeIn numbers Each statistic at many rates of independent loss, in `at_loss_pct`. Here and
#' in `packet_costs()`, a `cell` stands for an arm on a link, whatever the loss.
#' @export
loss_curves <- function(analysis) {
  remembered(analysis$cache, "curves", bind_rows(map(packet_series(analysis), curve_of, analysis)))
}

#' @describeIn numbers What the loss of each packet adds to the median, if no other is lost.
#' @export
packet_costs <- function(analysis) {
  remembered(analysis$cache, "packet costs", {
    alone <- bind_rows(map(packet_series(analysis), single_losses, analysis))
    if (nrow(alone) > 0) {
      group_by(alone, cell, direction, packet) |>
        summarise(
          added_ms = known_quantile(time_ms, 0.5) - clean_ms[1], trials = n(), .groups = "drop"
        )
    }
  })
}
