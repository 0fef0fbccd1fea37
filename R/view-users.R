# The tables and figures about all users.

mix_names <- function(analysis) {
  mixes <- analysis$mixes
  names <- as.character(analysis$cells$name[mixes$cell])
  ifelse(mixes$where == "", names, paste0(names, " (", mixes$where, ")"))
}

# A table about mixes, whose shown columns are `...`. The CSV gets the factors that name a mix.
mix_table <- function(analysis, data, ..., labels = 0) {
  if (NROW(data) == 0) {
    return(NULL)
  }
  mixes <- or_else(analysis$mixes, tibble(cell = integer(), where = character(), cells = list()))
  cells <- analysis$cells
  names <- mix_names(analysis)
  is_shared <- \(column) all(map_int(mixes$cells, \(own) n_distinct(cells[[column]][own])) == 1)
  factors <- Filter(is_shared, factor_columns(analysis))
  factors <- Filter(\(column) column %in% core_arm_factors || has_values(cells, column), factors)
  numbers <- select(data, !any_of(c("mix", "cell", "cells", "shares", "measured", "where")))
  for (column in intersect(c("baseline", "with"), names(data))) {
    numbers[[column]] <- names[data[[column]]]
  }
  new_table(
    bind_cols(cells[mixes$cell[data$mix], factors], numbers),
    bind_cols(
      Handshake = coalesce(names[data$mix], as.character(or_else(data[["arm"]], NA))),
      transmute(data, ...)
    ),
    1 + labels
  )
}

# A time over all users, with its sign if it is `added`.
mix_text <- function(rows, name) {
  format <- if (startsWith(name, "added")) format_signed else format_number
  estimate_text(rows, name, "ms", \(x) format(x, decimals = 1), \(x) format_number(x, decimals = 1))
}

format_headroom <- function(bytes) {
  text <- paste(format_count(abs(bytes)), ifelse(bytes < 0, "over", "spare"))
  replace(text, is.na(bytes), no_value)
}

# What the first screen's table adds for `mixes`.
headroom_columns <- function(mixes) {
  cpu <- paste0(format_signed(mixes$server_cpu_pct, decimals = 0), "%")
  tibble(
    `Headroom (bytes)` = format_headroom(mixes$spare_bytes),
    `Server CPU` = replace(cpu, is.na(mixes$server_cpu_pct) | mixes$cell == mixes$reference, "")
  )
}

#' @describeIn tables The statistics over all users, with intervals.
#' @export
table_mix <- function(analysis) {
  mixes <- analysis$mixes
  own <- \(name) mix_text(mixes, name)
  if (has_weights(analysis)) {
    mix_table(
      analysis, mixes,
      `Time (ms): median` = own("median"), `Time (ms): p95` = own("p95"),
      `Time (ms): p99` = own("p99"), `Time (ms): p99.9` = own("p999"),
      `Time (ms): mean` = own("restricted_mean"),
      `Added (ms): p99` = own("added_p99"), `Added (ms): mean` = own("added_restricted_mean")
    )
  }
}

#' @describeIn tables Each cell's round trips, and the bytes left before the next one.
#' @export
table_headroom <- function(analysis) {
  if (has_values(analysis$trials, "round_trips")) {
    cell_table(
      analysis, select(analysis$flights, cell, round_trips, spare_bytes, limit, flight_bytes, n),
      Limit = coalesce(limit, no_value), `Round trips` = format_count(round_trips),
      `Server's flight (bytes)` = format_count(flight_bytes),
      `Headroom (bytes)` = format_headroom(spare_bytes),
      labels = 1
    )
  }
}

#' @describeIn tables What each remedy that the run measured saves, and what it leaves.
#' @export
table_remedies <- function(analysis) {
  remedies <- analysis$remedies
  mix_table(
    analysis, remedies,
    Remedy = capitalise(remedy),
    `Saved on average (ms)` = mix_text(remedies, "saved_mean"),
    `Still added (ms): typical user` = mix_text(remedies, "added_median"),
    `Still added (ms): slowest 5%` = mix_text(remedies, "added_p95"),
    `Users with an extra round trip` = format_users(extra_round_trip_pct),
    `Headroom (bytes)` = format_headroom(spare_bytes),
    labels = 1
  )
}

#' @describeIn tables Each arm against each limit of the budget.
#' @export
table_budget <- function(analysis) {
  mix_table(
    analysis, analysis$budget,
    `Limit on` = capitalise(statistic_field(analysis, statistic, "phrase")),
    Allowed = format_in_unit(most, unit, format_plain),
    Added = with_interval(
      format_in_unit(added, unit),
      ifelse(unit == "count", no_value, format_interval(low, high))
    ),
    Outcome = ifelse(outcome %in% c("within", "over"), outcome, paste("not passed:", outcome)),
    labels = 1
  )
}

#' @describeIn tables What each label stands for: the settings in which the arms differ.
#' @export
table_handshakes <- function(analysis) {
  if (!has_values(analysis$cells, "label")) {
    return(NULL)
  }
  arms <- distinct(analysis$cells, name, .keep_all = TRUE)
  data <- arms[c("name", setdiff(varying(arms, analysis$factors$arm), "label"))]
  shown <- imap(data, function(values, column) {
    named <- column %in% c(algorithm_factors, "issuer")
    text <- if (named) look_up_algorithms(values)$name else factor_values(column, values)
    coalesce(text, no_value)
  })
  new_table(data, setNames(as_tibble(shown), c("Handshake", factor_name(names(data)[-1]))))
}

#' @describeIn tables The networks of the mix.
#' @export
table_networks <- function(analysis) {
  if (!has_weights(analysis)) {
    return(NULL)
  }
  mixes <- analysis$mixes
  shares <- tibble(cell = unlist(mixes$cells), users_pct = 100 * unlist(mixes$shares))
  cells <- with_columns(analysis$cells, c("rate_up_kbit", "rate_down_kbit", "loss_pct"))
  data <- bind_cols(shares["users_pct"], cells[shares$cell, ]) |>
    distinct(network, .keep_all = TRUE) |>
    transmute(
      network, users_pct, rtt_ms, loss_pct,
      down_kbit = coalesce(rate_kbit, rate_down_kbit), up_kbit = coalesce(rate_kbit, rate_up_kbit)
    )
  new_table(data, transmute(
    data,
    Network = network, Users = format_users(users_pct), `Round trip (ms)` = format_plain(rtt_ms),
    `Loss each way` = factor_values("loss_pct", loss_pct),
    Download = factor_values("down_kbit", down_kbit), Upload = factor_values("up_kbit", up_kbit)
  ))
}

mix_labels <- function(analysis) {
  in_order(make.unique(mix_names(analysis), " #"))
}

# A bar for each `mix` of `bars`, made of `part`s of length `value`. `colours` is named by part.
mix_bars <- function(analysis, bars, colours, title, marks = NULL) {
  labels <- upwards(mix_labels(analysis))
  plot <- new_plot(bars, aes(value, labels[mix])) +
    geom_col(
      aes(fill = factor(part, names(colours))),
      width = 0.7, position = position_stack(reverse = TRUE)
    ) +
    marks +
    scale_fill_manual(values = colours, limits = force) +
    linear_scale("x", title) +
    labs(y = NULL)
  sized(plot, 1 + 0.28 * n_distinct(bars$mix))
}

#' @describeIn figures The parts of what each arm adds to the mean.
#' @export
plot_parts <- function(analysis) {
  # The parts are those of one connection.
  if (!has_values(analysis$mixes, "part_loss_ms") || has_pages(analysis)) {
    return(NULL)
  }
  rows <- filter(analysis$mixes, is.finite(part_loss_ms))
  parts <- pivot_longer(select(rows, mix, starts_with("part_")), -mix, names_to = "part") |>
    mutate(part = part_names[sub("^part_", "", part)])
  sums <- tibble(rows["mix"], estimate_in(rows, "added_restricted_mean"))
  colours <- setNames(part_colours[c(4, 1, 2, 5, 3, 6)], part_names)
  mix_bars(analysis, parts, colours, paste("Added to the mean", analysis$metric_name, "(ms)"), list(
    geom_vline(xintercept = 0, colour = muted),
    geom_linerange(aes(estimate, xmin = low, xmax = high), sums, na.rm = TRUE),
    geom_point(aes(estimate), sums, size = 1.4)
  ))
}

#' @describeIn figures Each arm's server flight, beside the most that would fit.
#' @export
plot_headroom <- function(analysis) {
  if (!has_values(analysis$mixes, "spare_bytes")) {
    return(NULL)
  }
  rows <- filter(analysis$mixes, !is.na(spare_bytes))
  parts <- c("Sent and fits", "Sent, over the limit", "Room to spare")
  bars <- bind_rows(
    transmute(rows, mix, part = parts[1], value = flight_bytes + pmin(spare_bytes, 0)),
    transmute(rows, mix, part = parts[2 + (spare_bytes >= 0)], value = abs(spare_bytes))
  )
  colours <- setNames(c(part_colours[c(1, 4)], "#e4e4e4"), parts)
  mix_bars(analysis, bars, colours, "The server's flight (bytes)")
}

#' @describeIn figures The share of all users who wait longer than each time.
#' @export
plot_users <- function(analysis) {
  mixes <- analysis$mixes
  if (!has_weights(analysis) || !has_values(mixes, "median_ms")) {
    return(NULL)
  }
  labels <- mix_labels(analysis)
  shown <- head(mixes$mix[mixes$measured], length(palette))
  curves <- bind_rows(map(shown, function(mix) {
    own <- mix_distribution(analysis, mix)
    tibble(name = labels[mix], time_ms = own$time_ms, slower_pct = own$slower_pct)
  }))
  curves <- filter(curves, is.finite(time_ms), slower_pct >= 0.1)
  plot <- new_plot(curves, aes(time_ms, slower_pct, colour = name)) +
    geom_step(direction = "vh", linewidth = 0.5) +
    scale_colour_manual(values = palette, guide = legend_of(labels[shown])) +
    log_scale("x", time_axis(analysis), curves$time_ms) +
    log_scale("y", "Users who wait longer (%)", curves$slower_pct)
  sized(plot, 3.4 + legend_height(labels[shown]), left_out(shown, labels, "handshakes"))
}

format_in_unit <- function(values, unit, format = format_number) {
  text <- ifelse(unit == "count", format_count(values), format(values))
  ifelse(
    is.na(values), no_value,
    paste0(text, c(ms = " ms", pct = "%", points = " points", count = "")[unit])
  )
}

part_names <- c(
  round_trips_ms = "Round trips", bytes_ms = "Sending bytes", computing_ms = "Computing",
  loss_ms = "Lost packets", stall_ms = "nginx's stall", after_handshake_ms = "After the handshake"
)
