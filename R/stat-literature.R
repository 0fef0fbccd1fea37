# The statistics of published studies, computed as they do: over successes only.

shapiro_limit <- 5000

shapiro_p <- function(x) {
  if (length(x) > shapiro_limit) x <- x[round(seq(1, length(x), length.out = shapiro_limit))]
  if (length(x) < 3 || diff(range(x)) < 1e-9) NA_real_ else shapiro.test(x)$p.value
}

describe_successes <- function(x) {
  n <- length(x)
  at <- quantile(x, c(0, 0.25, 0.5, 0.75, 0.95, 1), names = FALSE, type = 7)
  iqr <- at[4] - at[2]
  reach <- if (n > 1) qt(0.995, n - 1) * sd(x) / sqrt(n) else NA_real_
  one_row(
    n = n, mean_ms = mean(x), sd_ms = sd(x), cv = sd(x) / mean(x), median_ms = at[3], iqr_ms = iqr,
    outlier_pct = 100 * mean(x < at[2] - 1.5 * iqr | x > at[4] + 1.5 * iqr),
    shapiro_p = shapiro_p(x),
    min_ms = at[1], q1_ms = at[2], q3_ms = at[4], p95_ms = at[5], max_ms = at[6],
    mean_low99_ms = mean(x) - reach, mean_high99_ms = mean(x) + reach
  )
}

successes <- function(samples) {
  filter(samples, status == "ok", !is.na(time_ms))
}

classic_statistics <- function(analysis) {
  samples <- analysis$samples
  samples$bytes <- wire_bytes(analysis$trials)[samples$row]
  described <- successes(samples) |>
    group_by(cell) |>
    summarise(describe_successes(time_ms), mean_bytes = known_mean(bytes))
  analysis$cells["cell"] |>
    left_join(described, by = "cell") |>
    mutate(n = coalesce(n, 0L), us_per_byte = 1000 * mean_ms / mean_bytes)
}

# The cells that the studies test against each other: those that differ in the algorithm alone.
# A family has the number of its first cell.
test_families <- function(analysis) {
  first_alike(analysis, varied_algorithm(analysis$cells))
}

# Levene's test centred on medians, as Brown and Forsythe gave it: an analysis of the variance of
# each time's distance from its cell's median.
levene_tests <- function(analysis) {
  families <- test_families(analysis)
  test <- function(distance, cell) {
    arms <- n_distinct(cell)
    df <- length(cell) - arms
    if (arms < 2 || df == 0) {
      return(one_row(arms = arms, df = 0L, f = NA_real_, levene_p = NA_real_))
    }
    found <- one_way_anova(distance, cell)
    one_row(arms = arms, df = df, f = found[1], levene_p = found[2])
  }
  successes(analysis$samples) |>
    group_by(cell) |>
    mutate(distance = abs(time_ms - median(time_ms))) |>
    group_by(family = families[cell]) |>
    summarise(test(distance, cell)) |>
    rename(cell = family) |>
    filter(df > 0)
}

# F and p. oneway.test() needs two values in every group, and anova() memory for a design matrix.
one_way_anova <- function(x, group) {
  if (min(table(group)) > 1) {
    found <- stats::oneway.test(x ~ factor(group), var.equal = TRUE)
    unname(c(found$statistic, found$p.value))
  } else {
    found <- suppressWarnings(stats::anova(stats::lm(x ~ factor(group))))
    c(found$`F value`[1], found$`Pr(>F)`[1])
  }
}

welch_tests <- function(analysis) {
  classic <- analysis$classic
  usable <- tibble(cell = classic$cell, family = test_families(analysis))[classic$n > 1, ]
  pairs <- merge(usable, rename(usable, reference = cell), by = "family")
  pairs <- as_tibble(pairs[pairs$cell > pairs$reference, c("cell", "reference")]) |>
    arrange(reference, cell) |>
    mutate(difference_ms = classic$mean_ms[cell] - classic$mean_ms[reference])
  samples <- successes(analysis$samples)
  times <- split(samples$time_ms, factor(samples$cell, classic$cell))
  found <- vapply(seq_len(nrow(pairs)), function(i) {
    own <- c(pairs$cell[i], pairs$reference[i])
    # t.test() refuses times that do not vary.
    if (max(classic$cv[own], 0, na.rm = TRUE) < 1e-10) {
      return(rep(NA_real_, 3))
    }
    test <- stats::t.test(times[[own[1]]], times[[own[2]]])
    unname(c(test$statistic, test$parameter, test$p.value))
  }, numeric(3))
  mutate(pairs, t = found[1, ], df = found[2, ], welch_p = found[3, ])
}

# Least squares over the cells' means and medians, against one-way delay and independent loss.
fit_slopes <- function(analysis) {
  cells <- analysis$cells
  against <- list(delay_ms = "delay_ms", loss_pct = "loss")
  bind_rows(imap(against, function(swept, column) {
    analysis$classic |>
      mutate(x = cells[[column]], line = first_alike(analysis, swept)) |>
      filter(n > 0, !is.na(x), swept != "loss" | !is_bursty(cells)) |>
      group_by(cell = line) |>
      summarise(
        against = column, points = n_distinct(x),
        mean_slope = cov(x, mean_ms) / var(x), median_slope = cov(x, median_ms) / var(x)
      ) |>
      filter(points > 1)
  }))
}
