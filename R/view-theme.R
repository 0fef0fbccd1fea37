# The look that all figures share.

figure_width <- 7.2
ink <- "#222222"
muted <- "#8a8a8a"

# Okabe and Ito's colours without the faint yellow, which colour-blind readers can tell apart.
palette <- c("#333333", "#0072B2", "#009E73", "#E69F00", "#D55E00", "#CC79A7", "#56B4E9", "#882255")
kind_colours <- c(classical = "#333333", hybrid = "#0072B2", `post-quantum` = "#D55E00")
# Tol's muted colours, for things that are no algorithms.
part_colours <- c(
  "#88CCEE", "#DDCC77", "#332288", "#CC6677", "#44AA99", "#AA4499", "#117733", "#999933", "#882255"
)
line_types <- c("solid", "42", "12", "4212")
shapes <- c(16, 17, 15, 18, 4, 8, 3, 1, 2, 0, 5, 6)

new_plot <- function(...) {
  ggplot(...) + theme_minimal(base_size = 9.5) + theme(
    text = element_text(colour = ink),
    axis.text = element_text(colour = ink),
    panel.border = element_rect(fill = NA, colour = "#cfcfcf", linewidth = 0.4),
    panel.grid.major = element_line(colour = "#ececec", linewidth = 0.35),
    panel.grid.minor = element_blank(),
    panel.spacing.x = unit(14, "pt"),
    strip.text = element_text(face = "bold", size = 8.5, margin = margin(3, 3, 3, 3)),
    strip.clip = "off",
    legend.position = "top", legend.box = "vertical", legend.title = element_blank(),
    legend.margin = margin(0, 0, 0, 0), legend.spacing.y = unit(1, "pt"),
    legend.key.height = unit(11, "pt"), legend.box.spacing = unit(4, "pt"),
    legend.spacing.x = unit(1, "pt"), legend.text = element_text(margin = margin(0, 9, 0, 2)),
    plot.background = element_rect(fill = "white", colour = NA),
    plot.margin = margin(6, 16, 4, 6)
  )
}

few_algorithms <- function(analysis) {
  nlevels(analysis$cells$algorithm) <= length(palette)
}

# Each cell's key to the colour scale: its algorithm, or its kind if there are too many to tell.
colour_keys <- function(analysis) {
  if (few_algorithms(analysis)) {
    return(analysis$cells$algorithm)
  }
  kind <- class_of(analysis, "kind")
  factor(replace(kind, !kind %in% names(kind_colours), "other"), c(names(kind_colours), "other"))
}

# With `legend = FALSE`, the axis already names the algorithms; kinds still need their legend.
colour_scale <- function(analysis, legend = TRUE) {
  keys <- colour_keys(analysis)
  values <- c(kind_colours, other = palette[2])
  if (few_algorithms(analysis)) values <- setNames(palette[seq_len(nlevels(keys))], levels(keys))
  shown <- n_distinct(keys) > 1 && (legend || !few_algorithms(analysis))
  name <- function(key) {
    cells <- analysis$cells
    coalesce(as.character(cells$algorithm_name)[match(key, cells$algorithm)], as.character(key))
  }
  scale_colour_manual(
    values = values, limits = \(present) intersect(names(values), present), labels = name,
    guide = if (shown) legend_of(name(unique(keys)), order = 1) else "none"
  )
}

# Line types and shapes for whatever tells lines apart besides their colour.
style_scales <- function(styles) {
  guide <- if (n_distinct(styles) > 1) legend_of(unique(styles), order = 2) else "none"
  list(
    scale_shape_manual(values = rep_len(shapes, 200), guide = guide),
    scale_linetype_manual(values = rep_len(line_types, 200), guide = guide)
  )
}

# As many columns as the labels leave room for.
legend_columns <- function(labels) {
  widths <- nchar(as.character(labels)) + 6
  if (sum(widths) <= 100) max(length(labels), 4) else max(100 %/% max(widths), 1)
}

legend_of <- function(labels, ...) {
  guide_legend(ncol = legend_columns(labels), byrow = TRUE, ...)
}

legend_height <- function(labels) {
  0.18 * ceiling(length(labels) / legend_columns(labels))
}

with_labels <- function(data, analysis) {
  labels <- analysis$cells[data$cell, ] |>
    select(network, arm = name, algorithm = algorithm_name, variant, deadline_ms)
  bind_cols(data, labels, colour = colour_keys(analysis)[data$cell])
}

# The most characters on a line of an axis label, which leaves room for the data.
label_width <- 38

# A long label is broken into lines, and never cut: any part of it may be what is compared.
wrap_labels <- function(labels) {
  map_chr(as.character(labels), function(label) {
    long <- nchar(label) > label_width
    parts <- if (long) strsplit(label, " (?=[(])", perl = TRUE)[[1]] else label
    words <- gsub(sprintf("(\\S{%d})(?=\\S)", label_width), "\\1 ", parts, perl = TRUE)
    paste(strwrap(words, label_width + 1), collapse = "\n")
  })
}

# How many rows of text a figure needs for one of these labels.
label_rows <- function(values) {
  lines <- lengths(strsplit(wrap_labels(unique(values)), "\n", fixed = TRUE))
  max(1, 0.85 * lines)
}

# Puts a factor's first level at the top of the y axis.
upwards <- function(values) {
  factor(values, rev(levels(values)), rev(make.unique(wrap_labels(levels(values)), " #")))
}

# Breaks a long panel title between its factors, and within one only if it must.
wrapped <- function(width) {
  wrap <- function(label) {
    parts <- if (nchar(label) > width) strsplit(label, ", ", fixed = TRUE)[[1]] else label
    paste(strwrap(parts, width + 1), collapse = "\n")
  }
  as_labeller(\(labels) map_chr(labels, wrap))
}

# ggplot2 3.5 renamed the argument.
transformed_scale <- function(axis, transform, ...) {
  argument <- if (packageVersion("ggplot2") >= "3.5.0") "transform" else "trans"
  scale <- if (axis == "x") scale_x_continuous else scale_y_continuous
  # Breaks are chosen to fit, but a font or a long label beside the panel can leave them less room.
  guide <- guide_axis(check.overlap = TRUE)
  do.call(scale, c(setNames(list(transform), argument), list(..., guide = guide)))
}

tick_labels <- function(x) {
  x <- signif(x, 8)
  ifelse(abs(x) >= 1000 & x %% 1 == 0, format_count(x), sub("-", minus, format_plain(x)))
}

# The densest round breaks of which at most `most` fall within the limits.
round_breaks <- function(most) {
  function(limits) {
    for (wanted in (most + 2):1) {
      breaks <- pretty(limits, wanted)
      breaks <- breaks[breaks >= limits[1] & breaks <= limits[2]]
      if (length(breaks) <= most) break
    }
    breaks
  }
}

log_breaks <- function(most, narrow = FALSE) {
  function(limits) {
    decades <- 10^(floor(log10(limits[1])):ceiling(log10(limits[2])))
    # In a narrow panel, a label at the very edge would touch the next panel's.
    top <- limits[2] / (limits[2] / limits[1])^(if (narrow) 0.05 else 0)
    within <- \(x) sort(x[x >= limits[1] & x <= top])
    if (limits[2] / limits[1] < 5) {
      return(round_breaks(most)(limits))
    }
    for (steps in list(c(1, 2, 5), c(1, 3), 1)) {
      breaks <- within(outer(steps, decades))
      if (length(breaks) <= most) break
    }
    breaks[seq(1, length(breaks), by = ceiling(length(breaks) / most))]
  }
}

# Logarithmic where the values span a decade or more; else linear, which is easier to read.
log_scale <- function(axis, name, values, most = 6) {
  values <- values[is.finite(values)]
  if (length(values) > 0 && min(values) > 0 && max(values) / min(values) >= 10) {
    if (axis == "x" && max(values) >= 1e6) most <- min(most, 5) # such labels are wide
    breaks <- log_breaks(most, narrow = axis == "x" && most <= 6)
    transformed_scale(axis, "log10", name = name, breaks = breaks, labels = tick_labels)
  } else {
    linear_scale(axis, name, most)
  }
}

linear_scale <- function(axis, name, most = 6, ...) {
  transformed_scale(
    axis, "identity",
    name = name, breaks = round_breaks(most), labels = tick_labels, ...
  )
}

# Linear around zero and logarithmic beyond, for differences of either sign.
signed_scale <- function(name, values, margins, axis = "x") {
  if (max(abs(values[is.finite(values)]), 0) <= 20 * median(margins)) {
    return(linear_scale(axis, name))
  }
  unit <- 10^floor(log10(max(min(margins), 0.01)))
  breaks <- function(limits) {
    reach <- sum(log10(pmax(abs(limits) / unit, 1)))
    steps <- 10^seq(1, 9, by = if (reach > 7) 2 else 1)
    if (reach < 3) steps <- c(outer(c(0.3, 1), steps))
    unit * c(-rev(steps), 0, steps)
  }
  transformed_scale(
    axis, scales::pseudo_log_trans(unit / 2, 10),
    name = paste0(name, ", on a log scale"), breaks = breaks,
    labels = \(x) sub(",000$", "k", tick_labels(x))
  )
}

rows_height <- function(rows, strips = 1) {
  1 + 0.16 * rows + 0.38 * strips
}

# A figure carries its size in inches, and anything that its caption must add.
sized <- function(plot, height, note = NULL, width = figure_width) {
  attr(plot, "figure") <- list(height = min(height, 48), width = width, note = note)
  plot
}

left_out <- function(shown, all, what = "networks") {
  if (length(shown) < nlevels(all)) {
    paste0("Shown: ", length(shown), " of ", nlevels(all), " ", what, "; the tables have them all.")
  }
}

time_axis <- function(analysis, statistic = NULL) {
  capitalise(paste(c(statistic, analysis$metric_name, "(ms)"), collapse = " "))
}
