# Results that time single operations or commands, and not connections.

is_operations <- function(analysis) {
  all(analysis$cells$protocol %in% c("primitive", "command")) &&
    has_values(analysis$cells, "operation")
}

# Each cell beside the first algorithm of its family that has the same operation.
summarise_operations <- function(analysis) {
  cells <- analysis$cells
  analysis$summary |>
    transmute(
      cell, n, failures = timeouts + failures, median_ms, median_low_ms, median_high_ms, p95_ms,
      mean_ms = analysis$classic$mean_ms, sd_ms = analysis$classic$sd_ms
    ) |>
    filter(n > 0) |>
    mutate(family = ifelse(is.na(cells$group[cell]), "signature", "group")) |>
    group_by(cells$network[cell], cells$variant[cell], family) |>
    mutate(reference = cell[1], ratio = median_ms / median_ms[1]) |>
    ungroup() |>
    select(cell, family, n:sd_ms, reference, ratio)
}

operation_sentences <- function(analysis) {
  cells <- analysis$cells
  summarise_operations(analysis) |>
    filter(is.finite(median_ms), cells$network[cell] == cells$network[1]) |>
    group_by(family, operation = in_order(cells$operation)[cell]) |>
    arrange(median_ms, .by_group = TRUE) |>
    summarise(times = paste0(
      if (n() > 1) "from ",
      paste0(
        duration(median_ms), " (", cells$algorithm[cell], ")"
      )[unique(c(1, n()))] |> paste(collapse = " to ")
    ), .groups = "drop_last") |>
    summarise(text = paste0(
      "Median times", c(group = " for key exchange", signature = " for signatures")[family[1]], ": ",
      paste(operation, times, collapse = "; "), "."
    )) |>
    pull(text)
}

#' Time for each operation of the "group" or the "signature" algorithms.
plot_operations <- function(analysis, of = "group") {
  cells <- analysis$cells
  data <- summarise_operations(analysis) |>
    filter(family == of, is.finite(median_ms)) |>
    with_labels(analysis) |>
    mutate(operation = in_order(variant_or(cells, "operation")[cell]))
  if (nrow(data) == 0) {
    return(NULL)
  }
  by_run <- nlevels(cells$network) > 1
  dodge <- position_dodge(if (by_run) 0.6 else 0)
  plot <- ggplot(data, aes(median_ms, upwards(algorithm), colour = colour)) +
    geom_linerange(
      aes(xmin = pmax(median_low_ms, median_ms / 10), xmax = median_high_ms, group = network),
      position = dodge
    ) +
    geom_point(aes(shape = network, group = network), position = dodge, size = 1.8) +
    facet_wrap(vars(operation), ncol = 3, labeller = wrapped(24)) +
    log_scale("x", "Median time (ms)", data$median_ms, most = 4) +
    colour_scale(analysis, legend = FALSE) +
    shape_scale(legend = by_run) +
    labs(y = NULL) +
    theme_report()
  rows <- ceiling(nlevels(data$operation) / 3)
  sized(plot, rows_height(rows * n_distinct(data$algorithm) * sqrt(nlevels(cells$network)), rows))
}

variant_or <- function(cells, column) {
  ifelse(cells$variant == "", cells[[column]], as.character(cells$variant))
}

table_operations <- function(analysis) {
  cells <- analysis$cells
  data <- summarise_operations(analysis)
  cell_table(
    analysis, data,
    n = format_count(n), Failed = format_count(failures),
    `Median (ms)` = with_interval(
      format_time(median_ms), format_interval(median_low_ms, median_high_ms)
    ),
    `p95 (ms)` = format_time(p95_ms), `Mean (ms)` = format_number(mean_ms),
    `SD (ms)` = format_number(sd_ms), `Per second` = format_number(1000 / mean_ms),
    Relative = ifelse(
      cell == reference | !is.finite(ratio), no_value,
      paste0(format_number(ratio), " \u00d7 ", cells$algorithm[reference])
    )
  )
}
