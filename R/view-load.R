# Tables and figures of runs at a fixed arrival rate.

ramp_name <- function(analysis, cell) {
  cells <- analysis$cells
  others <- describe(cells, varying(cells, setdiff(analysis$factors$network, "load_per_s")))
  paste0(cells$name, ifelse(others == "", "", ", "), others)[cell]
}

#' @describeIn tables The handshakes a second that one server core completes.
#' @export
table_capacity <- function(analysis) {
  cell_table(
    analysis, if (is_ramp(analysis)) summarise_capacity(analysis),
    Configuration = ramp_name(analysis, cell), Limit = limit,
    `Per second and core` = paste0(ifelse(measured, "", "> "), format_count(per_core_per_s)),
    `Cores per 1,000/s` = paste0(ifelse(measured, "", "< "), format_number(cores_per_1000)),
    `Extrapolated from CPU time (/s)` = format_count(extrapolated_per_s),
    labels = 2, by = character(), factors = setdiff(factor_columns(analysis), "load_per_s")
  )
}

#' @describeIn tables The offered, started and achieved rates.
#' @export
table_load <- function(analysis) {
  cell_table(
    analysis, analysis$load,
    `Rate (/s): offered` = format_plain(offered_per_s),
    `Rate (/s): started` = format_number(started_per_s, 4),
    `Rate (/s): achieved` = format_number(achieved_per_s, 4),
    `Lateness (ms): median` = format_number(late_median_ms),
    `Lateness (ms): p99` = format_number(late_p99_ms),
    `Lateness (ms): most` = format_number(late_max_ms),
    `CPU, of a core: client` = format_pct(client_cpu_pct),
    `CPU, of a core: server` = format_pct(server_cpu_pct), Limit = limit
  )
}

#' @describeIn figures The achieved against the offered rate, where several were offered.
#' @export
plot_achieved <- function(analysis) {
  load <- filter(analysis$load, achieved_per_s > 0)
  if (n_distinct(load$offered_per_s) < 2) {
    return(NULL)
  }
  states <- c("kept up", "the server fell behind", "something else fell behind")
  data <- with_labels(load, analysis) |>
    mutate(
      ramp = ramp_name(analysis, cell),
      state = factor(states[1 + grepl(".", limit) * (2 - grepl("server", limit))], states)
    )
  rates <- c(data$offered_per_s, data$achieved_per_s)
  plot <- new_plot(data, aes(offered_per_s, achieved_per_s, colour = colour, group = ramp)) +
    geom_abline(colour = "#b5b5b5", linetype = "32") +
    geom_line(data = joinable(data, ramp), linewidth = 0.5) +
    geom_point(aes(shape = state), fill = "white", size = 2) +
    log_scale("x", "Offered (handshakes/s)", rates, 8) +
    log_scale("y", "Achieved (handshakes/s)", rates) +
    colour_scale(analysis) +
    scale_shape_manual(values = setNames(c(20, 22, 4), states), limits = force)
  sized(plot, 4)
}

table_of_capacity <- function(analysis) {
  shown <- table_capacity(analysis)$shown
  if (!is.null(shown)) {
    new_glance(
      "", shown$Configuration, shown[-1],
      "A rate is the server's only where the server was the limit."
    )
  }
}
