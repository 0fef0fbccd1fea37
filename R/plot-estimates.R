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
  list(points = points, title = title)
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
  breaks <- if (roomy) values else if (spread) c(0, log_breaks(most)(range(positive))) else pretty(values)
  if (spread && min(values) > 0) breaks <- breaks[breaks > 0]
  list(
    scale = transformed_scale("x", transform, name = sweep$title, breaks = breaks, labels = tick_labels),
    dodge = min(diff(range(position)) * 0.035, min(diff(position)) * 0.6)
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
    height = rows_height(rows * arms, rows), note = left_out(networks, data$network)
  )
}

dots_by_network <- function(analysis, data, scale) {
  layout <- dot_layout(analysis, data)
  several <- n_distinct(data$statistic) > 1
  plot <- ggplot(layout$data, aes(estimate, upwards(arm), colour = colour)) +
    geom_linerange(aes(xmin = low, xmax = high), linewidth = 0.5, alpha = 0.5) +
    geom_point(aes(shape = statistic), arrange(layout$data, desc(statistic)), fill = "white", size = 1.7) +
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

#' The median and p95 of every cell, with 95% intervals.
plot_quantiles <- function(analysis) {
  summary <- analysis$summary
  data <- bind_rows(imap(c(median = "Median", p95 = "95th percentile"), function(label, name) {
    column <- \(part) summary[[paste0(name, part, "_ms")]]
    bounded <- summary$timed >= samples_needed(compared[[name]])
    tibble(
      cell = summary$cell, statistic = label, estimate = column(""),
      low = ifelse(bounded, column("_low"), estimate), high = ifelse(bounded, column("_high"), estimate)
    )[summary$timed >= if (name == "p95") 20 else 1, ]
  }))
  if (!any(is.finite(data$estimate))) {
    return(NULL)
  }
  open <- any(is.infinite(data$high))
  beyond <- any(is.infinite(data$estimate))
  limit <- analysis$cells$deadline_ms[data$cell]
  data <- mutate(
    data,
    statistic = in_order(statistic), low = ifelse(low > 0, pmin(low, limit, na.rm = TRUE), estimate),
    estimate = pmin(estimate, limit, na.rm = TRUE)
  ) |>
    filter(is.finite(estimate))
  title <- time_axis(analysis, if (nlevels(data$statistic) == 1) "median")
  scale <- \(axis, most) log_scale(axis, title, c(data$low, data$high, data$estimate), most)
  add_note(draw_cells(analysis, data, scale), c(
    if (open) "An interval that runs to the edge has no upper end.",
    if (beyond && anyNA(limit)) "A quantile that falls among unfinished trials is left out.",
    if (beyond && !anyNA(limit)) "A quantile beyond the deadline is drawn at the deadline."
  ))
}

#' The share of trials that succeeded, unless a stray failure is all that there is to see.
plot_success <- function(analysis) {
  summary <- analysis$summary
  if (!any(summary$success_pct < 98, na.rm = TRUE) || nrow(summary) == 1) {
    return(NULL)
  }
  data <- transmute(
    summary, cell,
    statistic = factor("Success"), estimate = success_pct, low = success_low_pct,
    high = success_high_pct
  )
  draw_cells(analysis, data, \(axis, most) linear_scale(axis, "Trials that succeeded (%)", most))
}

# Rows of arms in bands of networks, with the median on the left and p95 on the right.
forest <- function(analysis, data, most_rows = 60) {
  data <- with_labels(data, analysis) |>
    mutate(statistic = factor(statistic, names(compared), c("At the median", "At p95")))
  networks <- pick_levels(data$network, most_rows %/% max(n_distinct(data$arm), 3))
  data <- filter(data, network %in% networks)
  bands <- if (nlevels(data$network) > 1) vars(network) else vars()
  rows <- nrow(distinct(data, network, arm))
  lines <- max(ceiling(nchar(networks) / 16))
  list(
    data = data,
    parts = list(
      facet_grid(bands, vars(statistic), scales = "free", space = "free_y", labeller = wrapped(18)),
      colour_scale(analysis, legend = FALSE), labs(y = NULL), theme_report(),
      theme(strip.text.y = element_text(angle = 0, hjust = 0), panel.spacing.y = unit(3, "pt"))
    ),
    height = rows_height(max(rows, lines * length(networks)) + 0.4 * length(networks)),
    note = left_out(networks, analysis$cells$network)
  )
}

#' What each arm adds to its baseline, with the margin and the verdict.
plot_differences <- function(analysis) {
  data <- filter(
    analysis$verdict, statistic %in% names(compared), verdict != "too few samples", is.finite(added_ms)
  )
  if (nrow(data) == 0) {
    return(NULL)
  }
  layout <- forest(analysis, data)
  data <- layout$data
  plot <- ggplot(data, aes(added_ms, upwards(arm), colour = colour)) +
    geom_linerange(aes(xmin = -margin_ms, xmax = margin_ms), colour = "#e0e0e0", linewidth = 4) +
    geom_vline(xintercept = 0, colour = muted, linewidth = 0.3) +
    geom_linerange(aes(xmin = low_ms, xmax = high_ms), linewidth = 0.5) +
    geom_point(aes(shape = verdict), fill = "white", size = 1.8) +
    signed_scale(
      paste("Added", analysis$metric_name, "(ms)"), c(data$added_ms, data$low_ms, data$high_ms),
      data$margin_ms
    ) +
    scale_shape_manual(values = c(real = 16, negligible = 22, undecided = 4), limits = force) +
    layout$parts
  sized(plot, layout$height, layout$note)
}

#' How many times as fast each run is as the first.
plot_speedups <- function(analysis) {
  data <- filter(analysis$speedups, is.finite(speedup), speedup > 0)
  if (nrow(data) == 0) {
    return(NULL)
  }
  layout <- forest(analysis, mutate(data, low = coalesce(low, speedup), high = coalesce(high, speedup)))
  first <- enumerate(unique(analysis$cells$run[data$reference]))
  plot <- ggplot(layout$data, aes(speedup, upwards(arm), colour = colour)) +
    geom_vline(xintercept = 1, colour = muted, linewidth = 0.3) +
    geom_linerange(aes(xmin = low, xmax = high), linewidth = 0.5) +
    geom_point(size = 1.8) +
    log_scale("x", paste("Speed-up over", first), c(1, layout$data$low, layout$data$high), 5) +
    layout$parts
  sized(plot, layout$height, if (n_distinct(layout$data$network) < n_distinct(analysis$cells$network[data$cell])) {
    "Some networks are left out; the table has them all."
  })
}
