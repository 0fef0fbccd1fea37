trials <- filter(simulate_trials(test_arms[1:2, ], 0), role == "sample")
open_loop <- list(paired = FALSE, network_factors = list("load_per_s"))

test_that("an open loop fails if its arrivals, or its answers, fall behind", {
  loaded <- function(started, queue_ms = 0) {
    trials |>
      group_by(group, block) |>
      mutate(
        load_per_s = 100, start_s = 10 * cur_group_id() + row_number() / started,
        total_ms = 30 + queue_ms * row_number(), late_ms = 0.2
      ) |>
      analysed(design = open_loop)
  }
  expect_equal(outcome(loaded(100), "load"), "passed")
  expect_equal(outcome(loaded(80), "load"), "failed")
  queueing <- loaded(100, queue_ms = 10)
  expect_equal(c(queueing$load$started_per_s[1], queueing$load$achieved_per_s[1]), c(100, 50))
  expect_equal(outcome(queueing, "load"), "failed")
})

test_that("a ramp gives the server's name only to a rate at which the server gave out", {
  slice <- function(group, load_per_s, achieved_per_s, server_cpu_s, limit = NULL) {
    c(compact(as.list(environment())), handshakes = achieved_per_s, seconds = 1, client_cpu_s = 0.1)
  }
  analysis <- analysed(
    mutate(trials, load_per_s = ifelse(block > 10, 1000, 100)),
    design = c(open_loop, ramp = TRUE),
    slices = list(
      slice("x25519", 100, 100, 0.05), slice("x25519", 1000, 800, 0.4, "client"),
      slice("mlkem768", 100, 100, 0.2), slice("mlkem768", 1000, 500, 1, "server")
    )
  )
  expect_match(headline(analysis)[1], "saturate one server core: 500 for mlkem768 \\(2.00 cores")
  expect_match(headline(analysis)[2], "lower bounds: 800 for x25519 \\(limit: client; 2,000 if")
  expect_equal(overview(analysis)[["/s a core"]], c("> 800", "500"))
  expect_equal(analysis$load$server_cpu_pct, c(5, 20, 40, 100))
  expect_length(failed_checks(analysis), 0)
  expect_false("Drift" %in% analysis$checks$check)
  expect_null(plot_drift(analysis))
  expect_equal(basename(builtin_template(analysis)), "capacity.Rmd")
  expect_equal(nrow(ggplot_build(plot_achieved(analysis))$data[[3]]), 4)
})
