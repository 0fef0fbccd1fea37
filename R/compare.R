# Differences between cells, and the verdict on each.

significance <- 0.05
compared <- c(median = 0.5, p95 = 0.95)
verdicts <- c("real", "negligible", "undecided", "too few samples")

# For each cell (NULL if it has no times), all that a comparison needs of it.
resample_cells <- function(samples, cells) {
  samples <- samples[!is.na(samples$time_ms), c("row", "cell", "unit", "blocks", "time_ms")]
  samples$blocked <- coalesce(samples$blocks >= fewest_blocks, FALSE)
  result <- cells$result[samples$cell]
  run_units <- tapply(samples$unit * samples$blocked, factor(result, unique(cells$result)), max)
  weights <- map(seq_len(max(samples$unit, 1)), block_weights)
  members <- split(seq_len(nrow(samples)), factor(samples$cell, cells$cell))
  map2(unname(members), cells$cell, function(rows, cell) {
    if (length(rows) == 0) {
      return(NULL)
    }
    paired <- cells$paired[cell] && samples$blocked[rows[1]]
    unit <- samples$unit[rows]
    if (!paired) unit <- match(unit, unique(unit))
    units <- if (paired) run_units[[as.character(cells$result[cell])]] else max(unit)
    resampled <- resample_cell(
      samples$time_ms[rows], unit, weights[[units]], cells$deadline_ms[cell],
      pairing = if (paired) paste(cells$result[cell], units) else NA
    )
    # Batches within a few time slices say nothing of how one slice differs from the next.
    resampled$blocks <- min(resampled$blocks, samples$blocks[rows[1]], na.rm = TRUE)
    c(resampled, list(rows = samples$row[rows]))
  })
}

# Cells with the same `pairing` were measured in the same blocks.
resample_cell <- function(x, unit, weights, deadline_ms, pairing) {
  restricted <- pmin(x, deadline_ms, na.rm = TRUE)
  list(
    n = length(x), blocks = n_distinct(unit), pairing = pairing, method = "samples",
    resolved = length(x) >= samples_needed(compared),
    distribution = list(time_ms = x, unit = unit, multipliers = weights),
    estimates = c(map_dbl(compared, \(p) known_quantile(x, p)), mean = mean(restricted)),
    draws = resample_quantiles(x, unit, weights, compared),
    # Each block's part in the error of the mean; with equal blocks, its own mean's deviation.
    residuals = as.vector(tapply(
      restricted - mean(restricted), factor(unit, seq_len(ncol(weights))), sum,
      default = 0
    )) / length(x)
  )
}

are_paired <- function(one, other) {
  isTRUE(one$pairing == other$pairing)
}

# Replicates are independent of each other, so shifting one side's by one unpairs two cells.
matching_draws <- function(one, other, statistic) {
  draws <- other$draws[[statistic]]
  if (are_paired(one, other)) draws else c(draws[-1], draws[1])
}

quantile_difference <- function(one, other, statistic, alpha = significance) {
  blocks <- min(one$blocks, other$blocks)
  is_known <- \(side) side$resolved[[statistic]] && !statistic %in% side$too_coarse
  if (!is_known(one) || !is_known(other) || blocks < fewest_blocks) {
    return(rep(NA_real_, 5))
  }
  draws <- one$draws[[statistic]] - matching_draws(one, other, statistic)
  c(
    percentile_interval(draws, blocks, 1 - alpha),
    percentile_interval(draws, blocks, 1 - 2 * alpha),
    bootstrap_p(draws, blocks)
  )
}

# Student's t on the blocks' differences; for unpaired cells, on the sum of their errors.
# A share's error allows for one more trial on each side that differs, as Bonett and Price's does,
# and so does that of a mean from patterns.
mean_difference <- function(one, other, alpha = significance, statistic = "mean") {
  added <- one$estimates[[statistic]] - other$estimates[[statistic]]
  blocks <- min(one$blocks, other$blocks)
  if (!is.finite(added) || blocks < fewest_blocks) {
    return(rep(NA_real_, 5))
  }
  parts <- map(list(one, other), \(side) or_else(side$shares[[statistic]], side))
  errors <- if (are_paired(one, other)) {
    parts[[1]]$residuals - parts[[2]]$residuals
  } else {
    c(parts[[1]]$residuals, parts[[2]]$residuals)
  }
  unseen <- unlist(map(parts, "one_trial"))
  se <- sqrt(sum(errors^2) * blocks / (blocks - 1) + sum(unseen^2))
  p <- if (added == 0) 1 else 2 * pt(-abs(added) / se, blocks - 1)
  c(added + se * qt(c(alpha / 2, 1 - alpha / 2, alpha, 1 - alpha), blocks - 1), p)
}

difference <- function(one, other, statistic, alpha = significance) {
  both <- in_shared_parts(one, other)
  tested <- if (statistic == "mean" || is_share(statistic)) {
    mean_difference(both[[1]], both[[2]], alpha, statistic)
  } else {
    quantile_difference(both[[1]], both[[2]], statistic, alpha)
  }
  c(both[[1]]$estimates[[statistic]], both[[2]]$estimates[[statistic]], tested)
}

# A difference can be certain and still too small to matter, so "real" must also pass the margin.
judge <- function(added, low90, high90, p_holm, margin, alpha = significance) {
  factor(case_when(
    is.na(p_holm) ~ "too few samples",
    low90 > -margin & high90 < margin ~ "negligible",
    p_holm < alpha & abs(added) >= margin ~ "real",
    TRUE ~ "undecided"
  ), verdicts)
}

# Compares each `cell` of `pairs` with its `reference`. Holm's family is all pairs, by statistic.
# `sides` gives the two things to compare. A share is in percentage points, in the same columns.
compare_pairs <- function(pairs, cells, resampled, references = resampled,
                          statistics = c(names(compared), "mean"),
                          sides = \(cell, other) list(resampled[[cell]], references[[other]])) {
  timed <- lengths(resampled)[pairs$cell] > 0 & lengths(references)[pairs$reference] > 0
  both <- map2(pairs$cell[timed], pairs$reference[timed], sides)
  rows <- tidyr::expand_grid(mutate(pairs[timed, ], pair = seq_along(both)), statistic = statistics)
  known <- map(both, \(two) intersect(names(two[[1]]$estimates), names(two[[2]]$estimates)))
  rows <- rows[map_lgl(seq_len(nrow(rows)), \(i) rows$statistic[i] %in% known[[rows$pair[i]]]), ]
  columns <- c("time_ms", "reference_ms", "low_ms", "high_ms", "low90_ms", "high90_ms", "p")
  # A pair has been looked at as often as the newer of its two cells.
  level <- pmax(cells$alpha[rows$cell], cells$alpha[rows$reference])
  values <- vapply(seq_len(nrow(rows)), function(i) {
    two <- both[[rows$pair[i]]]
    difference(two[[1]], two[[2]], rows$statistic[i], level[i])
  }, setNames(numeric(length(columns)), columns))
  bind_cols(rows, as_tibble(t(values))) |>
    group_by(statistic) |>
    mutate(p_holm = p.adjust(p, "holm")) |>
    ungroup() |>
    mutate(
      added_ms = replace(time_ms - reference_ms, is.nan(time_ms - reference_ms), NA),
      margin_ms = pmax(
        ifelse(is_share(statistic), share_margin_pct, cells$margin_ms[cell]),
        replace(reference_ms, is.infinite(reference_ms), 0) * cells$margin_pct[cell] / 100
      ),
      verdict = judge(added_ms, low90_ms, high90_ms, p_holm, margin_ms, level),
      # Without a deadline, no number of samples gives the mean of trials that never finished.
      verdict = replace(verdict, statistic == "mean" & !is.finite(added_ms), "undecided"),
      .after = reference_ms
    ) |>
    relocate(margin_ms, verdict, .after = last_col()) |>
    mutate(
      method = map_chr(both, \(two) two[[1]]$method)[pair],
      unit = c("ms", "pct")[is_share(statistic) + 1], pair = NULL
    )
}

compare_with_baseline <- function(analysis, resampled) {
  cells <- analysis$cells
  bytes <- as.matrix(analysis$summary[paste0(names(compared), "_bytes")])
  bytes_at <- \(cell, statistic) bytes[cbind(cell, match(statistic, names(compared)))]
  tibble(cell = cells$cell, reference = cells$baseline) |>
    filter(cell != reference) |>
    compare_pairs(
      cells, resampled,
      statistics = c(names(compared), "mean", "p99", "p999", share_names(analysis)),
      sides = \(cell, reference) comparable_sides(analysis, cell, reference)
    ) |>
    mutate(
      added_bytes = bytes_at(cell, statistic) - bytes_at(reference, statistic),
      added_rtt = replace(added_ms, unit != "ms", NA) / na_if(cells$rtt_ms[cell], 0)
    ) |>
    relocate(method, unit, .after = last_col())
}

# Pairs each cell with the first one that equals it in `columns`.
pairs_within <- function(cells, columns) {
  keys <- key_of(cells, columns)
  filter(tibble(cell = cells$cell, reference = cells$cell[match(keys, keys)]), cell != reference)
}

# What the baseline leaves uncompared: the same algorithm under another protocol or option, and
# bursty loss beside independent loss at the same rate.
compare_settings <- function(analysis, resampled) {
  cells <- analysis$cells
  all_factors <- unlist(analysis$factors, use.names = FALSE)
  options <- intersect(c("protocol", "auth", "mode", "stack"), varying(cells, all_factors))
  pairs <- map(options, function(option) {
    # OpenVPN is always mutual, which must not keep it from being compared.
    ignored <- c(option, if (option == "protocol" && all(tapply(
      cells$auth, cells$protocol, n_distinct
    ) == 1)) "auth")
    pairs <- pairs_within(cells, setdiff(all_factors, ignored))
    names <- describe(cells, option)
    mutate(pairs, setting = names[cell], against = names[reference])
  })
  rounded <- mutate(cells, loss_pct = signif(loss_pct, 3))
  bursty <- pairs_within(rounded, c(setdiff(all_factors, c("loss", "preset")), "loss_pct")) |>
    filter(is_bursty(cells)[cell], !is_bursty(cells)[reference]) |>
    mutate(setting = rep("bursty loss", n()), against = rep("independent loss", n()))
  bind_rows(pairs, bursty) |>
    filter(cells$baseline[cell] != reference) |>
    compare_pairs(
      cells, resampled,
      statistics = names(compared),
      sides = \(cell, reference) comparable_sides(analysis, cell, reference)
    )
}

# The same cell in the first run and in each other one. A factor that is fixed within every run,
# such as the stack, is part of what the runs are compared for.
compare_runs <- function(analysis, resampled) {
  cells <- analysis$cells
  columns <- setdiff(unlist(analysis$factors, use.names = FALSE), c("run", "host"))
  swept <- unique(unlist(map(split(cells, cells$run), varying, columns)))
  pairs <- pairs_within(cells, swept) |>
    filter(lengths(resampled)[cell] > 0, lengths(resampled)[reference] > 0)
  rows <- tidyr::expand_grid(pairs, statistic = names(compared))
  values <- vapply(seq_len(nrow(rows)), function(i) {
    speedup(resampled[[rows$cell[i]]], resampled[[rows$reference[i]]], rows$statistic[i])
  }, numeric(4))
  mutate(
    rows,
    time_ms = values[1, ], reference_ms = values[2, ],
    speedup = ifelse(is.finite(time_ms + reference_ms), reference_ms / time_ms, NA_real_),
    low = values[3, ], high = values[4, ]
  )
}

speedup <- function(one, other, statistic) {
  blocks <- min(one$blocks, other$blocks)
  enough <- min(one$n, other$n) >= samples_needed(compared[[statistic]]) && blocks >= fewest_blocks
  draws <- log(matching_draws(one, other, statistic)) - log(one$draws[[statistic]])
  interval <- if (enough) exp(percentile_interval(draws, blocks, 0.95)) else c(NA, NA)
  c(one$estimates[[statistic]], other$estimates[[statistic]], interval)
}
