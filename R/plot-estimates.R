# Figures of one estimate for each cell: curves where a number is swept, and dots otherwise.

sweep_titles <- c(
  loss_pct = "Packet loss, each way (%)", delay_ms = "One-way delay (ms)",
  rate_kbit = "Link rate (kbit/s)", response_bytes = "Response size (bytes)",
  clients = "Clients", initcwnd = "Initial congestion window (packets)",
  load_per_s = "Offered load (requests/s)", chain = "Certificates sent", mtu = "MTU (bytes)",
  jitter_ms = "Jitter (ms)", queue = "Queue (packets)", drop = "Packet dropped"
)

# The numeric factor with the most values, if it has three, and what is left to name the curves
# and the panels.
find_sweep <- function(analysis) {
  cells <- analysis$cells
  factors <- analysis$factors
  plain_loss <- !any(is_bursty(cells)) && n_distinct(cells$loss) == n_distinct(cells$loss_pct)
  candidates <- c(if (plain_loss) "loss_pct", unlist(factors, use.names = FALSE))
  sizes <- map_int(candidates, function(column) {
    if (is.numeric(cells[[column]]) && !anyNA(cells[[column]])) n_distinct(cells[[column]]) else 0L
  })
  if (max(sizes) < 3) {
    return(NULL)
  }
  column <- candidates[which.max(sizes)]
  factor <- sub("^loss_pct$", "loss", column)
  curves <- label_arms(cells, setdiff(factors$arm, factor))
  points <- tibble(
    x = cells[[column]], curve = curves$arm, style = curves$variant,
    panel = label_networks(cells, setdiff(factors$network, factor))
  )
  lengths <- count(points, curve, panel)$n
  if (mean(lengths) < 2.5) {
    return(NULL)
  }
  title <- coalesce(unname(sweep_titles[column]), capitalise(quantity_name(column)))
  list(column = column, points = points, title = title)
}

sweep_scale <- function(sweep, most) {
  values <- sort(unique(sweep$points$x))
  positive <- values[values > 0]
  spread <- max(positive) / min(positive) >= 16 && median(positive) < max(positive) / 4
  transform <- if (!spread) {
    scales::identity_trans()
  } else if (min(values) > 0) {
    scales::log10_trans()
  } else {
    scales::pseudo_log_trans(min(positive) / 4)
  }
  position <- transform$transform(values)
  roomy <- min(diff(position)) >= diff(range(position)) / (2 * most)
  breaks <- pretty(values)
  if (spread) breaks <- c(values[values == 0], log_breaks(most)(range(positive)))
  list(
    scale = transformed_scale(
      "x", transform,
      name = sweep$title, breaks = if (roomy) values else breaks, labels = tick_labels
    ),
    dodge = min(diff(range(position)) * 0.025, min(diff(position)) * 0.6)
  )
}

# `data` has cell, statistic, estimate, low and high; `scale` makes the value axis.
draw_cells <- function(analysis, data, scale) {
  data <- with_labels(filter(data, !is.na(estimate)), analysis)
  if (nrow(data) == 0) {
    return(NULL)
  }
  sweep <- find_sweep(analysis)
  points <- sweep$points
  if (is.null(sweep) || nlevels(points$panel) > 6) {
    dots_by_network(analysis, data, scale)
  } else if (few_algorithms(analysis) && nlevels(points$style) <= 4) {
    curves_together(analysis, bind_cols(data, points[data$cell, ]), sweep, scale)
  } else if (nlevels(points$curve) <= 36 && nlevels(points$panel) == 1) {
    curves_apart(analysis, bind_cols(data, points[data$cell, ]), sweep, scale)
  } else {
    dots_by_network(analysis, data, scale)
  }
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
  styles <- unique(data$style)
  style_guide <- if (length(styles) > 1) legend_of(styles, order = 2) else "none"
  facets <- if (panels > 1 && columns > 1) {
    facet_grid(vars(panel), vars(statistic), scales = "free_y", labeller = wrapped(26))
  } else if (panels > 1) {
    facet_wrap(vars(panel), ncol = 2, labeller = wrapped(40))
  } else if (columns > 1) {
    facet_wrap(vars(statistic))
  }
  plot <- ggplot(data, aes(x, estimate, colour = colour, group = curve)) +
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
    scale_shape_manual(values = shapes, guide = style_guide) +
    scale_linetype_manual(values = line_types, guide = style_guide) +
    theme_report()
  rows <- if (columns > 1) panels else ceiling(panels / 2)
  sized(plot, if (rows == 1) 3.6 else 1.2 + 2 * rows)
}

curves_apart <- function(analysis, data, sweep, scale) {
  cells <- analysis$cells
  baseline <- data[match(
    paste(cells$baseline[data$cell], data$statistic), paste(data$cell, data$statistic)
  ), ]
  behind <- filter(mutate(data, estimate = baseline$estimate), !is.na(estimate))
  plot <- ggplot(data, aes(x, estimate, colour = colour, group = statistic)) +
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
    ) +
    theme_report()
  sized(plot, 1.1 + 1.35 * ceiling(n_distinct(data$curve) / 4), "Grey lines repeat the baseline.")
}

# How to lay out one row for each arm and one panel for each network, on about a page.
dot_layout <- function(analysis, data) {
  arms <- n_distinct(data$arm)
  widest <- min(max(nchar(as.character(data$arm))), 54)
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
    height = rows_height(rows * arms, rows), note = left_out(networks, droplevels(data$network))
  )
}

dots_by_network <- function(analysis, data, scale) {
  layout <- dot_layout(analysis, data)
  several <- n_distinct(data$statistic) > 1
  plot <- ggplot(layout$data, aes(estimate, upwards(arm), colour = colour)) +
    geom_linerange(aes(xmin = low, xmax = high), linewidth = 0.5, alpha = 0.5) +
    geom_point(
      aes(shape = statistic), arrange(layout$data, desc(statistic)),
      fill = "white", size = 1.7
    ) +
    layout$facets +
    scale("x", layout$ticks) +
    colour_scale(analysis, legend = FALSE) +
    scale_shape_manual(values = c(16, 23), guide = if (several) "legend" else "none") +
    labs(y = NULL) +
    theme_report()
  sized(plot, layout$height, layout$note)
}

add_note <- function(plot, note) {
  figure <- attr(plot, "figure")
  if (is.null(plot)) NULL else sized(plot, figure$height, c(figure$note, note))
}

# A quantile of every cell that has at least `fewest` times, with its interval if it has one.
quantile_rows <- function(summary, name, label, fewest) {
  column <- \(part) summary[[paste0(name, part, "_ms")]]
  tibble(
    cell = summary$cell, statistic = label, estimate = column(""),
    bounded = summary$timed >= samples_needed(compared[[name]]),
    low = ifelse(bounded & column("_low") > 0, column("_low"), estimate),
    high = ifelse(bounded, column("_high"), estimate)
  )[summary$timed >= fewest, ]
}

#' The median and p95 of every cell, with 95% intervals.
plot_quantiles <- function(analysis) {
  data <- bind_rows(
    quantile_rows(analysis$summary, "median", "Median", 1),
    quantile_rows(analysis$summary, "p95", "95th percentile", 20)
  )
  if (!any(is.finite(data$estimate))) {
    return(NULL)
  }
  limit <- analysis$cells$deadline_ms[data$cell]
  beyond <- is.infinite(data$estimate)
  notes <- c(
    if (!all(data$bounded)) "A point has no interval where the samples are too few for one.",
    if (any(is.infinite(data$high))) "An interval that runs to the edge has no upper end.",
    if (any(beyond & is.na(limit))) "A quantile that falls among unfinished trials is left out.",
    if (any(beyond & !is.na(limit))) "A quantile beyond the deadline is drawn at the deadline."
  )
  data <- data |>
    mutate(across(c(low, estimate), \(ms) pmin(ms, limit, na.rm = TRUE))) |>
    filter(is.finite(estimate)) |>
    mutate(statistic = in_order(statistic))
  title <- time_axis(analysis, if (nlevels(data$statistic) == 1) "median")
  values <- c(data$low, data$high, data$estimate)
  # Without loss, time is linear in delay, and the slope is what there is to see.
  straight <- identical(find_sweep(analysis)$column, "delay_ms") &&
    !any(analysis$cells$loss_pct > 0, na.rm = TRUE)
  add_note(draw_cells(analysis, data, function(axis, most) {
    if (straight) linear_scale(axis, title, most) else log_scale(axis, title, values, most)
  }), notes)
}

#' The share of trials that succeeded, unless a stray failure is all that there is to see.
plot_success <- function(analysis) {
  summary <- analysis$summary
  if (!any(summary$success_pct < 98 & summary$n >= 5, na.rm = TRUE) || nrow(summary) == 1) {
    return(NULL)
  }
  data <- transmute(
    summary, cell,
    statistic = factor("Success"), estimate = success_pct, low = success_low_pct,
    high = success_high_pct
  )
  draw_cells(analysis, data, \(axis, most) linear_scale(axis, "Trials that succeeded (%)", most))
}
