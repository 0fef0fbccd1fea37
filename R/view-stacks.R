# The matrices of clients against servers.

matrix_measures <- tibble::tribble(
  ~of, ~column, ~title,
  "time", "median_ms", "Median (ms)",
  "bytes", "bytes", "Bytes",
  "segments", "segments", "Segments",
  "round_trips", "round_trips", "Round trips",
  "tail", "p95_ms", "p95 (ms)",
  "stalls", "stall_pct", "Stalls"
)
matrix_columns <- 3

#' @describeIn figures A matrix of clients against servers for each protocol and algorithm. The
#'   tail and the stalls are those on the harshest network, and all else is from the mildest.
#' @export
plot_stack_matrix <- function(analysis, of = "time") {
  measure <- matrix_measures[matrix_measures$of == match.arg(of, matrix_measures$of), ]
  cells <- stack_cells(analysis)
  if (is.null(cells)) {
    return(NULL)
  }
  networks <- levels(cells$network)
  lossy <- of %in% c("tail", "stalls")
  network <- if (lossy) tail(networks, 1) else networks[1]
  tiles <- stack_measures(analysis, cells) |>
    bind_cols(cells[c("client", "server", "suite", "protocol_title", "deadline_ms", "loss_pct")])
  tiles <- tiles[cells$network == network, ]
  tiles$value <- tiles[[measure$column]]
  if (all(is.na(tiles$value)) || (lossy && !isTRUE(tiles$loss_pct[1] > 0))) {
    return(NULL)
  }
  text <- switch(sub(".*_", "", measure$column),
    ms = format_time(tiles$value, tiles$deadline_ms),
    pct = format_pct(tiles$value),
    format_count(tiles$value)
  )
  protocol <- if (n_distinct(tiles$protocol_title) > 1) paste0(tiles$protocol_title, "\n")
  tiles <- mutate(
    tiles,
    label = case_when(works == "unsupported" ~ "n/a", works == "fails" ~ works, TRUE ~ text),
    value = replace(value, works != "yes" | !is.finite(value), NA),
    panel = in_order(paste0(protocol, gsub(" [+] |, ", "\n", suite))),
    client = upwards(client)
  )
  note <- if (length(networks) > 1) paste0("Network: ", network, ".")
  draw_stack_matrix(tiles, measure$title, note)
}

draw_stack_matrix <- function(tiles, title, note) {
  plot <- new_plot(tiles, aes(server, client)) +
    geom_tile(aes(fill = value), colour = "white", linewidth = 0.8) +
    geom_text(aes(label = label), size = if (nlevels(tiles$server) > 5) 2 else 2.3, colour = ink) +
    scale_fill_gradient(low = "#F4F9FD", high = "#56B4E9", na.value = "#E6E6E6", guide = "none") +
    facet_wrap(vars(panel), ncol = matrix_columns) +
    labs(x = "Server", y = "Client", title = title) +
    theme(
      axis.text.x = element_text(angle = 40, hjust = 1), axis.text = element_text(size = 7),
      panel.grid.major = element_blank(), panel.border = element_blank(),
      panel.spacing.x = unit(4, "pt"), plot.title = element_text(size = 9.5, face = "bold")
    )
  rows <- ceiling(nlevels(tiles$panel) / matrix_columns)
  if (any(tiles$works == "unsupported")) note <- c(note, "n/a marks what a stack does not support.")
  sized(plot, 1.1 + rows * (0.5 + 0.25 * nlevels(tiles$client)), note)
}

spread_sources <- c(
  algorithm = "Algorithm", implementation = "Implementation", both = "Both together",
  noise = "Sampling noise"
)

#' @describeIn tables How much of the spread between cells is the algorithm's, and the stacks'.
#' @export
table_stack_spread <- function(analysis, spread = stack_spread(analysis)) {
  shares <- map(spread[paste0(names(spread_sources), "_pct")], format_pct)
  cell_table(
    analysis, spread,
    Protocol = analysis$cells$protocol_title[cell], Network = analysis$cells$network[cell],
    Statistic = statistic, Pairs = format_count(pairs),
    !!!setNames(shares, paste("Share of the variance:", spread_sources)),
    `Range (ms): algorithms` = format_number(algorithm_range_ms),
    `Range (ms): pairs` = format_number(implementation_range_ms), labels = 3, by = character(),
    factors = setdiff(factor_columns(analysis), setdiff(analysis$factors$arm, "protocol"))
  )
}

# What the matrices show, for each cell.
stack_measures <- function(analysis, cells) {
  summary <- analysis$summary
  resolved <- is_resolved(analysis, "p95")
  tibble(
    cell = cells$cell,
    works = case_when(
      summary$unsupported ~ "unsupported", summary$ok == 0 ~ "fails", TRUE ~ "yes"
    ),
    median_ms = summary$median_ms, bytes = summary$median_bytes,
    segments = summary$packets_up + summary$packets_down,
    round_trips = analysis$flights$round_trips,
    # Without enough trials, the p95 would only be the slowest of them.
    p95_ms = replace(analysis$tail$p95_ms, !resolved, NA), stall_pct = analysis$tail$stall_pct
  )
}

#' @describeIn tables Every pair's outcome, time, traffic and tail.
#' @export
table_stack_matrix <- function(analysis) {
  cells <- stack_cells(analysis)
  if (is.null(cells)) {
    return(NULL)
  }
  cell_table(
    analysis, stack_measures(analysis, cells),
    Works = works, `Median (ms)` = format_time(median_ms, cells$deadline_ms),
    Bytes = format_count(bytes), Segments = format_count(segments),
    `Round trips` = format_count(round_trips),
    `p95 (ms)` = format_time(p95_ms, cells$deadline_ms), Stalls = format_pct(stall_pct)
  )
}
