# Figures of one estimate for each cell: curves where a number is swept, and dots otherwise.

# How a sweep's curves fit a figure: "together", "apart" in a panel each, or not at all.
curve_layout <- function(analysis, sweep) {
  points <- sweep$points
  if (is.null(sweep) || nlevels(points$panel) > 6) {
    "none"
  } else if (few_algorithms(analysis) && nlevels(points$style) <= length(line_types)) {
    "together"
  } else if (nlevels(points$curve) <= 36 && nlevels(points$panel) == 1) {
    "apart"
  } else {
    "none"
  }
}

drawable_sweeps <- function(analysis) {
  sweeps <- find_sweeps(analysis)
  if (all(map_chr(sweeps, \(sweep) curve_layout(analysis, sweep)) != "none")) sweeps
}

# `data` has cell, statistic, estimate, low and high; `scale` makes the value axis.
draw_cells <- function(analysis, data, scale, sweep) {
  data <- with_labels(filter(data, !is.na(estimate)), analysis)
  if (is.null(sweep)) {
    return(dots_by_network(analysis, data, scale))
  }
  draw <- if (curve_layout(analysis, sweep) == "together") curves_together else curves_apart
  panels <- levels(sweep$points$panel)
  add_note(
    draw(analysis, inner_join(data, sweep$points, by = "cell"), sweep, scale),
    if (nrow(sweep$points) < nrow(analysis$cells) && length(panels) == 1) paste0("At ", panels, ".")
  )
}

# A line needs two points.
joinable <- function(data, ...) {
  ungroup(filter(group_by(data, ...), n() > 1))
}

curves_together <- function(analysis, data, sweep, scale) {
  x <- sweep_scale(sweep, 6)
  dodge <- position_dodge(x$dodge)
  panels <- n_distinct(data$panel)
  columns <- n_distinct(data$statistic)
  facets <- if (panels > 1 && columns > 1) {
    facet_grid(vars(panel), vars(statistic), scales = "free_y", labeller = wrapped(26))
  } else if (panels > 1) {
    facet_wrap(vars(panel), ncol = 2, labeller = wrapped(40))
  } else if (columns > 1) {
    facet_wrap(vars(statistic))
  }
  plot <- new_plot(data, aes(x, estimate, colour = colour, group = curve)) +
    geom_linerange(aes(ymin = low, ymax = high), position = dodge, linewidth = 0.4, alpha = 0.45) +
    geom_line(
      aes(linetype = style), joinable(data, curve, panel, statistic),
      position = dodge, linewidth = 0.5
    ) +
    geom_point(aes(shape = style), position = dodge, size = 1.6) +
    facets +
    x$scale +
    scale("y", 7) +
    colour_scale(analysis) +
    style_scales(data$style)
  rows <- if (columns > 1) panels else ceiling(panels / 2)
  sized(plot, if (rows == 1) 3.6 else 1.2 + 2 * rows)
}

curves_apart <- function(analysis, data, sweep, scale) {
  cells <- analysis$cells
  baseline <- data[match(
    paste(cells$baseline[data$cell], data$statistic), paste(data$cell, data$statistic)
  ), ]
  behind <- filter(mutate(data, estimate = baseline$estimate), !is.na(estimate))
  plot <- new_plot(data, aes(x, estimate, colour = colour, group = statistic)) +
    geom_ribbon(aes(ymin = low, ymax = high), colour = NA, fill = muted, alpha = 0.18) +
    geom_line(aes(linetype = statistic), joinable(behind, curve, statistic), colour = "#b5b5b5") +
    geom_line(aes(linetype = statistic), joinable(data, curve, statistic), linewidth = 0.5) +
    geom_point(size = 0.7) +
    facet_wrap(vars(curve), ncol = 4, labeller = wrapped(22)) +
    sweep_scale(sweep, 3)$scale +
    scale("y", 4) +
    colour_scale(analysis, legend = FALSE) +
    scale_linetype_manual(
      values = c("solid", "32"), guide = if (n_distinct(data$statistic) > 1) "legend" else "none"
    )
  sized(plot, 1.1 + 1.35 * ceiling(n_distinct(data$curve) / 4), "Grey lines repeat the baseline.")
}

# How to lay out one row for each arm and one panel for each network, on about a page.
dot_layout <- function(analysis, data) {
  arms <- n_distinct(data$arm)
  widest <- min(max(nchar(as.character(data$arm))), label_width)
  columns <- if (widest > 30 || any(is_bursty(analysis$cells))) 2 else 3
  networks <- pick_levels(data$network, columns * max(48 %/% (arms + 2), 1))
  if (length(networks) == 4) columns <- 2
  columns <- min(columns, length(networks))
  rows <- ceiling(length(networks) / columns)
  list(
    data = filter(data, network %in% networks), ticks = c(8, 5, 4)[columns],
    facets = if (nlevels(data$network) > 1) {
      facet_wrap(vars(network), ncol = columns, labeller = wrapped((84 - widest) %/% columns))
    },
    height = rows_height(rows * arms * label_rows(data$arm), rows),
    note = left_out(networks, droplevels(data$network))
  )
}

dots_by_network <- function(analysis, data, scale) {
  layout <- dot_layout(analysis, data)
  several <- n_distinct(data$statistic) > 1
  plot <- new_plot(layout$data, aes(estimate, upwards(arm), colour = colour)) +
    geom_linerange(aes(xmin = low, xmax = high), linewidth = 0.5, alpha = 0.5) +
    geom_point(
      aes(shape = statistic), arrange(layout$data, desc(statistic)),
      fill = "white", size = 1.7
    ) +
    layout$facets +
    scale("x", layout$ticks) +
    colour_scale(analysis, legend = FALSE) +
    scale_shape_manual(values = c(16, 23), guide = if (several) "legend" else "none") +
    labs(y = NULL)
  sized(plot, layout$height, layout$note)
}

add_note <- function(plot, note) {
  figure <- attr(plot, "figure")
  sized(plot, figure$height, c(figure$note, note))
}

# A quantile of every cell that has at least `fewest` times, with its interval if it has one.
quantile_rows <- function(summary, name, label, fewest) {
  bounded <- summary$timed >= samples_needed(compared[[name]])
  mutate(
    estimate_in(summary, name),
    cell = summary$cell, statistic = label, bounded = bounded,
    low = ifelse(bounded & low > 0, low, estimate), high = ifelse(bounded, high, estimate)
  )[summary$timed >= fewest, ]
}

#' @describeIn figures The median and p95 of every cell, with 95% intervals. An experiment that
#' sweeps two factors, one at a time, has a second `figure`.
#' @export
plot_quantiles <- function(analysis, figure = 1) {
  sweeps <- drawable_sweeps(analysis)
  sweep <- pluck(sweeps, figure)
  summary <- filter(best_summary(analysis), cell %in% or_else(sweep$points$cell, cell))
  data <- bind_rows(
    quantile_rows(summary, "median", "Median", 1),
    quantile_rows(summary, "p95", "95th percentile", samples_needed(0.95))
  )
  if (figure > max(length(sweeps), 1) || !any(is.finite(data$estimate))) {
    return(NULL)
  }
  # Without loss, time is linear in delay, and the slope is what there is to see.
  straight <- identical(sweep$column, "delay_ms") &&
    !any(analysis$cells$loss_pct[data$cell] > 0, na.rm = TRUE)
  if (straight) data$high[data$high > 1.5 * max(data$estimate)] <- Inf
  limit <- analysis$cells$deadline_ms[data$cell]
  beyond <- is.infinite(data$estimate)
  notes <- c(
    if (any(between(summary$timed, 1, samples_needed(0.95) - 1))) {
      paste("The 95th percentile is left out where there are under", samples_needed(0.95), "times.")
    },
    if (!all(data$bounded)) "A point has no interval where the samples are too few for one.",
    if (any(is.infinite(data$high))) "An interval that runs to the edge goes on beyond it.",
    if (any(beyond & is.na(limit))) "A quantile that falls among unfinished trials is left out.",
    if (any(beyond & !is.na(limit))) "A quantile beyond the deadline is drawn at the deadline."
  )
  data <- data |>
    mutate(across(c(low, estimate), \(ms) pmin(ms, limit, na.rm = TRUE))) |>
    filter(is.finite(estimate)) |>
    mutate(statistic = in_order(statistic))
  title <- time_axis(analysis, if (nlevels(data$statistic) == 1) "median")
  values <- c(data$low, data$high, data$estimate)
  scale <- function(axis, most) {
    if (straight) linear_scale(axis, title, most) else log_scale(axis, title, values, most)
  }
  add_note(draw_cells(analysis, data, scale, sweep), notes)
}

#' @describeIn figures The share of trials that succeeded, unless a stray failure is all that there
#' is to see.
#' @export
plot_success <- function(analysis) {
  summary <- analysis$summary
  if (!any(summary$success_pct < 98 & summary$n >= 5, na.rm = TRUE) || nrow(summary) == 1) {
    return(NULL)
  }
  data <- estimate_in(summary, "success", "pct") |>
    mutate(cell = summary$cell, statistic = factor("Success"))
  sweeps <- drawable_sweeps(analysis)
  scale <- \(axis, most) linear_scale(axis, "Trials that succeeded (%)", most)
  draw_cells(analysis, data, scale, if (length(sweeps) == 1) sweeps[[1]])
}
