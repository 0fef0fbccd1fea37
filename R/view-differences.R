# Figures of one cell against another.

most_in_a_column <- 36

# The lines of a figure: each subject as a heading with some of its settings under it, or with
# too many subjects, one line for each. No subject is ever left out.
difference_lines <- function(rows, most) {
  lines <- arrange(distinct(rows, cell, subject, setting), subject, setting)
  each <- max(most %/% n_distinct(lines$subject) - 1, 1)
  lines <- ungroup(filter(group_by(lines, subject), setting %in% pick_levels(setting, each)))
  if (n_distinct(lines$setting) == 1) {
    return(mutate(lines, label = as.character(subject), is_heading = FALSE))
  }
  if (each == 1) {
    return(mutate(lines, label = join_names(subject, setting), is_heading = FALSE))
  }
  headings <- transmute(distinct(lines, subject), subject, label = as.character(subject))
  bind_rows(headings, mutate(lines, label = as.character(setting))) |>
    mutate(is_heading = is.na(cell)) |>
    arrange(subject)
}

# `rows` has an estimate with its interval for each `cell` and `panel`. If the lines are too many
# for one column, they take several, and only the first panel is drawn.
interval_figure <- function(analysis, rows, axis, most, width, marks = NULL) {
  lines <- mutate(difference_lines(rows, most), line = factor(row_number(), rev(row_number())))
  columns <- min(ceiling(nrow(lines) / max(most, most_in_a_column)), 3)
  data <- inner_join(rows, select(lines, cell, line), by = "cell")
  data$colour <- colour_keys(analysis)[data$cell]
  note <- if (n_distinct(data$setting) == 1 && data$setting[1] != "") {
    paste0("Setting: ", data$setting[1], ".")
  } else {
    left_out(unique(data$setting), droplevels(rows$setting), "settings")
  }
  if (columns > 1) {
    title <- levels(droplevels(data$panel))[1]
    data <- filter(data, panel == title)
    column <- ceiling((nrow(lines) + 1 - as.integer(data$line)) * columns / nrow(lines))
    data$panel <- factor(paste0(title, ", part ", column))
  }
  # A heading is plain text in a call, so nothing in it is read as a formula.
  labels <- wrap_labels(lines$label)
  if (any(lines$is_heading)) {
    bold <- \(text, is_heading) if (is_heading) call("bold", text) else text
    labels <- as.expression(map2(lines$label, lines$is_heading, bold))
  }
  plot <- new_plot(data, aes(estimate, line, colour = colour)) +
    marks +
    geom_linerange(aes(xmin = low, xmax = high), linewidth = 0.6, na.rm = TRUE) +
    geom_point(aes(shape = verdict), fill = "white", size = 1.7) +
    facet_wrap(vars(panel), nrow = 1, scales = if (columns > 1) "free_y" else "fixed") +
    axis +
    scale_y_discrete(NULL, labels = \(line) labels[as.integer(line)], drop = columns > 1) +
    scale_shape_manual(
      values = c(real = 16, negligible = 22, undecided = 4, `too few samples` = 1), limits = force,
      labels = \(verdict) sub("real", "matters", verdict), na.value = 16,
      guide = if (anyNA(data$verdict)) "none" else "legend"
    ) +
    colour_scale(analysis, legend = FALSE) +
    theme(legend.box = "horizontal", legend.justification = "right")
  rows <- nrow(lines) / columns * if (any(lines$is_heading)) 1 else label_rows(lines$label)
  width <- width + max(nchar(lines$label) - 30, 0) / 16 + 2 * (columns - 1)
  sized(plot, 1.2 + 0.135 * rows, note, min(width, figure_width))
}

#' @describeIn figures What each arm adds to its baseline, with intervals and verdicts.
#' @export
plot_differences <- function(analysis, statistics = c("median", "p95"), scope = "cell",
                             most_lines = 60, width = figure_width) {
  rows <- named_differences(analysis, scope) |>
    filter(statistic %in% statistics, is.finite(added), statistic == "median" | !is.na(low))
  if (nrow(rows) == 0) {
    return(NULL)
  }
  titles <- capitalise(statistic_field(analysis, statistics, "phrase"))
  rows <- mutate(rows, estimate = added, panel = factor(statistic, statistics, titles))
  axis <- signed_scale(
    paste("Added", analysis$metric_name, "(ms)"), c(rows$added, rows$low, rows$high), rows$margin
  )
  zero <- geom_vline(xintercept = 0, colour = muted, linewidth = 0.3)
  interval_figure(analysis, rows, axis, most_lines, width, zero)
}

#' @describeIn figures How many times as fast each run is as the first.
#' @export
plot_speedups <- function(analysis) {
  cells <- analysis$cells
  rows <- filter(analysis$speedups, is.finite(speedup), speedup > 0) |>
    mutate(
      estimate = speedup, subject = cells$name[cell], setting = cells$network[cell],
      panel = in_order(capitalise(statistic_field(analysis, statistic, "phrase"))),
      verdict = NA_character_
    )
  if (nrow(rows) > 0) {
    title <- paste("Speed-up over", enumerate(unique(cells$run[rows$reference])))
    axis <- log_scale("x", title, c(1, rows$speedup, rows$low, rows$high), 5)
    same <- geom_vline(xintercept = 1, colour = muted, linewidth = 0.3)
    interval_figure(analysis, rows, axis, 60, figure_width, same)
  }
}
