# The questions that a report can answer. Each is one record, and the first that applies is chosen.
#
# `conclusion` and `also` list functions of the analysis that return findings: the answer itself,
# and whatever else would change a decision. `notes` may add to the notes. `table` and `beside` make
# the first screen's table and what stands next to it.

questions <- function() {
  differences <- function(scope) {
    \(analysis) plot_differences(analysis, c("median", "mean"), scope, 28, 5.2)
  }
  settings <- c(find_contrasts, find_delay_slopes, find_tunnels, find_load)
  list(
    breakage = list(
      applies = \(analysis) report_name(analysis) == "breakage", template = "breakage",
      conclusion = c(find_breakage), also = c(find_path_remedies),
      table = table_of_paths, beside = table_path_remedies
    ),
    operations = list(
      applies = is_operations, template = "primitives",
      conclusion = c(find_start_up, find_operations), also = c(find_lost_trials),
      table = table_of_operations, beside = plot_all_operations
    ),
    capacity = list(
      applies = is_ramp, template = "capacity",
      conclusion = c(find_capacity), also = c(find_lost_trials),
      table = table_of_capacity, beside = plot_achieved
    ),
    stacks = list(
      applies = \(analysis) report_name(analysis) == "stacks" && !is.null(stack_cells(analysis)),
      template = "stacks",
      conclusion = c(find_hangs, find_working_pairs, find_spread),
      also = c(find_lost_trials, find_round_trips),
      table = \(analysis) table_of_costs(analysis, "cell", c("median", "mean")),
      beside = plot_stack_matrix
    ),
    pages = list(
      applies = \(analysis) has_pages(analysis) && has_values(analysis$mixes, "added_median_ms"),
      template = "migration",
      conclusion = c(find_hangs, find_page_costs, find_bill, find_plan),
      also = c(find_ranking, find_page_round_trips, find_user_cpu, find_lost_trials),
      notes = c(find_weights),
      table = table_of_pages, beside = \(analysis) plot_waterfall(analysis, 2.9)
    ),
    users = list(
      applies = function(analysis) {
        asks <- has_weights(analysis) || is_migration(analysis)
        asks && has_values(analysis$mixes, "added_median_ms")
      },
      template = "default",
      conclusion = c(find_hangs, find_user_costs),
      also = c(
        find_cheapest_post_quantum, find_ranking, find_user_groups, find_user_round_trips,
        find_user_cpu, find_bill, find_user_bytes, find_lost_trials
      ),
      notes = c(find_weights, find_few_samples),
      table = \(analysis) table_of_costs(analysis, "mix", more = headroom_columns),
      beside = differences("mix")
    ),
    costs = list(
      applies = \(analysis) TRUE, template = "default",
      conclusion = c(find_hangs, find_costs),
      also = c(find_round_trips, find_cpu, find_bill, find_lost_trials, settings),
      notes = c(find_few_samples, find_step, find_next_step),
      table = table_of_costs, beside = differences("cell")
    )
  )
}

# The report that the experiment names, if all the results agree on one.
report_name <- function(results) {
  names <- unique(map_chr(results$runs, setting, "report", "default"))
  if (length(names) == 1) names else "default"
}

choose_question <- function(analysis) {
  all <- questions()
  name <- Find(\(name) all[[name]]$applies(analysis), names(all))
  c(all[[name]], name = name)
}

# Every finding of the run, by its place on the first screen. A hang comes before all else.
find_answer <- function(analysis, question = choose_question(analysis)) {
  from <- \(...) for_each(c(...), \(find) find(analysis))
  own <- from(question$conclusion)
  first <- map_chr(own, "kind") %in% c("hang", "breakage")
  list(
    failed = from(find_failed_checks),
    conclusion = c(own[first], from(find_budget, find_speedups), own[!first]),
    also = from(question$also, find_missing_times, find_measured_code),
    note = from(find_checks, find_limits, question$notes)
  )
}
