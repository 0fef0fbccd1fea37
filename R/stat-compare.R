# The one comparison. Verdicts, mixes, remedies and budgets all read its rows.

# What controls, settings and runs are compared in.
compared <- c(median = 0.5, p95 = 0.95)
verdicts <- c("real", "negligible", "undecided", "too few samples")
# A share must differ by at least this many percentage points to matter.
share_margin_pct <- 0.1

no_comparison <- setNames(rep(NA_real_, 9), c(
  "value", "reference_value", "low", "low90", "high", "high90", "p", "low_pct", "high_pct"
))

# One mean or share less another, as an estimate. Each is first multiplied by its `scale`.
minus_estimate <- function(one, other, scale = c(1, 1)) {
  list(
    value = scale[1] * one$value - scale[2] * other$value, blocks = min(one$blocks, other$blocks),
    terms = add_terms(add_terms(list(), one$terms, scale[1]), other$terms, -scale[2]),
    unseen = sqrt(sum((scale * c(one$unseen, other$unseen))^2)),
    comparable = one$comparable && other$comparable
  )
}

# Student's t on the groups' differences. The ratio's interval is the same on the log scale. That
# is too narrow where both share a few long waits, so it also holds the difference's own interval.
compare_means <- function(one, other, alpha) {
  added <- minus_estimate(one, other)
  error <- standard_error(added)
  reach <- qt(c(alpha / 2, alpha, 1 - alpha / 2, 1 - alpha), added$blocks - 1)
  p <- if (added$value == 0) 1 else 2 * pt(-abs(added$value) / error, added$blocks - 1)
  log_error <- standard_error(minus_estimate(one, other, 1 / c(one$value, other$value)))
  ratio <- one$value / other$value * exp(log_error * reach[c(1, 3)])
  ends <- added$value + error * reach
  c(ends, p, 100 * range(ratio - 1, ends[c(1, 3)] / other$value))
}

compare_quantiles <- function(one, other, alpha) {
  blocks <- min(one$blocks, other$blocks)
  # Replicates are independent of each other, so shifting one side's by one unpairs the two.
  paired <- identical(one$pairing, other$pairing) && !anyNA(one$pairing)
  against <- if (paired) other$draws else c(other$draws[-1], other$draws[1])
  draws <- one$draws - against
  c(
    percentile_interval(draws, blocks, 1 - c(1, 2) * alpha), bootstrap_p(draws, blocks),
    100 * (percentile_interval(one$draws / against, blocks, 1 - alpha) - 1)
  )
}

# The values of `no_comparison`, for two estimates of one statistic.
compare <- function(one, other, alpha = significance) {
  found <- replace(no_comparison, 1:2, c(one$value, other$value))
  if (one$comparable && other$comparable && min(one$blocks, other$blocks) >= fewest_blocks) {
    test <- if (is.null(one$draws)) compare_means else compare_quantiles
    found[-(1:2)] <- test(one, other, alpha)
  }
  found
}

# CPU time is compared round by round, on the log scale, so that the machine's drift cancels.
compare_cpu <- function(analysis, cell, reference, column, alpha) {
  rounds <- map(c(cell, reference), \(own) cpu_times(analysis, column)[[own]])
  shared <- intersect(names(rounds[[1]]), names(rounds[[2]]))
  if (length(shared) > 0) rounds <- map(rounds, \(ms) ms[shared])
  found <- replace(no_comparison, 1:2, map_dbl(rounds, \(ms) exp(known_mean(log(ms)))))
  if (length(shared) >= fewest_blocks) {
    logs <- map(rounds, function(ms) {
      terms <- list(rounds = (log(ms) - mean(log(ms))) / length(ms))
      list(value = mean(log(ms)), terms = terms, unseen = 0, blocks = length(ms), comparable = TRUE)
    })
    tested <- compare(logs[[1]], logs[[2]], alpha)
    change <- expm1(tested[c("low", "low90", "high", "high90")])
    found[-(1:2)] <- c(found[[2]] * change, tested[["p"]], 100 * change[c(1, 3)])
  }
  found
}

# Round trips are counted, and have no error. A mix has those of the network where it adds most.
compare_round_trips <- function(analysis, cells, references) {
  trips <- analysis$flights$round_trips
  added <- max(trips[cells] - trips[references])
  at <- match(added, trips[cells] - trips[references])
  values <- trips[c(cells[at], references[at])]
  c(values, rep(added, 4), as.numeric(added == 0), rep(100 * added / values[2], 2))
}

# The estimates of both sides of a row of compare_pairs(), and their `method`.
estimate_pair <- function(analysis, pair, roles = NULL, without = NA) {
  sources <- map2(pair$cells, pair$references, \(...) paired_sources(analysis, ..., roles))
  apart <- !all(map_lgl(sources, "side_by_side"))
  both <- map(c(one = "one", other = "other"), function(side) {
    found <- estimates_of(analysis, map(sources, side), pair$shares, without)
    if (apart) map(found, replace, "comparable", FALSE) else found
  })
  chosen <- "pattern" %in% map_chr(sources, c("one", "role"))
  c(both, method = if (chosen) "patterns" else "samples")
}

# A matrix with a column for each of the `statistics` that both sides of a pair have.
compare_pair <- function(analysis, pair, both, statistics) {
  found <- map2(setNames(nm = statistics$statistic), statistics$kind, function(name, kind) {
    values <- switch(kind,
      round_trips = compare_round_trips(analysis, pair$cells, pair$references),
      cpu = compare_cpu(analysis, pair$cell, pair$reference, paste0(name, "_ms"), pair$alpha),
      if (!is.null(both$one[[name]]) && !is.null(both$other[[name]])) {
        compare(both$one[[name]], both$other[[name]], pair$alpha)
      }
    )
    if (kind %in% of_times || !anyNA(values[1:2])) values
  })
  timed <- length(both$one) > 0 && length(both$other) > 0
  vapply(compact(found[rep(timed, length(found))]), identity, no_comparison)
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

# Pairs of single cells, for compare_pairs(). `...` are further columns.
cell_pairs <- function(cell, reference, ...) {
  tibble(
    cell, reference, ...,
    cells = as.list(cell), references = as.list(reference), shares = as.list(rep(1, length(cell)))
  )
}

# Each row of `pairs` has `cells`, their `references` and their `shares`; `cell` and `reference` are
# the first of them. Holm's family is all the pairs, by statistic.
compare_pairs <- function(analysis, pairs, scope, names = analysis$statistics$statistic,
                          roles = NULL, without = NA) {
  cells <- analysis$cells
  statistics <- analysis$statistics[analysis$statistics$statistic %in% names, ]
  # A pair has been looked at as often as the newer of its two sides.
  pairs$alpha <- map2_dbl(pairs$cells, pairs$references, function(own, other) {
    min(pmax(cells$alpha[own], cells$alpha[other]))
  })
  found <- map_rows(pairs, function(pair) {
    both <- estimate_pair(analysis, pair, roles, without)
    list(values = compare_pair(analysis, pair, both, statistics), method = both$method)
  })
  values <- do.call(cbind, c(list(as.matrix(no_comparison)[, 0]), map(found, "values")))
  pair <- rep(seq_along(found), map_int(found, \(own) ncol(own$values)))
  about <- statistics[match(colnames(values), statistics$statistic), ]
  least <- c(share = share_margin_pct, round_trips = 0.5, cpu = 0)
  select(pairs[pair, ], -cells, -references, -shares) |>
    bind_cols(about[c("statistic", "kind", "unit")], as_tibble(t(values))) |>
    mutate(
      scope = scope, method = map_chr(found, "method")[pair],
      unlike = map_lgl(pairs$cells, \(own) any(cells$unlike[own]))[pair] &
        cells$baseline[cell] == reference,
      added = replace(value - reference_value, is.nan(value - reference_value), NA),
      added_pct = 100 * added / reference_value,
      p_holm = stats::ave(p, statistic, FUN = \(p) p.adjust(p, "holm")),
      margin = pmax(
        coalesce(unname(least[kind]), as.numeric(cells$margin_ms[cell])),
        replace(reference_value, is.infinite(reference_value), 0) * cells$margin_pct[cell] / 100
      ),
      verdict = judge(added, low90, high90, p_holm, margin, alpha),
      # Without a deadline, no number of samples gives the mean of trials that never finished.
      verdict = replace(verdict, kind == "mean" & !is.finite(added), "undecided"),
      # No share can change by more than all.
      most = ifelse(kind == "share", 100, Inf),
      across(c(low, low90, high, high90), \(x) pmax(pmin(x, most), -most)),
      level = 1 - alpha, alpha = NULL, kind = NULL, most = NULL
    ) |>
    relocate(scope)
}

# The rows for `pairs` of mixes, with other `values` of the samples in place of their times.
compare_values <- function(analysis, pairs, values, names) {
  analysis$trials$value <- values
  statistics <- filter(analysis$statistics, statistic %in% names)
  analysis[c("metric", "statistics", "patterns", "cache")] <-
    list("value", statistics, list(), new.env())
  mutate(compare_pairs(analysis, pairs, "mix"), due_to = NA_character_)
}

# The same comparisons without the trials of each kind of cause that is not the algorithm's. Only
# the pairs that have such trials get rows, with the share of each side's connections that they are.
compare_apart <- function(analysis, pairs, scope) {
  bind_rows(map(kinds_apart(analysis), function(kind) {
    affected <- map_rows(pairs, function(pair) {
      sources <- map2(pair$cells, pair$references, \(...) paired_sources(analysis, ...))
      map_dbl(c("one", "other"), function(side) {
        found <- distribution_of(analysis, map(sources, side), pair$shares)
        is_hit <- \(own) own$facts$cause_kind %in% kind
        if (is.null(found)) 0 else estimate_share(of_whole_trials(found), is_hit)$value
      })
    })
    pairs$cause_kind <- rep(kind, nrow(pairs))
    pairs$affected_pct <- map_dbl(affected, 1)
    pairs$reference_affected_pct <- map_dbl(affected, 2)
    names <- time_statistics(analysis)$statistic
    compare_pairs(analysis, pairs[map_dbl(affected, sum) > 0, ], scope, names, without = kind)
  }))
}

# Adds `due_to`: the kind of cause without which less than half of a difference is left.
with_due_to <- function(rows, apart) {
  keys <- \(data) key_of(data, c("scope", "cell", "reference", "statistic"))
  at <- match(keys(apart), keys(rows))
  left <- coalesce(apart$added / rows$added[at], as.numeric(is.infinite(apart$added)))
  due <- which(left < 0.5 & abs(rows$added[at]) >= rows$margin[at])
  rows$due_to <- replace(rep(NA_character_, nrow(rows)), at[due], apart$cause_kind[due])
  rows
}
