# The whole analysis, step by step.

#' Compute everything that a report says
#'
#' @param results What [read_results()] returned.
#' @param metric The time to analyse: `"handshake_ms"` or `"total_ms"`. By default the experiment
#'   decides.
#' @param statistics The table of statistics, in the form of `extdata/statistics.csv`.
#' @return `results`, with more tibbles. `summary` has each cell's estimates, `verdict` its
#'   differences from the baseline, `classic` the statistics of published studies, and `checks` the
#'   validity checks. All but the last join `cells` on `cell`. `comparison` has every difference
#'   that the other tables show.
#' @examples
#' analysis <- analyse(read_results(example_results()))
#' dplyr::inner_join(analysis$cells[c("cell", "name", "network")], analysis$verdict, by = "cell")
#' @export
analyse <- function(results, metric = lead_metric(results), statistics = builtin_statistics()) {
  analysis <- c(results, list(
    metric = metric, metric_name = metric_name(results, metric),
    statistics = with_thresholds(statistics, results), cache = new.env()
  ))
  analysis$samples <- take_samples(results, metric)
  analysis$summary <- summarise_cells(analysis)
  analysis$errors <- summarise_errors(analysis)
  analysis$classic <- classic_statistics(analysis)
  analysis$flights <- summarise_flights(analysis)

  series <- unlist(map(seq_along(analysis$runs), find_series, analysis), recursive = FALSE)
  rows <- map(series, "rows")
  cell <- c(analysis$samples$cell, rep(map_int(series, \(own) own$cells[1]), lengths(rows)))
  analysis <- with_waits(analysis, c(analysis$samples$row, unlist(rows)), cell)
  analysis$patterns <- test_patterns(analysis, series, sample_distributions(analysis))
  analysis$tail <- summarise_tails(analysis)
  analysis$steps <- find_steps(analysis)

  mixes <- find_mixes(analysis)
  pairs <- mix_pairs(analysis, mixes, mixes$mix, mixes$baseline)
  analysis <- with_verdicts(with_comparison(analysis, pairs, remedy_pairs(analysis, mixes)))
  costs <- arm_costs(analysis)
  cpu <- cpu_columns(analysis, costs$cell, "cell", costs$cell)
  analysis$costs <- replace(costs, names(cpu), cpu)
  if (nrow(mixes) > 0) {
    analysis <- with_mixes(analysis, mixes)
    analysis$remedies <- summarise_remedies(analysis)
    analysis$documents <- compare_in_page(analysis, pairs, "document_ms")
    analysis$first_handshakes <- compare_in_page(analysis, pairs, "handshake_ms")
    analysis$options <- rank_options(analysis)
    analysis$bill <- summarise_bill(analysis, pairs)
  }

  analysis$lanes <- compare_lanes(analysis)
  analysis$drift <- drift_by_block(analysis)
  analysis$load <- summarise_load(analysis)
  analysis$checks <- check_validity(analysis)
  analysis$budget <- check_budget(analysis, mixes)
  analysis
}
