# The tables and figures about pages, the bill and the post-quantum options.

most_origins <- 35

# "+0.43 [0.39, 0.47]" for a column of the bill.
bill_text <- function(bill, name, unit) {
  estimate_text(bill, name, unit, \(x) format_signed(x, 2, 2), format_brief)
}

# What the first screen's table adds for `mixes`.
bill_columns <- function(analysis, mixes) {
  if (!is.null(analysis$bill)) {
    bill <- analysis$bill[match(mixes$mix, analysis$bill$mix), ]
    baselines <- analysis$mixes$baseline[analysis$bill$mix]
    cores <- analysis$bill$baseline_cores[match(mixes$mix, baselines)]
    own <- \(text, value = "") ifelse(mixes$cell == mixes$reference, value, text)
    tibble(
      `The bill: cores` = own(bill_text(bill, "added", "cores"), format_brief(cores)),
      `The bill: TB a month` = own(bill_text(bill, "added_sent", "tb"))
    )
  }
}

# The first screen's table for pages.
table_of_pages <- function(analysis) {
  all <- named_arms(analysis, "mix")
  arms <- arms_at_a_glance(analysis, "mix")
  is_baseline <- arms$cell == arms$reference
  column <- function(rows, name) {
    rows <- filter(rows, scope == "mix", statistic == name)
    theirs <- rows[match(arms$mix, rows$reference_mix), ]
    own <- format_time(theirs$reference_value, analysis$cells$deadline_ms[arms$cell])
    if (name == "p95") own[is.na(theirs$low)] <- no_value
    ifelse(is_baseline, own, difference_text(rows[match(arms$mix, rows$mix), ]))
  }
  users <- c(`typical user` = "median", `slowest 5%` = "p95")
  times <- \(rows, of, title) setNames(map(of, column, rows = rows), paste0(title, names(of)))
  columns <- bind_cols(
    times(analysis$documents, users, "First document (ms): "),
    times(analysis$comparison, c(users, mean = "mean"), "Whole page (ms): "),
    bill_columns(analysis, arms)
  )
  note <- c(
    describe_marks(analysis), if (!is.null(analysis$bill)) "The bill is not judged in this way.",
    shown_rows(nrow(arms), nrow(all), "page")
  )
  new_glance(arms$setting, paste0(arms$subject, ifelse(is_baseline, " takes", "")), columns, note)
}

#' @describeIn tables What each arm adds to the first document and to the whole page.
#' @export
table_page <- function(analysis) {
  if (is.null(analysis$documents)) {
    return(NULL)
  }
  whole <- filter(analysis$comparison, scope == "mix", statistic %in% document_statistics)
  rows <- bind_rows(document = analysis$documents, page = whole, .id = "until") |>
    arrange(mix, until)
  data <- select(
    rows, mix, baseline = reference_mix, until, statistic, time_ms = value,
    reference_ms = reference_value, added_ms = added, low_ms = low, high_ms = high, verdict
  )
  mix_table(
    analysis, data,
    Until = until, Statistic = statistic, `Time (ms)` = format_time(time_ms),
    `Added (ms)` = difference_text(rows), Verdict = verdict, labels = 2
  )
}

#' @describeIn tables The cores and the bytes that each arm adds at the experiment's `traffic`.
#' @export
table_bill <- function(analysis) {
  bill <- analysis$bill
  mix_table(
    analysis, bill,
    `Added cores` = bill_text(bill, "added", "cores"),
    `Added TB a month: sent` = bill_text(bill, "added_sent", "tb"),
    `Added TB a month: received` = bill_text(bill, "added_received", "tb")
  )
}

#' @describeIn tables The arms that are wholly post-quantum, from the cheapest to the dearest.
#' @export
table_options <- function(analysis) {
  options <- analysis$options
  mix_table(
    analysis, options,
    `Clients need` = coalesce(clients_need, no_value),
    State = ifelse(is_size_model, "a model of size", ifelse(runs_today, "standard", "no standard")),
    Rank = rank, `Added to the mean (ms)` = mix_text(options, "added_restricted_mean"),
    `Server's flight (bytes)` = format_count(flight_bytes), labels = 2
  )
}

#' @describeIn figures Where the baseline's and the costliest arm's handshakes fall in the page.
#' @export
plot_waterfall <- function(analysis, width = figure_width) {
  if (!has_values(analysis$trials, "waterfall")) {
    return(NULL)
  }
  cell <- analysis$samples$cell[1]
  if (has_values(analysis$mixes, "added_median_ms")) {
    chosen <- costliest_mix(analysis)
    cell <- chosen$cells[[1]][which.max(chosen$shares[[1]])]
  }
  pair <- unique(c(analysis$cells$baseline[cell], cell))
  all <- summarise_waterfalls(analysis, pair)
  if (nrow(all) == 0) {
    return(NULL)
  }
  rows <- filter(all, origin <= most_origins) |>
    mutate(name = factor(cell, pair, analysis$cells$name[pair]))
  parts <- c("Handshake", "Responses")
  bars <- bind_rows(
    transmute(rows, name, origin, part = parts[1], from = start_ms, to = secure_ms),
    transmute(rows, name, origin, part = parts[2], from = secure_ms, to = end_ms)
  )
  plot <- new_plot(bars, aes(xmin = from, xmax = to, ymin = origin - 0.4, ymax = origin + 0.4)) +
    geom_rect(aes(fill = part)) +
    facet_wrap(vars(name), ncol = 1) +
    scale_fill_manual(values = setNames(part_colours[c(4, 1)], parts), guide = legend_of(parts)) +
    linear_scale("x", "Time from the first packet (ms)", 5) +
    scale_y_reverse("Origin", breaks = \(limits) unique(round(pretty(limits))))
  network <- if (nlevels(analysis$cells$network) > 1) paste(" on", analysis$cells$network[cell])
  note <- c(
    paste0("Each origin's median times", network, "."),
    if (nrow(rows) < nrow(all)) paste("Shown: the first", most_origins, "origins.")
  )
  sized(plot, 1.1 + length(pair) * (0.4 + 0.06 * max(rows$origin)), note, width)
}
