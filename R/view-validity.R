# The tables about the run itself: checks and provenance.

# A table whose rows belong to a results directory, named only if there are several.
result_table <- function(analysis, data, ..., labels = 1) {
  if (NROW(data) == 0) {
    return(NULL)
  }
  names <- result_names(analysis)[data$result]
  shown <- bind_cols(Results = if (length(analysis$runs) > 1) names else "", transmute(data, ...))
  new_table(mutate(data, result = names) |> relocate(result), shown, labels + 1)
}

#' @describeIn tables The validity checks.
#' @export
table_checks <- function(analysis) {
  checks <- analysis$checks
  # Ten imports would each say four times that there is nothing to check.
  if (length(analysis$runs) > 2) checks <- filter(checks, outcome != "not checked")
  result_table(
    analysis, checks,
    Check = check_title(check), Outcome = outcome, Detail = detail, labels = 3
  )
}

#' @describeIn tables The baseline against a second copy of itself.
#' @export
table_control <- function(analysis) {
  comparison_table(analysis, analysis$control)
}

#' @describeIn tables Overlapped trials against the same trials run alone.
#' @export
table_lanes <- function(analysis) {
  titles <- c(
    median_difference_ms = "Median of the differences (ms)",
    median_difference_pct = "Median of the differences (%)",
    p95_difference_pct = "Difference at p95 (%)", equal_drops_pct = "Pairs with equal drops (%)"
  )
  number <- \(x) format_number(x, decimals = 2)
  result_table(
    analysis, analysis$lanes,
    Measure = unname(titles[measure]), Pairs = format_count(pairs),
    Value = with_interval(number(value), format_interval(low, high, number)),
    Limit = format_plain(limit), Outcome = outcome
  )
}

from_each_run <- function(analysis, read) {
  bind_rows(imap(analysis$runs, \(run, index) mutate(read(run), result = rep(index, n()))))
}

#' @describeIn tables The network as requested and as measured.
#' @export
table_calibration <- function(analysis) {
  result_table(
    analysis, from_each_run(analysis, \(run) records(run[["calibration"]])),
    Network = network, Quantity = quantity_name(quantity), Requested = format_number(requested, 4),
    Measured = format_number(measured, 4), Outcome = ifelse(ok, "passed", "failed"), labels = 2
  )
}

# Nested settings as "a.b" = "value" rows.
flatten_settings <- function(settings) {
  leaves <- function(value, name) {
    if (is.list(value) && any(map_lgl(value, is.list) | !is.null(names(value)))) {
      inner <- or_else(names(value), seq_along(value))
      unlist(unname(map2(value, paste0(name, if (nzchar(name)) ".", inner), leaves)))
    } else if (length(value) > 0) {
      setNames(paste(map_chr(value, \(x) or_else(format_plain(x), "")), collapse = ", "), name)
    }
  }
  values <- leaves(settings, "")
  tibble(name = as.character(names(values)), value = as.character(values))
}

settings_table <- function(analysis, read) {
  data <- from_each_run(analysis, \(run) flatten_settings(read(run)))
  result_table(analysis, data, Setting = name, Value = value, labels = 2)
}

#' @describeIn tables The run and its machine.
#' @export
table_hosts <- function(analysis) {
  keys <- c("source", "inputs", "started", "wall_s", "pqshake_version", "host", "hosts", "testbed")
  keys <- c(keys, "stalls")
  settings_table(analysis, \(run) run[intersect(keys, names(run))])
}

#' @describeIn tables The experiment's settings.
#' @export
table_experiment <- function(analysis) {
  settings_table(analysis, \(run) run[["experiment"]])
}

#' @describeIn tables The measured software.
#' @export
table_stack <- function(analysis) {
  data <- from_each_run(analysis, function(run) {
    parts <- map(run[["stack"]], \(part) map(part, \(x) paste(unlist(x), collapse = " ")))
    mutate(records(unname(parts)), component = as.character(names(parts)), .before = everything())
  }) |>
    with_columns(c("version", "sha256", "flags"), NA_character_)
  result_table(
    analysis, data,
    Component = component, Version = version, `Source SHA-256` = substr(sha256, 1, 16),
    `Build flags` = flags, labels = 4
  )
}

# checks.csv keeps the names above. The page and the terminal give these in their place.
plain_check_names <- c(
  `A/A control` = "Baseline against itself", `Lanes against solo` = "Overlapped trials"
)
check_title <- function(name) {
  coalesce(unname(plain_check_names[name]), name)
}
