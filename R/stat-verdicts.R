# What is compared with what, and the comparison's rows under the names of the exported tables.

# Pairs each cell with the first one that equals it in every factor `but` these.
pairs_within <- function(analysis, but) {
  filter(cell_pairs(analysis$cells$cell, first_alike(analysis, but)), cell != reference)
}

# What the baseline leaves uncompared: the same algorithm under another protocol or option, and
# bursty loss beside independent loss at the same rate.
setting_pairs <- function(analysis) {
  cells <- analysis$cells
  all_factors <- unlist(analysis$factors, use.names = FALSE)
  options <- intersect(c("protocol", "auth", "mode", "stack"), varying(cells, all_factors))
  pairs <- map(options, function(option) {
    # OpenVPN is always mutual, which must not keep it from being compared.
    ignored <- c(option, if (option == "protocol" && all(tapply(
      cells$auth, cells$protocol, n_distinct
    ) == 1)) "auth")
    # Nor must a client that sends its own hello because it cannot imitate a browser's.
    if (has_one_hello(cells)) ignored <- c(ignored, "hello")
    pairs <- pairs_within(analysis, ignored)
    names <- describe(cells, option)
    mutate(pairs, setting = names[cell], against = names[reference])
  })
  # Only a loss's rate must agree.
  analysis$cells$loss <- signif(cells$loss_pct, 3)
  bursty <- pairs_within(analysis, "preset") |>
    filter(is_bursty(.env$cells)[cell], !is_bursty(.env$cells)[reference]) |>
    mutate(setting = rep("bursty loss", n()), against = rep("independent loss", n()))
  filter(bind_rows(pairs, bursty), analysis$cells$baseline[cell] != reference)
}

# The same cell in the first run and in each other one. A factor that is fixed within every run,
# such as the stack, is part of what the runs are compared for.
run_pairs <- function(analysis) {
  factors <- unlist(analysis$factors, use.names = FALSE)
  swept <- unlist(map(split(analysis$cells, analysis$cells$run), varying, factors))
  pairs_within(analysis, c("run", "host", setdiff(factors, swept)))
}

# Adds `comparison` and `apart`. `mixes` and `remedies` are pairs of mixes.
with_comparison <- function(analysis, mixes, remedies) {
  cells <- analysis$cells
  arms <- filter(cell_pairs(cells$cell, cells$baseline), cell != reference)
  brief <- \(pairs, scope, ...) compare_pairs(analysis, pairs, scope, names(compared), ...)
  rows <- bind_rows(
    compare_pairs(analysis, arms, "cell"), compare_pairs(analysis, mixes, "mix"),
    compare_pairs(analysis, remedies, "remedy"), brief(setting_pairs(analysis), "setting"),
    brief(cell_pairs(cells$cell, cells$cell), "control", c("control", "sample")),
    brief(run_pairs(analysis), "run", c("sample", "sample"))
  )
  none <- tibble(cause_kind = "", affected_pct = 0, reference_affected_pct = 0)[0, ]
  analysis$apart <- bind_rows(
    rows[0, ], none, compare_apart(analysis, arms, "cell"), compare_apart(analysis, mixes, "mix")
  )
  analysis$comparison <- with_due_to(rows, analysis$apart)
  analysis
}

# The rows of one scope that are about times. A share is in percentage points, in the same columns.
verdicts_in <- function(analysis, scope, ...) {
  analysis$comparison |>
    filter(scope == .env$scope, statistic %in% time_statistics(analysis)$statistic) |>
    select(
      cell, reference, ..., statistic,
      time_ms = value, reference_ms = reference_value, added_ms = added, low_ms = low,
      high_ms = high, low90_ms = low90, high90_ms = high90, p, p_holm, margin_ms = margin, verdict,
      method, unit, due_to, unlike
    )
}

with_verdicts <- function(analysis) {
  bytes <- as.matrix(analysis$summary[paste0(names(compared), "_bytes")])
  bytes_at <- \(cell, statistic) bytes[cbind(cell, match(statistic, names(compared)))]
  analysis$verdict <- mutate(
    verdicts_in(analysis, "cell"),
    added_bytes = bytes_at(cell, statistic) - bytes_at(reference, statistic),
    added_rtt = replace(added_ms, unit != "ms", NA) / na_if(analysis$cells$rtt_ms[cell], 0),
    .before = method
  )
  analysis$contrasts <- verdicts_in(analysis, "setting", setting, against)
  analysis$control <- verdicts_in(analysis, "control")
  analysis$speedups <- transmute(
    filter(analysis$comparison, scope == "run"),
    cell, reference, statistic, time_ms = value, reference_ms = reference_value,
    speedup = ifelse(is.finite(time_ms + reference_ms), reference_ms / time_ms, NA_real_),
    low = 100 / (100 + high_pct), high = 100 / (100 + low_pct)
  )
  analysis
}

# What the rows of one scope add to a statistic, for each of `ids`: cells or mixes. The columns
# are named for `name`, and are in percent of the reference if `relative`.
added_to <- function(analysis, scope, ids, statistic, name, unit = "ms", relative = FALSE) {
  rows <- analysis$comparison
  rows <- rows[rows$scope == scope & rows$statistic == statistic, ]
  columns <- paste0(c("added", "low", "high"), if (relative) "_pct")
  named(rows[match(ids, rows[[scope]]), columns], name, if (relative) "pct" else unit)
}

# Each side's CPU time for some `cells`, and its change against the baseline's.
cpu_columns <- function(analysis, cells, scope, ids) {
  bind_cols(map(filter(analysis$statistics, kind == "cpu")$statistic, function(name) {
    ms <- map_dbl(cpu_times(analysis, paste0(name, "_ms"))[cells], \(ms) exp(known_mean(log(ms))))
    changes <- added_to(analysis, scope, ids, name, name, relative = TRUE)
    bind_cols(setNames(tibble(ms), paste0(name, "_ms")), changes)
  }))
}

# The row in which a subject costs most, or else in which it gains most. The bound nearer to zero
# chooses, so that luck does not. If none is shown to matter, the harshest setting stands for all.
costliest_row <- function(rows) {
  real <- filter(rows, verdict == "real", is.na(due_to))
  if (any(real$added > 0)) real <- filter(real, added > 0)
  if (nrow(real) == 0) tail(rows, 1) else real[which.max(pmax(real$low, -real$high)), ]
}
