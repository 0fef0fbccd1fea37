# Each handshake on each broken path: whether it connects, and what mends it.

fault_factors <- "^(path_mtu|fragments|reorder|middlebox)"
# Each remedy is one value of one factor.
path_remedies <- tibble::tribble(
  ~factor, ~value, ~remedy,
  "mss_clamp", "true", "clamping the MSS",
  "icmp", "true", "passing ICMP",
  "mtu_probing", "true", "MTU probing",
  "mode", "retry", "a small first hello"
)

# The remedies that each cell applies, or "".
applied_remedies <- function(cells) {
  applied <- map_rows(path_remedies, function(row) {
    columns <- grep(paste0("^", row$factor, "(_up|_down)?$"), names(cells))
    set <- map(cells[columns], \(values) tolower(values) %in% row$value)
    ifelse(Reduce(`|`, set, logical(nrow(cells))), row$remedy, "")
  })
  Reduce(join_names, applied)
}

# One row for each cell. `late_ms` is its median over that of the same handshake on the sound path
# with no remedy, and `without` is the cell that lacks only its remedy. It is late if that is over
# both the margin and half a round trip, and it hangs or fails if any trial did.
summarise_breakage <- function(analysis) {
  cells <- analysis$cells
  summary <- analysis$summary
  factors <- setdiff(unlist(analysis$factors, use.names = FALSE), "label")
  faults <- grep(fault_factors, factors, value = TRUE)
  kept <- setdiff(factors[!sub("_(up|down)$", "", factors) %in% path_remedies$factor], faults)
  path <- describe(cells, faults)
  remedy <- applied_remedies(cells)
  first_of <- \(keys, wanted) which(wanted)[match(keys, keys[wanted])]
  sound <- first_of(key_of(cells, kept), path == "" & remedy == "")
  without <- first_of(key_of(cells, c(kept, faults)), remedy == "")
  late_ms <- summary$median_ms - summary$median_ms[sound]
  outcome <- case_when(
    summary$unsupported ~ "unsupported", summary$timeouts > 0 ~ "hangs",
    summary$failures > 0 ~ "fails",
    late_ms > pmax(cells$margin_ms, cells$rtt_ms / 2, na.rm = TRUE) ~ "late", TRUE ~ "connects"
  )
  handshake <- label_arms(with_usual_names(cells), intersect(kept, algorithm_factors))$arm
  tibble(
    cell = cells$cell, path = in_order(replace(path, path == "", "sound path")),
    handshake = in_order(as.character(handshake)), remedy, outcome, n = summary$n, ok = summary$ok,
    median_ms = summary$median_ms, late_ms = replace(late_ms, !is.finite(late_ms), NA),
    cause_kind = replace(usual_causes(analysis), outcome == "connects", NA),
    without = replace(without, remedy == "", NA)
  ) |>
    mutate(mends = ok == n & n > 0 & outcome[without] %in% c("hangs", "fails"))
}

outcome_text <- function(rows) {
  share <- ifelse(rows$ok > 0 & rows$ok < rows$n, paste(":", rows$n - rows$ok, "of", rows$n), "")
  late <- paste(format_brief(rows$late_ms), "ms late")
  ifelse(rows$outcome == "late", late, paste0(rows$outcome, share))
}

# The paths against the handshakes, for each protocol, without any remedy.
table_of_paths <- function(analysis) {
  rows <- filter(summarise_breakage(analysis), remedy == "")
  wide <- tibble(
    section = in_order(analysis$cells$protocol_title[rows$cell]), path = rows$path,
    handshake = rows$handshake, text = outcome_text(rows)
  ) |>
    pivot_wider(
      names_from = handshake, values_from = text, values_fill = no_value,
      values_fn = \(texts) paste(unique(texts), collapse = " / ")
    ) |>
    arrange(section, path)
  new_glance(
    wide$section, as.character(wide$path), wide[-(1:2)],
    paste0(
      "Lateness and a remedy's cost are in the median ", analysis$metric_name, ", against the ",
      "same handshake on the sound path. tables/breakage.csv has the causes."
    )
  )
}

# For each remedy, protocol and path: how many broken handshakes it was tried on, how many it
# mends, and how late those then are.
summarise_path_remedies <- function(analysis) {
  rows <- summarise_breakage(analysis)
  filter(rows, rows$outcome[without] %in% c("hangs", "fails"), outcome != "unsupported") |>
    group_by(remedy = in_order(remedy), protocol = analysis$cells$protocol_title[cell], path) |>
    summarise(
      broken = n(), mended = sum(mends), least_ms = known_quantile(late_ms[mends], 0),
      most_ms = known_quantile(late_ms[mends], 1), .groups = "drop"
    )
}

#' @describeIn tables What each remedy mends on each broken path, and what it costs there.
#' @export
table_path_remedies <- function(analysis) {
  data <- summarise_path_remedies(analysis)
  cost <- \(low, high) if (is.na(low)) no_value else span(c(low, high), \(x) format_signed(x, 2, 0))
  new_table(data, transmute(
    data,
    Remedy = capitalise(remedy), Path = paste0(protocol, ", ", path, recycle0 = TRUE),
    Mends = paste(mended, "of", broken),
    `Costs (ms)` = as.character(unlist(map2(least_ms, most_ms, cost)))
  ), labels = 2)
}

#' @describeIn tables Each handshake on each path: whether it connects, how late, why, and what
#'   mends it.
#' @export
table_breakage <- function(analysis) {
  rows <- summarise_breakage(analysis)
  menders <- split(rows$remedy[rows$mends], factor(rows$without[rows$mends], rows$cell))
  rows$mended_by <- unname(map_chr(menders, paste, collapse = "; "))
  cell_table(
    analysis, select(rows, -without, -mends),
    Result = outcome_text(rows), Cause = cause_field(analysis, cause_kind, "label"),
    `Mended by` = mended_by, labels = 3
  )
}
