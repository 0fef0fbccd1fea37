trials <- simulate_trials(losses = c(0, 5, 10), deadline_ms = 2500)
analysis <- analysed(trials, design = list(deadline_ms = 2500))
finished <- filter(trials, role == "sample", status == "ok")
lossy <- filter(finished, loss_pct == 10)
times <- split(lossy$handshake_ms, lossy$group)

test_that("the classic table has the agreed columns, over successes only", {
  classic <- table_classic(analysis)$data
  expect_named(classic, c(
    "protocol", "group", "signature", "auth", "delay_ms", "loss", "loss_pct", "rate_kbit",
    "n", "mean_ms", "sd_ms", "cv", "median_ms", "iqr_ms", "outlier_pct", "shapiro_p"
  ))
  x <- times$hqc128
  expect_lt(length(x), 100)
  expect_equal(
    unlist(classic[9, c("n", "mean_ms", "iqr_ms", "shapiro_p")], use.names = FALSE),
    c(length(x), mean(x), stats::IQR(x), shapiro.test(x)$p.value)
  )
})

test_that("Welch, Levene and the 99% interval agree with R's own tests", {
  expect_equal(
    filter(welch_tests(analysis), cell == 9, reference == 8)$welch_p,
    stats::t.test(times$hqc128, times$mlkem768)$p.value
  )
  spread <- mutate(group_by(lossy, group), from_median = abs(handshake_ms - median(handshake_ms)))
  expect_equal(
    levene_tests(analysis)$levene_p[3],
    stats::oneway.test(from_median ~ group, spread, var.equal = TRUE)$p.value
  )
  expect_equal(
    with(analysis$classic[9, ], c(mean_low99_ms, mean_high99_ms, us_per_byte)),
    c(
      stats::t.test(times$hqc128, conf.level = 0.99)$conf.int,
      with(filter(lossy, group == "hqc128"), 1000 * sum(handshake_ms) / sum(bytes_up + bytes_down))
    )
  )
})

test_that("a slope is least squares over the cells' means", {
  means <- stats::aggregate(handshake_ms ~ loss_pct, filter(finished, group == "x25519"), mean)
  line <- stats::lm(handshake_ms ~ loss_pct, means)
  expect_equal(fit_slopes(analysis)$mean_slope[1], line$coefficients[["loss_pct"]])
})

test_that("Glass's delta, the overhead factor and the overhead share follow their definitions", {
  clean <- split(filter(finished, loss_pct == 0), ~group)
  tls <- filter(layer_statistics(analysis), cell == 3, layer == "tls_ms")
  with(clean, {
    expect_equal(tls$glass_delta, (mean(hqc128$tls_ms) - mean(x25519$tls_ms)) / sd(x25519$tls_ms))
    expect_equal(tls$factor_p50, sort(hqc128$tls_ms)[50] / sort(x25519$tls_ms)[50])
    expect_equal(
      filter(summarise_overhead(analysis), cell == 3)$share_mean_pct,
      100 * (mean(hqc128$handshake_ms) - mean(x25519$handshake_ms)) / mean(hqc128$total_ms)
    )
  })
})

test_that("causes and retransmissions are counted over all attempts", {
  own <- filter(trials, role == "sample", loss_pct == 10, group == "hqc128")
  causes <- filter(summarise_causes(analysis), cell == 9)
  expect_equal(causes$trials[order(causes$cause)], as.vector(table(own$cause)))
  expect_equal(sum(causes$tail_pct), 100)
  expect_equal(analysis$summary$retransmission_pct[c(3, 9)], c(0, sum(own$drops_up > 0)))
})

test_that("cryptography's share counts the whole trial where the server verifies a client", {
  share <- function(auth) {
    trials <- mutate(simulate_trials(losses = 0, samples = 20), auth = .env$auth)
    trials <- mutate(trials, handshake_ms = 20, total_ms = 40)
    analysed(trials, costs = list(list(group = "x25519", crypto_ms = 10)))$costs$crypto_pct
  }
  expect_equal(c(share("server"), share("mutual")), c(50, 25))
})
