# Figures of distributions, of what the time is made of, and of the run's validity.

# The share of trials slower than each time, at ranks that thin out the body but keep the tail.
survival_curve <- function(time_ms, deadline_ms) {
  n <- length(time_ms)
  sorted <- sort(time_ms)
  finished <- sum(is.finite(sorted))
  steps <- seq(0, 1, length.out = 100)
  slower <- unique(round(c((n - 1) * steps, n^steps - 1)))
  ranks <- sort(unique(c(pmin(n - slower, finished), finished)))
  x <- c(sorted[1], sorted[ranks], if (finished < n && !is.na(deadline_ms)) deadline_ms)
  share <- c(n, pmax(n - ranks, 1), n - finished)[seq_along(x)] / n
  tibble(time_ms = x, slower_pct = 100 * share)
}

# The cells whose distributions are drawn, each with its `panel` and its line's `style`.
distribution_panels <- function(analysis) {
  cells <- with_labels(filter(analysis$summary, pmin(ok, timed) >= 5)["cell"], analysis)
  by <- varying(analysis$cells, c("network", "variant"))
  styled <- length(by) == 2 && n_distinct(cells$variant) <= 3
  if (styled) by <- "network"
  cells$family <- class_of(analysis, "family")[cells$cell]
  if (length(by) == 0 && !few_algorithms(analysis) && !anyNA(cells$family)) by <- "family"
  mutate(
    cells,
    panel = in_order(gsub("\r", ", ", substring(key_of(cells, by), 2))),
    style = if (styled) variant else ""
  )
}

#' @describeIn figures The whole distribution of every cell, as the share of trials slower than
#' each time.
#' @export
plot_distributions <- function(analysis) {
  cells <- distribution_panels(analysis)
  if (nrow(cells) == 0) {
    return(NULL)
  }
  panels <- pick_levels(cells$panel, if (nlevels(cells$network) > 1) 6 else 12)
  shown <- filter(cells, panel %in% panels)
  samples <- analysis$samples[c("cell", "time_ms")] |> filter(cell %in% shown$cell, !is.na(time_ms))
  data <- map2(split(samples$time_ms, samples$cell), shown$deadline_ms, survival_curve) |>
    setNames(shown$cell) |>
    bind_rows(.id = "cell") |>
    mutate(cell = as.integer(cell)) |>
    filter(is.finite(time_ms)) |>
    left_join(shown, by = "cell")
  in_pairs <- length(panels) == 4 || any(is_bursty(analysis$cells))
  columns <- min(length(panels), if (in_pairs) 2 else 3)
  plot <- new_plot(data, aes(time_ms, slower_pct, colour = colour, group = cell)) +
    geom_step(aes(linetype = style), linewidth = if (few_algorithms(analysis)) 0.5 else 0.25) +
    log_scale("x", time_axis(analysis), data$time_ms, c(8, 6, 4)[columns]) +
    transformed_scale(
      "y", "log10",
      name = "Trials that took longer (%)", breaks = log_breaks(5), labels = tick_labels
    ) +
    colour_scale(analysis) +
    style_scales(data$style)
  if (any(panels != "")) {
    plot <- plot + facet_wrap(vars(panel), ncol = columns, labeller = wrapped(78 %/% columns))
  }
  rows <- ceiling(length(panels) / columns)
  sized(plot, if (rows == 1) 3.3 else 1.1 + 1.8 * rows, left_out(panels, cells$panel, "settings"))
}

# One bar for each arm, made of `part`s of length `value`, and one panel for each network.
stacked_bars <- function(analysis, data, title, free = FALSE) {
  layout <- dot_layout(analysis, data)
  parts <- levels(droplevels(layout$data$part))
  colours <- setNames(rep_len(part_colours, nlevels(data$part)), levels(data$part))
  colours[c("unknown", "other")] <- c("#bbbbbb", "#777777")
  facets <- layout$facets
  if (free && !is.null(facets)) {
    facets <- facet_wrap(
      vars(network), ncol = facets$params$ncol, scales = "free_x", labeller = facets$params$labeller
    )
  }
  plot <- new_plot(layout$data, aes(value, upwards(arm), fill = part)) +
    geom_col(position = position_stack(reverse = TRUE), width = 0.72, orientation = "y") +
    facets +
    linear_scale("x", title, layout$ticks, expand = expansion(c(0, 0.04))) +
    scale_fill_manual(values = colours, limits = parts, guide = legend_of(parts)) +
    labs(y = NULL) +
    theme(
      legend.key.size = unit(9, "pt"), legend.justification = "right",
      panel.grid.major.y = element_blank()
    )
  sized(plot, layout$height + legend_height(parts), layout$note)
}

#' @describeIn figures The mean of each layer over the successful trials. Means add up; percentiles
#' would not.
#' @export
plot_layers <- function(analysis, layers = layer_statistics(analysis)) {
  if (is.null(layers)) {
    return(NULL)
  }
  data <- layers |>
    filter(layer %in% layer_columns, mean_ms > 0) |>
    transmute(cell, value = mean_ms, part = factor(layer, layer_columns, layer_names(analysis))) |>
    with_labels(analysis)
  if (nrow(data) > 0) stacked_bars(analysis, data, "Mean time (ms)", free = TRUE)
}

#' @describeIn figures What delayed the slowest 5% of each cell's trials.
#' @export
plot_causes <- function(analysis, causes = summarise_causes(analysis)) {
  if (!is.null(causes)) causes <- filter(causes, tail_pct > 0, analysis$summary$timed[cell] >= 20)
  if (all(causes$cause == "unknown")) {
    return(NULL)
  }
  # A cause such as "SYN lost: SYN timer" is drawn by its first part if there are many.
  if (n_distinct(causes$cause) > 6) causes$cause <- sub(":.*", "", causes$cause)
  common <- names(sort(tapply(causes$tail_pct, causes$cause, sum), decreasing = TRUE))
  common <- c(sort(head(setdiff(common, "unknown"), length(part_colours))), "other", "unknown")
  data <- causes |>
    group_by(cell, part = factor(replace(cause, !cause %in% common, "other"), unique(common))) |>
    summarise(value = sum(tail_pct), .groups = "drop") |>
    with_labels(analysis)
  stacked_bars(analysis, data, "Share of the trials at or beyond p95 (%)")
}

# The columns named in `titles` as parts of each arm, with a panel for each run.
parts_of_arms <- function(analysis, data, titles) {
  data |>
    select(cell, all_of(names(titles))) |>
    pivot_longer(-cell, values_drop_na = TRUE) |>
    filter(value > 0) |>
    with_labels(analysis) |>
    mutate(part = factor(name, names(titles), titles), network = analysis$cells$run[cell])
}

dots_by_part <- function(analysis, data, title) {
  data <- mutate(data, statistic = part, estimate = value, low = value, high = value)
  dots_by_network(analysis, data, \(axis, most) log_scale(axis, title, data$value, most))
}

# Each arm's cell on the network where it sent least, which is the one that lost least.
leanest_cells <- function(analysis) {
  cells <- analysis$cells
  analysis$summary |>
    filter(!is.na(median_bytes) | !is.na(handshake_bytes)) |>
    arrange(median_bytes) |>
    filter(!duplicated(key_of(cells[cell, ], c("run", "arm")))) |>
    arrange(cells$run[cell], cells$arm[cell])
}

#' @describeIn figures The bytes that each arm puts on the wire.
#' @export
plot_traffic <- function(analysis) {
  titles <- c(bytes_up = "Client to server", bytes_down = "Server to client")
  data <- parts_of_arms(analysis, leanest_cells(analysis), titles)
  if (n_distinct(data$arm) < 2) {
    return(NULL)
  }
  totals <- tapply(data$value, data$cell, sum)
  draw <- if (max(totals) / min(totals) > 50) dots_by_part else stacked_bars
  draw(analysis, data, "Bytes on the wire")
}

#' @describeIn figures Each arm's median time against its bytes, where round trips show as steps.
#' @export
plot_size_effect <- function(analysis) {
  data <- with_labels(filter(analysis$summary, is.finite(median_ms), median_bytes > 0), analysis)
  if (n_distinct(data$arm) < 10) {
    return(NULL)
  }
  networks <- pick_levels(data$network, 2)
  data <- filter(data, network %in% networks)
  names <- if (!few_algorithms(analysis)) {
    geom_text(
      aes(label = algorithm), arrange(data, desc(median_ms)),
      size = 2.2, hjust = "inward", vjust = -0.9, check_overlap = TRUE, show.legend = FALSE
    )
  }
  plot <- new_plot(data, aes(median_bytes, median_ms, colour = colour)) +
    geom_point(size = 1.7, alpha = 0.85) +
    names +
    log_scale("x", "Bytes on the wire", data$median_bytes, 8 / length(networks)) +
    log_scale("y", time_axis(analysis, "median"), data$median_ms) +
    coord_cartesian(clip = "off") +
    colour_scale(analysis)
  if (nlevels(data$network) > 1) plot <- plot + facet_wrap(vars(network), labeller = wrapped(40))
  sized(plot, 3.4, left_out(networks, data$network))
}

#' @describeIn figures The processor time that a handshake takes on each side.
#' @export
plot_cpu <- function(analysis) {
  titles <- c(client_cpu_ms = "Client", server_cpu_ms = "Server")
  data <- parts_of_arms(analysis, analysis$costs, titles)
  if (n_distinct(data$arm) > 1) dots_by_part(analysis, data, "CPU time of a connection (ms)")
}

#' @describeIn figures Every solo repeat against the trial that it repeats.
#' @export
plot_lanes <- function(analysis) {
  data <- with_labels(solo_pairs(analysis), analysis)
  if (nrow(data) < 2) {
    return(NULL)
  }
  plot <- new_plot(data, aes(solo_ms, lanes_ms - solo_ms, colour = colour)) +
    geom_hline(yintercept = 0, colour = muted, linewidth = 0.3) +
    geom_point(size = 1.5, alpha = 0.8) +
    log_scale("x", paste(capitalise(analysis$metric_name), "alone (ms)"), data$solo_ms, 8) +
    signed_scale("Overlapped, minus alone (ms)", data$lanes_ms - data$solo_ms, 1, "y") +
    colour_scale(analysis)
  sized(plot, 2.8)
}

#' @describeIn figures How the times of loss-free trials moved over the run.
#' @export
plot_drift <- function(analysis) {
  data <- joinable(analysis$drift, result) |>
    group_by(result) |>
    mutate(through_pct = 100 * (step - 0.5) / max(step, 1)) |>
    ungroup()
  if (nrow(data) < fewest_blocks) {
    return(NULL)
  }
  data$result <- in_order(result_names(analysis))[data$result]
  several <- between(nlevels(data$result), 2, length(part_colours))
  colours <- if (several) rev(part_colours) else rep(ink, nlevels(data$result))
  plot <- new_plot(data, aes(through_pct, shift_pct, colour = result)) +
    geom_hline(yintercept = 0, colour = muted, linewidth = 0.3) +
    geom_line(linewidth = 0.4) +
    geom_point(size = 1) +
    expand_limits(x = c(0, 100), y = c(-5, 5)) +
    linear_scale("x", "Progress of the run (%)") +
    linear_scale("y", "Against the\nusual time (%)") +
    scale_colour_manual(
      values = colours, guide = if (several) legend_of(levels(data$result)) else "none"
    )
  sized(plot, if (several) 2.4 else 2)
}
