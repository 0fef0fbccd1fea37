# Two algorithms on four pairs. An arm takes its work, after 20 ms of round trips.
stack_results <- function(work_ms, drop = NULL) {
  arms <- tidyr::expand_grid(
    client_stack = c("go", "rustls"), server_stack = c("go", "rustls"),
    group = c("x25519", "mlkem768")
  ) |>
    mutate(work_ms = work_ms, packets = 8)
  trials <- simulate_trials(arms, losses = 0, samples = 40, solos = 0)
  if (!is.null(drop)) {
    lacking <- key_of(trials, names(drop)) == key_of(drop, names(drop))
    trials <- trials[!lacking | !duplicated(lacking), ]
    lacking <- key_of(trials, names(drop)) == key_of(drop, names(drop))
    trials[lacking, c("status", "handshake_ms", "total_ms")] <- list("unsupported", NA, NA)
  }
  design <- list(report = "stacks", arm_factors = list("client_stack", "server_stack"))
  analysed(trials, design = design)
}

test_that("the sums of squares are those of a two-way analysis of variance", {
  times <- matrix(c(1, 4, 2, 9, 3, 5), 2)
  fit <- stats::anova(stats::lm(c(times) ~ factor(row(times)) + factor(col(times))))
  expect_equal(unname(sums_of_squares(times)), fit[["Sum Sq"]])
})

test_that("the spread goes to whichever of algorithm and implementation makes it", {
  by_algorithm <- stack_spread(stack_results(rep(c(2, 12), 4)))
  expect_gt(by_algorithm$algorithm_pct, 99)
  expect_equal(by_algorithm$algorithm_range_ms, 10, tolerance = 0.05)
  expect_equal(by_algorithm$algorithm_slowest, "ML-KEM-768")

  by_pair <- stack_spread(stack_results(rep(c(2, 2, 2, 12), each = 2)))
  expect_gt(by_pair$implementation_pct, 99)
  expect_equal(by_pair$implementation_slowest, "the rustls client with the rustls server")

  crossed <- stack_spread(stack_results(c(2, 12, 12, 2, 2, 12, 12, 2)))
  expect_gt(crossed$both_pct, 99)
})

test_that("identical arms have mostly noise, and not a share for each source", {
  shares <- with_seed(1, replicate(200, {
    draws <- matrix(stats::rnorm(200 * 75), 200)
    spread_shares(matrix(stats::rnorm(75), 3), draws)
  }))
  expect_gt(mean(shares["noise_pct", ]), 85)
  expect_equal(unname(colSums(shares[1:4, ])), rep(100, 200))
  p <- with_seed(2, replicate(200, {
    spread_shares(matrix(stats::rnorm(8), 2), matrix(stats::rnorm(200 * 8), 200))[["p"]]
  }))
  expect_lt(mean(p < significance), 0.09)
})

test_that("the draws of a mean scatter by its standard error, together in paired cells", {
  residuals <- c(-3, -1, 0, 1, 3, -2, 2, -1, 1, 0) / 10
  found <- list(value = 5, terms = list(same = residuals), unseen = 0, blocks = 10)
  draws <- draws_of(found, 1)
  expect_equal(sd(draws), standard_error(found), tolerance = 0.05)
  expect_equal(draws_of(found, 2), draws)
  names(found$terms) <- NA
  expect_lt(abs(stats::cor(draws_of(found, 1), draws_of(found, 2))), 0.1)
  expect_null(draws_of(NULL, 1))
})

test_that("a pair that lacks an algorithm is left out of the spread", {
  lacking <- tibble(client_stack = "rustls", server_stack = "rustls", group = "mlkem768")
  analysis <- stack_results(rep(c(2, 12), 4), drop = lacking)
  spread <- stack_spread(analysis)
  expect_equal(spread$pairs, 3)
  expect_gt(spread$algorithm_pct, 99)
  expect_equal(sum(table_stack_matrix(analysis)$data$works == "unsupported"), 1)
  expect_true("n/a" %in% plot_stack_matrix(analysis, "time")$data$label)
  expect_null(plot_stack_matrix(analysis, "tail"))
})
