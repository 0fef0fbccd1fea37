# The tail's figures, tables and sentences.

most_links_shown <- 4

# The statistics of `data`, which has the columns of tail.csv, as text under their titles.
shown_statistics <- function(analysis, data) {
  deadline_ms <- analysis$cells$deadline_ms[data$cell]
  bind_cols(map_rows(time_statistics(analysis), function(row) {
    own <- estimate_in(data, row$column, row$unit)
    format <- if (row$kind == "share") format_share else \(ms) format_time(ms, deadline_ms)
    interval <- replace(format_interval(own$low, own$high, format), is.infinite(own$low), no_value)
    unresolved <- own$low == 0 & is.infinite(own$high)
    if (row$kind == "quantile") {
      few <- data[["method"]] %in% "samples" & data[["trials"]] < samples_needed(row$parameter)
      unresolved <- unresolved | or_else(few, FALSE)
    }
    text <- ifelse(unresolved %in% TRUE, no_value, with_interval(format(own$estimate), interval))
    setNames(list(text), paste0(row$title, if (row$kind != "share") " (ms)"))
  }))
}

#' @describeIn tables Every statistic of each cell, and the method that gave it.
#' @export
table_tail <- function(analysis) {
  data <- analysis$tail
  method <- if (any(data$method %in% "patterns")) data$method else ""
  cell_table(analysis, data, From = .env$method, !!!shown_statistics(analysis, data), labels = 1)
}

#' @describeIn tables What each arm adds to its baseline beyond p95, and to each share.
#' @export
table_tail_verdict <- function(analysis) {
  data <- filter(analysis$verdict, !statistic %in% c("median", "p95", "mean"), !is.na(p)) |>
    filter(unit == "ms" | time_ms > 0 | reference_ms > 0)
  statistics <- filter(time_statistics(analysis), statistic %in% data$statistic)
  columns <- map_rows(statistics, function(row) {
    rows <- filter(data, statistic == row$statistic)
    rows <- rows[match(unique(data$cell), rows$cell), ]
    added <- if (row$kind == "share") ": added points" else ": added ms"
    side <- list(coalesce(added_text(rows), no_value), as_text(rows$verdict))
    setNames(side, paste0(row$title, c(added, ": verdict")))
  })
  cell_table(analysis, distinct(data, cell), !!!bind_cols(columns), stored = data)
}

#' @describeIn tables The quantiles that lie on a timer's step, and the share above that step.
#' @export
table_steps <- function(analysis) {
  cell_table(
    analysis, analysis$steps,
    Quantile = statistic_field(analysis, statistic, "title"),
    `Step (ms)` = format_interval(from_ms, to_ms),
    `Connections above it` = estimate_text(analysis$steps, "above", "pct", format_share), labels = 1
  )
}

#' @describeIn tables The share above some times, as the patterns predict it and in the samples.
#' @export
table_predictions <- function(analysis) {
  cell_table(
    analysis, relocate(select(analysis$patterns$tests, -series), p, p_holm, .after = last_col()),
    `Over (ms)` = ifelse(test == "share", format_number(above_ms), test),
    Predicted = format_share(predicted_pct),
    Samples = format_share(observed_pct), `p (Holm)` = format_p(p_holm)
  )
}

link_table <- function(analysis, data, ...) {
  cell_table(
    analysis, data,
    Link = link_names(analysis, cell), ..., by = "arm", factors = link_factors(analysis), labels = 2
  )
}

#' @describeIn tables The numbers of `plot_loss_curves()`.
#' @export
table_loss_curves <- function(analysis, curves = loss_curves(analysis)) {
  link_table(
    analysis, curves,
    Loss = format_share(at_loss_pct), !!!shown_statistics(analysis, curves)
  )
}

#' @describeIn tables The numbers of `plot_packet_costs()`.
#' @export
table_packet_costs <- function(analysis, costs = packet_costs(analysis)) {
  link_table(
    analysis, costs,
    Packet = paste(direction, packet), `Added (ms)` = format_added(added_ms),
    Trials = format_count(trials)
  )
}

# Keeps the rows of the first few links, and names their `link`.
on_few_links <- function(data, analysis) {
  data$link <- link_names(analysis, data$cell)
  shown <- pick_levels(data$link, most_links_shown)
  list(
    data = with_labels(filter(data, link %in% shown), analysis), links = length(shown),
    note = left_out(shown, data$link, "links")
  )
}

# One row for each row of `data` and each of `statistics`.
by_statistic <- function(data, statistics) {
  bind_rows(map_rows(statistics, function(row) {
    tibble(
      cell = data$cell, x = data$at_loss_pct, statistic = factor(row$title, statistics$title),
      estimate_in(data, row$column, row$unit)
    )
  })) |>
    filter(is.finite(estimate))
}

#' @describeIn figures Each statistic against the rate of independent loss.
#' @export
plot_loss_curves <- function(analysis, of = "times", curves = loss_curves(analysis)) {
  statistics <- filter(time_statistics(analysis), (kind == "share") == (of == "shares"))
  lines <- if (nrow(curves) > 0) by_statistic(curves, statistics)
  if (NROW(lines) == 0) {
    return(NULL)
  }
  cells <- map(packet_series(analysis), "cells")
  measured <- analysis$tail[unlist(cells), ]
  measured$cell <- rep(map_int(cells, 1), lengths(cells))
  measured$at_loss_pct <- unlist(map(packet_series(analysis), rates_on_curve))
  dots <- by_statistic(filter(measured, !is.na(at_loss_pct), method == "patterns"), statistics)
  dots <- filter(dots, low > 0 | is.finite(high))
  shown <- on_few_links(bind_rows(line = lines, dot = dots, .id = "mark"), analysis)
  data <- shown$data
  panels <- n_distinct(data$statistic)
  plot <- new_plot(data, aes(x, estimate, colour = colour, group = cell)) +
    geom_line(aes(linetype = variant), filter(data, mark == "line"), linewidth = 0.45) +
    geom_linerange(aes(ymin = low, ymax = high), filter(data, mark == "dot"), alpha = 0.45) +
    geom_point(data = filter(data, mark == "dot"), size = 0.9) +
    (if (shown$links > 1) {
      facet_grid(vars(link), vars(statistic), labeller = wrapped(20))
    } else {
      facet_wrap(vars(statistic), ncol = 3)
    }) +
    linear_scale("x", "Independent loss (%)", 5) +
    (if (of == "shares") {
      linear_scale("y", "Connections (%)")
    } else {
      log_scale("y", time_axis(analysis), data$estimate)
    }) +
    colour_scale(analysis) +
    style_scales(data$variant)
  sized(plot, 1.1 + 1.9 * (if (shown$links > 1) shown$links else ceiling(panels / 3)), shown$note)
}

#' @describeIn figures A map of what the loss of each packet costs.
#' @export
plot_packet_costs <- function(analysis, costs = packet_costs(analysis)) {
  if (is.null(costs)) {
    return(NULL)
  }
  shown <- on_few_links(costs, analysis)
  data <- shown$data |>
    mutate(
      direction = factor(direction, c("up", "down"), c("From the client", "From the server")),
      cost_ms = pmax(pmin(added_ms, deadline_ms), 1),
      text = ifelse(cost_ms < 1000, round(cost_ms), paste0(signif(cost_ms / 1000, 2), "s"))
    )
  rows <- nrow(distinct(data, link, arm))
  written <- filter(data, cost_ms >= 2, max(packet) <= 18)
  width <- if (max(data$packet) > 60) 1 else 0.92
  plot <- new_plot(data, aes(packet, upwards(arm))) +
    geom_tile(aes(fill = log10(cost_ms)), height = 0.88, width = width) +
    geom_text(aes(label = text, colour = cost_ms > 100), written, size = 1.9) +
    facet_grid(
      if (shown$links > 1) vars(link), vars(direction),
      scales = "free", space = "free", labeller = wrapped(18)
    ) +
    scale_fill_gradientn(
      colours = c("#f1f1ee", "#f5d58a", "#d55e00", "#4b1030"),
      limits = c(0, max(log10(data$cost_ms), 3)),
      breaks = 0:4, labels = c("\u2264 1 ms", "10 ms", "100 ms", "1 s", "10 s"),
      guide = guide_colourbar(barwidth = 12, barheight = 0.5)
    ) +
    scale_colour_manual(values = c(`FALSE` = ink, `TRUE` = "white"), guide = "none") +
    scale_x_continuous(
      "The lost packet, in the order of sending",
      breaks = unique(round(pretty(c(1, max(data$packet, 5)), 6))), expand = c(0, 0.1)
    ) +
    labs(y = NULL) +
    theme(panel.grid.major = element_blank(), strip.text.y = element_text(angle = 0, hjust = 0))
  missing <- tapply(data$packet, paste(data$cell, data$direction), \(x) max(x) - length(x))
  gaps <- if (any(missing > 0)) "A gap is a packet that no pattern lost alone."
  sized(plot, 1.3 + 0.24 * rows, c(gaps, shown$note))
}
