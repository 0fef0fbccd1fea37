# The table of the first screen, and the one for a paper.

glance_rows <- 18
# Those that do not jump at a timer's step come first.
glance_titles <- c(
  median = "Median (ms)", mean = "Mean (ms)", much_longer = "Much longer (%)", p95 = "p95 (ms)",
  p99 = "p99 (ms)"
)
verdict_marks <- c(real = "*", negligible = "", undecided = "?", `too few samples` = "?")

# A table of the first screen. The terminal prints its `data`, in which `section` heads a run of
# rows.
new_glance <- function(section, arm, columns, note = NULL) {
  table <- new_table(arm, bind_cols(section = as.character(section), arm = arm, columns), 2)
  if (!is.null(table)) {
    table$data <- relocate(with_columns(table$shown, "section", ""), section)
    c(table, list(note = note))
  }
}

shown_rows <- function(shown, all, table) {
  if (shown < all) {
    paste0("Shown: ", shown, " of ", all, " rows; tables/", table, ".csv has them all.")
  }
}

# An arm's own estimate of a statistic. A tail's quantile is left out until it has both bounds.
own_text <- function(analysis, arms, statistic, intervals = FALSE) {
  stem <- statistic_field(analysis, statistic, "column")
  unit <- statistic_field(analysis, statistic, "unit")
  column <- \(part = "") arms[[paste0(stem, part, "_", unit)]]
  deadline_ms <- analysis$cells$deadline_ms[arms$cell]
  text <- if (unit == "ms") format_time(column(), deadline_ms) else format_brief(column())
  bounded <- is.finite(column("_high"))
  if (intervals) {
    bounds <- format_interval(column("_low"), column("_high"))
    text <- ifelse(bounded, with_interval(text, bounds), text)
  }
  replace(text, statistic %in% c("p95", "p99") & !bounded & is.finite(column()), no_value)
}

# "+4.6* [2.8, 6.5]" for rows of the comparison.
difference_text <- function(rows) {
  marks <- ifelse(is.na(rows$due_to), verdict_marks[as.character(rows$verdict)], "!")
  estimate <- paste0(format_signed(rows$added, 2, 2), marks)
  text <- with_interval(estimate, format_interval(rows$low, rows$high, format_brief))
  case_when(
    is.na(rows$added) | is.na(rows$low) & rows$statistic %in% c("p95", "p99") ~ no_value,
    is.infinite(rows$added) ~ format_added(rows$added),
    rows$value == 0 & rows$reference_value == 0 ~ "0", TRUE ~ text
  )
}

hung_cells <- function(analysis) {
  with(analysis$summary, cell[timeouts > n / 2])
}

# `count` settings from the first to the last, with the `costliest` among them.
settings_at_a_glance <- function(settings, count, costliest) {
  picked <- pick_levels(settings, count)
  distance <- abs(match(picked, levels(settings)) - as.integer(costliest))
  if (count < 3 || !all(distance > 0)) {
    return(picked)
  }
  replace(picked, 1 + which.min(distance[-1]), as.character(costliest))
}

# The arms that fit on the screen: all subjects in some settings, or in one setting the most settled
# half of the subjects and the slowest half.
arms_at_a_glance <- function(analysis, scope) {
  arms <- named_arms(analysis, scope)
  means <- filter(named_differences(analysis, scope), statistic == "mean", is.finite(low))
  costliest <- costliest_row(filter(means, scope != "cell" | !cell %in% hung_cells(analysis)))
  shown <- \(count) arms$setting %in% settings_at_a_glance(arms$setting, count, costliest$setting)
  arms <- arms[shown(Find(\(count) sum(shown(count)) <= glance_rows, glance_rows:1, nomatch = 1)), ]
  settled <- head(order(arms$cell != arms$reference, arms$rank), glance_rows / 2)
  kept <- head(unique(c(settled, order(-arms$median_ms))), glance_rows)
  arrange(arms[sort(kept), ], setting, cell != reference)
}

# `more` makes further columns from the arms that are shown.
table_of_costs <- function(analysis, scope = "cell", statistics = names(glance_titles),
                           more = \(arms) NULL) {
  all <- named_arms(analysis, scope)
  arms <- arms_at_a_glance(analysis, scope)
  compared <- analysis$comparison[analysis$comparison$scope == scope, ]
  is_baseline <- arms$cell == arms$reference
  is_hung <- scope == "cell" & arms$cell %in% hung_cells(analysis)
  columns <- map(setNames(statistics, glance_titles[statistics]), function(name) {
    rows <- compared[match(paste(arms$cell, name), paste(compared$cell, compared$statistic)), ]
    own <- own_text(analysis, arms, name, intervals = all(is_baseline))
    text <- replace(ifelse(is_baseline, own, difference_text(rows)), is_hung, no_value)
    idle <- name == "much_longer" && all(c(rows$added, arms$much_longer_pct) %in% c(0, NA))
    if (idle || !all(is_baseline) && all(text[!is_baseline] == no_value)) text[] <- ""
    text
  })
  untimed <- is.na(arms$median_ms)
  why <- ifelse(analysis$summary$unsupported[arms$cell], "unsupported", "not timed")
  columns[[1]] <- replace(columns[[1]], untimed, why[untimed]) |> replace(is_hung, "unfinished")
  note <- c(
    if (!all(is_baseline)) describe_marks(analysis),
    if (no_value %in% unlist(map(columns, `[`, !is_hung & !untimed))) "A dash needs more trials.",
    if (any(grepl("!", unlist(columns)))) "! is mostly not the algorithm's doing.",
    if (any(columns[[glance_titles[["much_longer"]]]] != "")) {
      "Much longer is over twice the baseline's usual time, and at least 100 ms more."
    },
    shown_rows(nrow(arms), nrow(all), if (scope == "mix") "mix" else "verdict")
  )
  takes <- is_baseline & !untimed & !is_hung & !all(is_baseline)
  names <- paste0(arms$subject, ifelse(takes, " takes", ""))
  new_glance(arms$setting, names, bind_cols(columns, more(arms)), note)
}

describe_marks <- function(analysis) {
  paste0(
    "The other rows have what they add to the baseline, with 95% intervals: * matters, ",
    "? may or may not, and the rest is negligible (within ", describe_margins(analysis),
    " of the baseline)."
  )
}

describe_margins <- function(analysis) {
  margins <- map(distinct(analysis$cells, margin_ms, margin_pct), format_plain)
  enumerate(paste0(margins$margin_ms, " ms or ", margins$margin_pct, "%"))
}

#' @describeIn tables Each arm's own median, mean and p95, narrow enough for a paper's column.
#' @export
table_paper <- function(analysis) {
  arms <- named_arms(analysis, if (has_weights(analysis)) "mix" else "cell") |>
    filter(!is.na(median_ms)) |>
    arrange(setting)
  if (nrow(arms) == 0) {
    return(NULL)
  }
  times <- map(c(Median = "median", Mean = "mean", p95 = "p95"), \(x) own_text(analysis, arms, x))
  title <- time_axis(analysis)
  rows <- tibble(setting = arms$setting, name = as.character(arms$subject), !!!times)
  headings <- mutate(filter(distinct(rows, setting), setting != ""), name = capitalise(setting))
  shown <- arrange(bind_rows(headings, rows), setting) |> select(-setting, !!title := name)
  numbers <- select(arms, setting, arm = subject, median_ms, mean_ms = restricted_mean_ms, p95_ms)
  new_table(numbers, relocate(shown, all_of(title)))
}
