# What every report says of its run: hangs, the budget, the checks, and what limits the answer.

# The cells in which most trials timed out, by their cause.
find_hangs <- function(analysis) {
  hung <- hung_cells(analysis)
  causes <- if (length(hung) > 0) usual_causes(analysis)[hung]
  for_each(unique(causes), function(cause) {
    # A handshake that a slow link is still carrying at the deadline does not hang.
    is_slow <- cause_field(analysis, cause, "timer") %in% FALSE && cause != "split-hello"
    own <- analysis$cells[hung[causes %in% cause], ]
    # Protocols share a sentence only if the same algorithms hang in them.
    who <- stats::ave(as.character(own$algorithm), own$protocol, FUN = \(x) toString(unique(x)))
    for_each(
      split(own$cell, in_order(who)),
      \(cells) finding("hang", TRUE, cells = cells, cause = cause, is_slow = is_slow)
    )
  })
}

find_budget <- function(analysis) {
  finding("budget", !is.null(analysis$budget), rows = analysis$budget)
}

find_speedups <- function(analysis) {
  run <- analysis$cells$run
  rows <- filter(analysis$speedups, statistic == "median", is.finite(speedup), speedup > 0)
  c(
    finding("nothing_in_common", nlevels(run) > 1 && nrow(rows) == 0),
    group_findings("speedup", rows, paste(run[rows$cell], run[rows$reference]))
  )
}

find_lost_trials <- function(analysis) {
  summary <- analysis$summary
  finding(
    "lost_trials", sum(summary$ok) < sum(summary$n),
    trials = sum(summary$n), timeouts = sum(summary$timeouts), failures = sum(summary$failures),
    worst = summary[which.min(summary$success_pct), ]
  )
}

find_missing_times <- function(analysis) {
  summary <- analysis$summary
  buffered <- filter(analysis$errors, status == "failed", grepl("16 KB of CRYPTO data", error))
  c(
    finding("client_buffer", nrow(buffered) > 0, rows = buffered),
    finding("unsupported", any(summary$unsupported), cells = summary$cell[summary$unsupported]),
    finding("untimed", sum(summary$timed) < sum(summary$n), trials = sum(summary$n - summary$timed))
  )
}

# The stack of each side of each cell. A side that ran a user's own program has none.
side_stacks <- function(analysis) {
  columns <- c(
    "stack", "client_stack", "server_stack", "client_command", "server_command", "target"
  )
  cells <- with_columns(analysis$cells, columns, NA_character_)
  built <- map_lgl(analysis$runs, \(run) "oqs-provider" %in% names(run[["stack"]]) ||
    "oqs-provider-unpatched" %in% names(run[["stack"]]))
  tibble(
    cell = rep(cells$cell, 2), group = rep(cells$group, 2), result = rep(cells$result, 2),
    stack = coalesce(c(cells$client_stack, cells$server_stack), rep(cells$stack, 2), "oqs"),
    program = c(cells$client_command, coalesce(cells$server_command, cells$target))
  ) |>
    filter(is.na(program), built[result], startsWith(stack, "oqs"))
}

# Which multiplication each stack's HQC used: an instruction's name, or "reference".
find_hqc_code <- function(analysis) {
  sides <- filter(side_stacks(analysis), grepl("hqc", group))
  multiply <- map_chr(
    analysis$runs, \(run) or_else(pluck(run, "stack", "liboqs-hqc", "multiply"), "reference")
  )
  sides$multiply <- replace(multiply[sides$result], sides$stack != "oqs", "reference")
  sides$run <- result_names(analysis)[sides$result]
  finding("hqc", nrow(sides) > 0, rows = distinct(sides, run, stack, multiply))
}

# What ran in place of what a reader would assume.
find_measured_code <- function(analysis) {
  own_hello <- which(analysis$cells[["hello"]] %in% "own")
  # oqs-provider decodes a NIST curve's key anew for every handshake, which OpenSSL 3.5 does not.
  hybrids <- unique(grep("^(SecP|p(256|384|521)_)", side_stacks(analysis)$group, value = TRUE))
  c(
    find_hqc_code(analysis), finding("own_hello", length(own_hello) > 0, cells = own_hello),
    finding("slow_decoding", length(hybrids) > 0, groups = hybrids)
  )
}

find_failed_checks <- function(analysis) {
  row_findings("failed_check", filter(analysis$checks, outcome == "failed"))
}

find_checks <- function(analysis) {
  rows <- filter(analysis$checks, outcome != "not checked")
  finding("checks", nrow(rows) > 0, rows = rows)
}

# What limits the answer without being a failed check.
find_limits <- function(analysis) {
  summary <- filter(analysis$summary, timed > 0)
  blocks <- min(summary$blocks[summary$timed >= samples_needed(0.5)], Inf, na.rm = TRUE)
  blocked <- !anyNA(summary$blocks)
  paired <- all(analysis$cells$paired[summary$cell]) && blocked
  slice_s <- min(analysis$load[["slice_s"]], Inf)
  c(
    find_few_samples(analysis, "median"),
    finding("unpaired", !paired && !all(is.na(analysis$verdict$p)), blocked = blocked),
    finding("few_blocks", blocks < advised_blocks, blocks = blocks),
    finding("short_slices", slice_s < 0.99, slice_s = slice_s), find_extensions(analysis)
  )
}

find_few_samples <- function(analysis, statistic = "p95") {
  timed <- best_summary(analysis)$timed
  fewest <- min(timed[timed > 0], Inf)
  needed <- samples_needed(quantile_levels(analysis)[[statistic]])
  finding("few_samples", fewest < needed, statistic = statistic, needed = needed, fewest = fewest)
}

# Losses delay over half of an arm's connections, and under half of its baseline's. The medians
# then differ by a whole wait, though the two shares may be close.
find_median_jump <- function(analysis) {
  clean_ms <- analysis$flights$time_ms
  row <- mutate(named_differences(analysis), between_ms = reference_value + added / 2) |>
    filter(
      statistic == "median", verdict == "real", is.finite(added), is.na(due_to),
      analysis$cells$loss_pct[cell] > 0, clean_ms[cell] + margin < between_ms,
      added > 0, reference_value < clean_ms[reference] + margin
    ) |>
    slice_min(rank, with_ties = FALSE)
  share <- function(source) {
    estimate_share(cell_from(source, analysis), \(own) own$time_ms > row$between_ms)$value
  }
  finding(
    "median_jump", nrow(row) > 0,
    row = row, slower_pct = map_dbl(paired_sources(analysis, row$cell, row$reference)[1:2], share)
  )
}

# Why a median jumps, or else the lowest quantile of the first screen that lies on a timer's step.
find_step <- function(analysis) {
  jump <- find_median_jump(analysis)
  if (!is.null(jump)) {
    return(jump)
  }
  steps <- filter(analysis$steps, statistic %in% names(glance_titles))
  row <- steps[which.min(quantile_levels(analysis)[steps$statistic]), ]
  finding("step", nrow(steps) > 0, row = row, count = nrow(steps))
}

find_extensions <- function(analysis) {
  cells <- analysis$cells
  times <- max(lengths(map(analysis$runs, \(run) run[["extensions"]])))
  looks <- max(pmin(cells$looks, cells$looks[cells$baseline])[cells$cell != cells$baseline], 1)
  finding("extended", times > 0, times = times, level_pct = 100 * (1 - level_at_look(looks)))
}

# The one extension that is most worth its time.
find_next_step <- function(analysis) {
  open <- filter(more_trials(analysis), statistic %in% names(glance_titles))
  rows <- filter(open, !is.na(command))
  if (nrow(rows) > 0 && length(analysis$runs) == 1) {
    rows <- arrange(filter(rows, method == names(which.max(table(method)))), total)
    row <- rows[ceiling(nrow(rows) / 2), ]
    finding("next_step", TRUE, row = row, decided = sum(rows$total <= row$total), open = nrow(open))
  }
}
