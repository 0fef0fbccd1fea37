# The tables that published studies print.

#' @describeIn tables The mean, spread and normality of the successes.
#' @export
table_classic <- function(analysis) {
  cell_table(
    analysis, select(analysis$classic, cell, n:shapiro_p),
    n = format_count(n), `Mean (ms)` = format_number(mean_ms), `SD (ms)` = format_number(sd_ms),
    CV = format_number(cv, 2), `Median (ms)` = format_number(median_ms),
    `IQR (ms)` = format_number(iqr_ms), Outliers = format_pct(outlier_pct),
    `Shapiro-Wilk p` = format_p(shapiro_p)
  )
}

#' @describeIn tables Quartiles, 99% intervals and time per byte.
#' @export
table_spread <- function(analysis) {
  cell_table(
    analysis, select(filter(analysis$classic, n > 0), cell, n, min_ms:us_per_byte),
    `Min (ms)` = format_number(min_ms), `Q1 (ms)` = format_number(q1_ms),
    `Q3 (ms)` = format_number(q3_ms), `p95 (ms)` = format_number(p95_ms),
    `Max (ms)` = format_number(max_ms),
    `99% interval of the mean (ms)` = format_interval(mean_low99_ms, mean_high99_ms),
    `Microseconds a byte` = format_number(us_per_byte)
  )
}

#' @describeIn tables Levene's test of equal variances.
#' @export
table_levene <- function(analysis) {
  cells <- analysis$cells
  algorithm <- varied_algorithm(cells)
  rest <- varying(cells, setdiff(analysis$factors$arm, algorithm))
  cell_table(
    analysis, levene_tests(analysis),
    Among = describe(with_usual_names(cells), rest, "all")[cell], Algorithms = format_count(arms),
    `F` = format_number(f), `Levene p` = format_p(levene_p),
    labels = 1, by = "network", factors = setdiff(factor_columns(analysis), algorithm)
  )
}

#' @describeIn tables Welch's tests of equal means.
#' @export
table_welch <- function(analysis) {
  cell_table(
    analysis, welch_tests(analysis),
    Against = as.character(analysis$cells$name[reference]),
    `Difference of means (ms)` = format_signed(difference_ms), t = format_number(t),
    df = format_count(df), `Welch p` = format_p(welch_p), labels = 1
  )
}

#' @describeIn tables Least-squares slopes against delay and loss.
#' @export
table_slopes <- function(analysis) {
  cells <- analysis$cells
  slopes <- fit_slopes(analysis)
  held <- \(swept) describe(cells, varying(cells, setdiff(analysis$factors$network, swept)))
  table <- cell_table(
    analysis, slopes,
    Held = ifelse(against == "delay_ms", held("delay_ms")[cell], held("loss")[cell]),
    Slope = ifelse(against == "delay_ms", "ms per ms of one-way delay", "ms per 1% of loss"),
    Points = format_count(points), `Of the means` = format_number(mean_slope),
    `Of the medians` = format_number(median_slope), labels = 2, by = "arm"
  )
  if (!is.null(table)) {
    table$data$delay_ms[slopes$against == "delay_ms"] <- NA
    table$data[slopes$against == "loss_pct", c("loss", "loss_pct")] <- NA
  }
  table
}
