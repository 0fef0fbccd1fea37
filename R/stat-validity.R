# Whether the run can be believed.

lane_limits <- c(median_pct = 5, floor_ms = 0.3, p95_pct = 15, equal_drops_pct = 95)
drift_limit_pct <- 20
noise_limits <- c(other_pct = 15, late_pct = 1, late_max_ms = 100, fewest_s = 1)

check_complete <- function(summary, run, analysis) {
  if (!isTRUE(run[["complete"]])) {
    return(check(
      "complete", "failed", "The run was interrupted, so slow trials may be missing. ",
      "Run it again with the same --out to finish it."
    ))
  }
  # Only in a paired run has every cell the same number of trials.
  planned <- if (setting(run, "paired", FALSE)) setting(run, "samples", 0) else 0
  found <- rowsum(summary$n, first_alike(analysis, "host")[summary$cell])
  missing <- sum(pmax(planned - found[found > 0], 0))
  if (missing > 0) {
    check(
      "complete", "failed", count_of(missing, "planned trial is", "planned trials are"),
      " not in trials.csv. Estimates without them are biased; restore the file."
    )
  }
}

check_agreement <- function(tested, cells) {
  open <- filter(tested, verdict != "negligible") |>
    mutate(reach_ms = pmax(abs(low90_ms), abs(high90_ms))) |>
    arrange(statistic != "median", desc(reach_ms / margin_ms))
  agree <- "A second copy of the baseline agrees with the first, within the margin, in "
  if (nrow(open) == 0) {
    return(check("control", "passed", agree, count_of(nrow(tested), "comparison"), "."))
  }
  check(
    "control", "inconclusive", agree, nrow(tested) - nrow(open), " of ",
    count_of(nrow(tested), "comparison"), ". At ", statistic_names[[open$statistic[1]]], " (",
    cell_name(cells, open$cell[1]), ") they may differ by ",
    if (is.finite(open$reach_ms[1])) duration(open$reach_ms[1]) else "any amount",
    ", and the margin is ", duration(open$margin_ms[1]), ". More samples would tell."
  )
}

check_control <- function(control, cells) {
  tested <- filter(control, !is.na(p_holm), !is.na(added_ms))
  if (nrow(tested) == 0) {
    return(check("control", "not checked", "No second copy of the baseline has enough samples."))
  }
  apart <- filter(tested, verdict == "real") |> arrange(p_holm)
  if (nrow(apart) == 0) {
    return(check_agreement(tested, cells))
  }
  check(
    "control", outcome_of(apart$p_holm[1] < alarm_level, TRUE),
    "Two copies of the baseline differ by ", format_number(abs(apart$added_ms[1])), " ms (",
    apart$statistic[1], ", ", cell_name(cells, apart$cell[1]), "), so differences of that size ",
    "prove nothing. Run again on a quieter host."
  )
}

# Each solo beside the sample that it repeats, unless neither finished and they agree by default.
solo_pairs <- function(analysis) {
  trials <- analysis$trials
  solo <- which(trials$role == "solo" & !is.na(trials$solo_of))
  id <- \(rows, number) trials$result[rows] * 2^31 + number
  laned <- match(id(solo, trials$solo_of[solo]), id(TRUE, trials$trial))
  time <- function(rows) {
    ms <- censored(trials[[analysis$metric]][rows], trials$status[rows])
    pmin(ms, analysis$cells$deadline_ms[trials$cell[rows]], na.rm = TRUE)
  }
  tibble(
    result = trials$result[solo], cell = trials$cell[solo],
    lanes_ms = time(laned), solo_ms = time(solo),
    equal_drops = trials$drops_up[solo] == trials$drops_up[laned] &
      trials$drops_down[solo] == trials$drops_down[laned],
    drops = trials$drops_up[solo] + trials$drops_down[solo]
  )[!is.na(laned) & (trials$status[solo] == "ok" | trials$status[laned] == "ok"), ] |>
    filter(is.finite(lanes_ms), is.finite(solo_ms))
}

# One row for each rule. `low` and `high` are 90% bounds, which makes each test one-sided at 5%.
lane_rules <- function(lanes_ms, solo_ms, equal_drops) {
  n <- length(solo_ms)
  gap <- lanes_ms - solo_ms
  allowed <- \(ms, pct) pmax(ms * lane_limits[[pct]] / 100, lane_limits[["floor_ms"]])
  middle <- function(x) {
    rank <- qbinom(0.05, n, 0.5)
    c(median(x), c(-Inf, sort(x), Inf)[c(rank + 1, n + 2 - rank)])
  }
  beyond <- \(x, limit = 1) outcome_of(x[2] > limit | x[3] < -limit, max(abs(x)) > limit)

  p95 <- c(known_quantile(lanes_ms, 0.95), known_quantile(solo_ms, 0.95))
  unit <- batch(seq_len(n), n, 100)
  draws <- map(list(lanes_ms, solo_ms), \(ms) quantile_draws(from_samples(ms, unit), 0.95))
  bounds <- if (n >= 20) percentile_interval(draws[[1]][[1]] - draws[[2]][[1]], n, 0.9) else NA
  tail_gap <- c(p95[1] - p95[2], coalesce(bounds, c(-Inf, Inf)))
  equal <- unlist(rate_interval(equal_drops, level = 0.9))

  values <- rbind(middle(gap), middle(100 * gap / solo_ms), 100 * tail_gap / p95[2], equal)
  typical <- beyond(middle(gap / allowed(solo_ms, "median_pct")))
  least <- lane_limits[["equal_drops_pct"]]
  tibble(
    measure = c("median_difference_ms", "median_difference_pct", "p95_difference_pct",
                "equal_drops_pct"),
    pairs = n, value = unname(values[, 1]), low = unname(values[, 2]), high = unname(values[, 3]),
    limit = unname(lane_limits[c("floor_ms", "median_pct", "p95_pct", "equal_drops_pct")]),
    outcome = c(
      typical, typical, beyond(tail_gap, allowed(p95[2], "p95_pct")),
      if (anyNA(equal)) "not checked" else outcome_of(equal[3] < least, equal[2] < least)
    )
  )
}

compare_lanes <- function(analysis) {
  pairs <- solo_pairs(analysis)
  bind_rows(tibble(result = integer()), map(unname(split(pairs, pairs$result)), function(own) {
    # Where nothing is lost, there are no losses to compare.
    if (all(own$equal_drops & own$drops == 0, na.rm = TRUE)) own$equal_drops <- NA
    mutate(lane_rules(own$lanes_ms, own$solo_ms, own$equal_drops), result = own$result[1])
  }))
}

check_lanes <- function(rules, run) {
  if (nrow(rules) == 0) {
    alone <- setting(run, "lanes", 0) == 1
    reason <- if (alone) "ran one at a time" else "were not repeated alone"
    return(check("lanes", "not checked", "The trials ", reason, "."))
  }
  outcome <- intersect(outcomes, rules$outcome)[1]
  check(
    "lanes", outcome, "Against ", count_of(rules$pairs[1], "repeat"),
    " run alone, overlapping trials differ by ", format_signed(rules$value[1], decimals = 2),
    " ms (", format_pct(rules$value[2]), ") at the median and ",
    format_pct(rules$value[3]), " at p95",
    if (!is.na(rules$value[4])) paste0("; ", format_pct(rules$value[4]), " lost the same packets"),
    ".", if (outcome == "failed") " Run again with fewer --lanes.",
    if (outcome == "inconclusive") {
      topics <- c("the median", "the median", "p95", "the losses")
      paste0(
        " The repeats are too few or too varied to show agreement in ",
        enumerate(unique(topics[rules$outcome == "inconclusive"])), "."
      )
    }
  )
}

# How far the trials that lost nothing lie from their cell's median, step by step through the run.
drift_by_block <- function(analysis) {
  ramps <- which(map_lgl(analysis$runs, setting, "ramp", FALSE))
  samples_with(analysis, c("result", "drops_up", "drops_down")) |>
    successes() |>
    filter(coalesce(drops_up + drops_down, 0L) == 0, time_ms > 0, !result %in% ramps) |>
    group_by(cell) |>
    mutate(usual_ms = median(time_ms)) |>
    group_by(result) |>
    mutate(step = batch(unit, max(unit, 1), advised_blocks)) |>
    group_by(result, step) |>
    summarise(
      shift_pct = 100 * (median(time_ms / usual_ms) - 1), shift_ms = median(time_ms - usual_ms),
      .groups = "drop"
    )
}

check_drift <- function(drift, run) {
  third <- nrow(drift) %/% 3
  if (third < 3) {
    return(check("drift", "not checked", "Fewer than nine blocks have a trial that lost nothing."))
  }
  early <- head(drift, third)
  late <- tail(drift, third)
  change <- 100 * ((100 + median(late$shift_pct)) / (100 + median(early$shift_pct)) - 1)
  change_ms <- median(late$shift_ms) - median(early$shift_ms)
  margin_ms <- setting(run, "margin_ms", 1)
  large <- abs(change) > drift_limit_pct && abs(change_ms) > margin_ms
  error <- \(column) sqrt((var(early[[column]]) + var(late[[column]])) / third)
  t <- abs(mean(late$shift_pct) - mean(early$shift_pct)) / error("shift_pct")
  reach <- \(estimate, column) abs(estimate) + qt(0.95, third - 1) * error(column)
  small <- reach(change, "shift_pct") <= drift_limit_pct ||
    reach(change_ms, "shift_ms") <= margin_ms
  check(
    "drift", outcome_of(large && t > qt(1 - alarm_level / 2, third - 1), !small),
    "The last third of the run was ", format_pct(abs(change)),
    if (change < 0) " faster" else " slower", " than the first.",
    if (large) {
      " Absolute times are unreliable; run again on a quieter host."
    } else if (!small) {
      paste0(" The times vary too much to rule out a change of ", drift_limit_pct, "%.")
    }
  )
}

check_network <- function(run) {
  measured <- records(run[["calibration"]])
  if (!has_values(measured, "ok")) {
    return(check("network", "not checked", "The network was not measured."))
  }
  wrong <- filter(measured, !ok)
  if (nrow(wrong) == 0) {
    return(check(
      "network", "passed", "The link agrees with what was requested in ",
      count_of(nrow(measured), "measurement"), "."
    ))
  }
  check("network", "failed", "The link differs from what was requested: ", enumerate(paste0(
    quantity_name(wrong$quantity), " is ", format_number(wrong$measured), " for ",
    format_number(wrong$requested), " on ", wrong$network
  ), 2), ".")
}

# The run records a warning when its own limits for noise are passed, and that fails the check.
# The lack of a warning is no evidence, so the figures must be low too.
check_host <- function(run) {
  other <- pluck(run, "noise", "other_cpu_pct", .default = NA)
  stolen <- pluck(run, "noise", "steal_pct", .default = NA)
  if (is.na(other)) {
    return(check("host", "not checked", "The host's load was not recorded."))
  }
  busy <- sum(other, stolen, na.rm = TRUE) > noise_limits[["other_pct"]]
  covered_s <- or_else(run[["noise_s"]], run[["wall_s"]])
  brief <- isTRUE(covered_s < noise_limits[["fewest_s"]])
  partial <- isTRUE(covered_s < run[["wall_s"]] / 2)
  check(
    "host", outcome_of(FALSE, busy || brief || partial),
    "Other processes used ", format_pct(other),
    " of the CPU", if (!is.na(stolen)) paste(" and the hypervisor", format_pct(stolen)), ".",
    if (busy) " That may have slowed the trials; run again when the machine is idle.",
    if (partial) " That was measured for under half of the run.",
    if (brief && !partial) " The run was too short for the kernel to count that well."
  )
}

check_emulator <- function(run) {
  noise <- \(name, default = 0) pluck(run, "noise", name, .default = default)
  latest <- noise("link_late_max_ms", NA)
  if (is.na(latest)) {
    return(NULL)
  }
  if (noise("link_packets", 1) == 0) {
    return(check("emulator", "not checked", "The link carried no packet."))
  }
  dropped <- noise("harness_drops")
  # The trials that a recorded stall held up were made again.
  remade_ms <- 1000 * max(map_dbl(run[["stalls"]], "seconds"), 0)
  late <- latest > noise_limits[["late_max_ms"]] + remade_ms ||
    noise("link_late_pct") > noise_limits[["late_pct"]]
  check(
    "emulator", outcome_of(dropped > 0, late), "The link was at most ", format_number(latest),
    " ms late, and lost ", count_of(dropped, "packet"), " by accident.",
    if (late) " A trial that was under way then may have been slowed."
  )
}

check_stalls <- function(run) {
  stalls <- records(run[["stalls"]])
  if (nrow(stalls) > 0) {
    check(
      "stalls", "passed", "Work stood still ", count_of(nrow(stalls), "time"), " (",
      enumerate(unique(stalls$what)), "), for ", format_number(sum(stalls$seconds)), " s in all. ",
      count_of(sum(stalls$remade), "trial was", "trials were"), " under way, and made again with ",
      "the same losses."
    )
  }
}

# What the run itself warned of replaces the check of the same name.
with_warnings <- function(checks, run) {
  warned <- records(run[["warnings"]])
  if (nrow(warned) == 0) {
    return(checks)
  }
  # Each part of a resumed run may give the same warning, with other figures.
  warned <- filter(warned, !duplicated(gsub("[0-9.,]+", "", message))) |>
    group_by(check) |>
    summarise(outcome = "failed", detail = paste(unique(message), collapse = " "))
  bind_rows(warned, filter(checks, !check %in% warned$check))
}

check_result <- function(analysis, index) {
  run <- analysis$runs[[index]]
  cells <- analysis$cells
  own <- \(data) data[cells$result[data$cell] == index, ]
  steady <- !setting(run, "ramp", FALSE)
  bind_rows(
    check_complete(own(analysis$summary), run, analysis),
    check_control(own(analysis$control), cells),
    check_lanes(filter(analysis$lanes, result == index), run),
    check_patterns(analysis, index),
    check_network(run), check_host(run), check_emulator(run), check_stalls(run),
    # A ramp is meant to fall behind, and its queue to grow.
    if (steady) check_drift(filter(analysis$drift, result == index), run),
    if (steady) check_load(own(analysis$load), cells)
  ) |>
    with_warnings(run) |>
    mutate(result = index, .before = 1)
}

check_validity <- function(analysis) {
  bind_rows(map(seq_along(analysis$runs), \(index) check_result(analysis, index))) |>
    arrange(outcome != "failed", result, match(check, names(check_names))) |>
    mutate(check = coalesce(unname(check_names[check]), capitalise(check)))
}
