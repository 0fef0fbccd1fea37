fates_of <- function(pattern, up, down) read_fates(pattern, list(up = up, down = down))
both_ways <- \(chain) list(up = chain, down = chain)
bursty <- list(to_bad = 0.1, to_good = 0.5, loss_bad = 0.7, loss_good = 0.1)

# Every way to lose some of 3 packets up and 2 down.
all_patterns <- apply(expand.grid(rep(list(c(FALSE, TRUE)), 5)), 1, function(lost) {
  if (any(lost)) paste(c("u1", "u2", "u3", "d1", "d2")[lost], collapse = " ") else "none"
})
all_fates <- fates_of(all_patterns, rep(3L, 32), rep(2L, 32))

test_that("a pattern's probability leaves out the packets after its end", {
  fates <- fates_of(c("none", "u1 d9", "u2 d1"), c(4L, 5L, 2L), c(3L, 3L, 1L))
  model <- list(up = independent_loss(0.1), down = independent_loss(0.3))
  expected <- c(0.9^4 * 0.7^3, 0.1 * 0.9^4 * 0.7^3, 0.9 * 0.1 * 0.3)
  expect_equal(exp(log_probability(fates, model)), expected)
})

test_that("the probabilities of all patterns add up to 1 under every kind of model", {
  harsher <- c(bursty, list(least = list(0.4, 0.2), bursts = list(0.3, 0.1)))
  for (chain in list(independent_loss(0), independent_loss(1), bursty, harsher)) {
    expect_equal(sum(exp(log_probability(all_fates, both_ways(chain), head = 2))), 1)
  }
})

test_that("a Gilbert-Elliott chain starts in its long-run state and remembers a loss", {
  chances <- exp(log_chance(fates_of(c("u1", "u1 u2"), 1:2, c(0L, 0L))$up, bursty))
  twice <- 5 / 6 * 0.1 * (0.9 * 0.1 + 0.1 * 0.7) + 1 / 6 * 0.7 * (0.5 * 0.1 + 0.5 * 0.7)
  expect_equal(chances, c(0.2, twice))
})

test_that("a listed single loss beyond the end counts as one more trial with no loss", {
  set <- list(size = 17, drawn = 0, singles_up = 8, singles_down = 8)
  expect_equal(sum(listed_count(all_fates, set)), 17)
  expect_equal(listed_count(all_fates, set)[1], 1 + 5 + 6)
})

analysis <- analysed(
  simulate_trials(losses = c(0, 1.5), samples = 400) |>
    mutate(cause = ifelse(is.na(cause), NA, "SYN lost: SYN timer")),
  design = list(slower_than_ms = list(500))
)

test_that("without patterns the tail is that of the samples", {
  shared <- intersect(names(analysis$tail), names(analysis$summary))
  expect_equal(analysis$tail[shared], analysis$summary[shared])
  expect_equal(unique(c(analysis$tail$method, analysis$verdict$method)), "samples")
  samples <- samples_with(analysis, "drops_up")
  share <- \(hit) as.vector(100 * tapply(hit, samples$cell, mean))
  expect_equal(analysis$tail$stall_pct, share(samples$drops_up > 0))
  expect_equal(analysis$tail$slower_than_500ms_pct, share(samples$time_ms > 500))
})

test_that("a few samples with no stall do not show that stalls are as rare as the baseline's", {
  expect_equal(as.character(verdict_on(analysis, "mlkem768", "stall")$verdict), "undecided")
  expect_equal(as.character(verdict_on(analysis, "hqc128", "p999")$verdict), "too few samples")
})

test_that("a quantile on a timer's step is named, with the share of connections above the step", {
  step <- filter(analysis$steps, statistic == "p95")[1, ]
  times <- cell_distribution(analysis, step$cell)
  expect_gt(step$to_ms - step$from_ms, 150)
  expect_equal(step$above_pct, 100 * sum(times$weight[times$time_ms > step$from_ms + 100]))
  expect_equal(colSums(times$resampled(1:3)), rep(1, 3))
  expect_match(step_note(analysis), "lies on such a step")
})

test_that("a jump of a few milliseconds is a step only if a timer caused it", {
  slow <- rep(c(FALSE, TRUE), c(190, 10))
  distribution <- list(
    method = "samples", time_ms = ifelse(slow, 7, 2), weight = rep(1 / 200, 200), rows = 1:200,
    unit = rep(1:20, 10)
  )
  step_with <- \(cause) widest_step(distribution, ifelse(slow, cause, NA), 2, 7)
  step <- step_with("server flight lost: reordering timer")
  expect_equal(unlist(step[c("from_ms", "to_ms", "above_pct")], use.names = FALSE), c(2, 7, 5))
  expect_null(step_with("CPU"))
  expect_null(step_with(NA))
})

test_that("a share that only light patterns show has room for one more of the usual weight", {
  # Ten slow patterns weigh 0.001% each, and the others about 1% each.
  slow <- rep(c(TRUE, FALSE), c(10, 100))
  distribution <- list(
    method = "patterns", weight = ifelse(slow, 1e-5, (1 - 1e-4) / 100), listed = rep(FALSE, 110),
    unit = c(1:10, 1:100), multipliers = half_sample_weights(), blocks = stratum_groups
  )
  found <- share_interval(distribution, slow)
  expect_equal(found$estimate, 0.01)
  expect_gt(found$high, 1)
})

test_that("the interval of a mean from patterns starts from one drawn trial fewer and one more", {
  side <- list(
    method = "patterns", estimates = c(mean = 100), residuals = c(0, 0), one_trial = 5, blocks = 50
  )
  reach <- exp(qt(0.975, 49) * 5 / 100)
  expect_equal(tail_mean(side, 1e4)$low, 95 / reach)
  expect_equal(tail_mean(side, 1e4)$high, 105 * reach)
})

test_that("samples count beside the patterns only in a quantile that the listed outcomes settle", {
  side <- list(method = "patterns", distribution = list(
    weight = c(0.24, 0.72, 0.04), listed = c(TRUE, TRUE, FALSE), is_sample = c(FALSE, TRUE, FALSE)
  ))
  ratios <- map_dbl(c("median", "p95", "p99", "mean"), \(name) samples_per_pattern(side, name))
  expect_equal(ratios, c(3, 3, 0, 0))
})

test_that("a sample weighs nothing unless its outcome is listed, and then shares its probability", {
  part <- c(list(share = 1), both_ways(independent_loss(0.1)))
  set <- list(
    size = 2, drawn = 0, singles_up = 1, singles_down = 0, head_packets = 0, mixture = list(part)
  )
  fates <- fates_of(c("none", "u1", "u1", "d1"), rep(3L, 4), rep(2L, 4))
  chance <- exp(log_probability(fates, part))
  weighed <- weigh_fates(fates, list(set), 1:4, 1:4 > 2, list(log(2 * chance)))
  expect_equal(chance / exp(weighed$log_count), chance * c(1, 0.5, 0.5, 0))
})

test_that("a quantile is not compared if one drawn pattern outweighs all that lies above it", {
  # The slowest 50 patterns weigh 0.004% each, and the other 200 about 0.5% each.
  weight <- rep(c(0.998 / 200, 0.002 / 50), c(200, 50))
  side <- resample_distribution(list(
    method = "patterns", time_ms = 1:250, weight = weight, listed = logical(250), stalled = NA,
    unit = half_of_group(1:250), multipliers = half_sample_weights(), blocks = stratum_groups
  ), 1e4, numeric())
  expect_false(anyNA(quantile_difference(side, side, "p95")))
  expect_true(side$resolved[["p999"]] && all(is.na(quantile_difference(side, side, "p999"))))
  expect_equal(tail_quantile(side, "p999")$high, 250)
})
