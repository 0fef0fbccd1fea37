# What a page's trials hold beside their time: the first document, and each connection's times.

document_statistics <- c("median", "mean", "p95")

# Rows of the comparison for a time of a page's first connection, or NULL.
compare_in_page <- function(analysis, pairs, column) {
  if (has_pages(analysis) && nrow(pairs) > 0) {
    compare_values(analysis, pairs, analysis$trials[[column]], document_statistics)
  }
}

# For each of `cells` and each origin, the median times at which its connection starts, ends its
# handshake, and has its last byte.
summarise_waterfalls <- function(analysis, cells) {
  samples_with(analysis, "waterfall") |>
    filter(cell %in% cells, !is.na(waterfall)) |>
    mutate(times = strsplit(waterfall, " ", fixed = TRUE), origin = map(times, seq_along)) |>
    tidyr::unnest(c(times, origin)) |>
    tidyr::separate(times, c("start_ms", "secure_ms", "end_ms"), "/", convert = TRUE) |>
    group_by(cell, origin) |>
    summarise(across(c(start_ms, secure_ms, end_ms), median), .groups = "drop")
}
