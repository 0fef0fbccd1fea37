# Tables and figures of single operations and commands.

#' @describeIn figures Time for each operation of the "group" or the "signature" algorithms.
#' @export
plot_operations <- function(analysis, of = "group") {
  if (!is_operations(analysis)) {
    return(NULL)
  }
  cells <- analysis$cells
  data <- summarise_operations(analysis) |>
    filter(family == of, is.finite(median_ms)) |>
    with_labels(analysis) |>
    mutate(operation = in_order(variant_or(cells, "operation")[cell]))
  if (nrow(data) == 0) {
    return(NULL)
  }
  dodge <- position_dodge(if (nlevels(cells$network) > 1) 0.6 else 0)
  plot <- new_plot(data, aes(median_ms, upwards(algorithm), colour = colour)) +
    geom_linerange(
      aes(xmin = pmax(median_low_ms, median_ms / 10), xmax = median_high_ms, group = network),
      position = dodge
    ) +
    geom_point(aes(shape = network, group = network), position = dodge, size = 1.8) +
    geom_point(
      aes(in_process_ms), filter(data, in_process_ms > 0),
      shape = 23, fill = "white", show.legend = FALSE
    ) +
    facet_wrap(vars(operation), ncol = 3, labeller = wrapped(24)) +
    log_scale("x", "Median time (ms)", c(data$median_ms, data$in_process_ms), 4) +
    colour_scale(analysis, legend = FALSE) +
    style_scales(cells$network) +
    labs(y = NULL)
  rows <- ceiling(nlevels(data$operation) / 3)
  labels <- n_distinct(data$algorithm) * label_rows(data$algorithm)
  sized(plot, rows_height(rows * labels * sqrt(nlevels(cells$network)), rows))
}

variant_or <- function(cells, column) {
  ifelse(cells$variant == "", cells[[column]], as.character(cells$variant))
}

#' @describeIn tables The time of each operation or command.
#' @export
table_operations <- function(analysis) {
  cells <- analysis$cells
  data <- if (is_operations(analysis)) summarise_operations(analysis)
  cell_table(
    analysis, data,
    n = format_count(n), Failed = format_count(failures),
    `Median (ms)` = estimate_text(data, "median", "ms", format_time, format_number),
    `p95 (ms)` = format_time(p95_ms), `Mean (ms)` = format_number(mean_ms),
    `SD (ms)` = format_number(sd_ms), `Per second` = format_number(1000 / mean_ms),
    `In process (ms)` = format_number(in_process_ms), `Start-up (ms)` = format_number(start_up_ms),
    Relative = ifelse(
      cell == reference | !is.finite(ratio), no_value,
      paste0(format_number(ratio), " \u00d7 ", cells$algorithm_name[reference])
    )
  )
}

# The median of each operation, for the most settled algorithms of each family on the first network.
table_of_operations <- function(analysis) {
  cells <- analysis$cells
  operations <- variant_or(cells, "operation")
  # The two families share their columns, so that the table leaves room for the figure.
  for (pair in list(c("encapsulate", "sign"), c("decapsulate", "verify"))) {
    if (all(pair %in% operations)) operations[operations %in% pair] <- enumerate(pair, last = "or")
  }
  rows <- filter(summarise_operations(analysis), cells$network[cell] == cells$network[1]) |>
    transmute(
      family = c(group = "Key exchange", signature = "Signature", none = "")[family],
      algorithm = as.character(cells$algorithm_name[cell]),
      status = look_up_algorithms(coalesce(cells$group, cells$signature)[cell])$status,
      operation = paste(operations[cell], "(ms)"), is_first = cell == reference,
      text = with_interval(format_time(median_ms), format_interval(median_low_ms, median_high_ms))
    ) |>
    group_by(family, algorithm) |>
    mutate(is_first = any(is_first)) |>
    ungroup() |>
    pivot_wider(names_from = operation, values_from = text, values_fill = "", values_fn = first)
  kept <- sort(head(order(!rows$is_first, match(rows$status, names(statuses))), glance_rows))
  shown <- arrange(rows[kept, ], in_order(family))
  new_glance(shown$family, shown$algorithm, shown[-(1:4)], c(
    "Medians, with 95% intervals.", shown_rows(length(kept), nrow(rows), "operations")
  ))
}

plot_all_operations <- function(analysis) {
  or_else(plot_operations(analysis, "group"), plot_operations(analysis, "signature"))
}
