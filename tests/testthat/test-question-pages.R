# A seeded imitation of `page`, whose costs are known. Each page has ten connections.
page_arms <- data.frame(
  label = c("today", "large", "no intermediate", "model", "slow model"),
  signature = c("ecdsap256", rep("mldsa44", 4)), chain = c(2, 2, 1, 1, 1),
  issuer = c(NA, "mldsa44", "mldsa44", "ed25519", "ed25519"), padding_bytes = c(0, 0, 0, 672, 100),
  flight_bytes = c(3000, 17000, 12000, 6000, 5000), spare_bytes = c(9000, -3000, 800, 7000, 8000),
  added_ms = c(0, 150, 5, 10, 400), cpu_ms = c(0.5, 0.7, 0.7, 0.6, 0.6)
)

analysed_pages <- function(change = identity) {
  trials <- with_seed(1, {
    luck_ms <- stats::rexp(80, 1 / 100)
    tidyr::expand_grid(index = 1:80, user_networks, page_arms) |>
      mutate(total_ms = 20 * delay_ms + luck_ms[index] + added_ms + stats::rnorm(n(), 0, 3))
  }) |>
    mutate(
      trial = row_number(), block = ceiling(index / 4), role = "sample", status = "ok",
      protocol = "http2", group = "X25519MLKEM768", auth = "server", loss = paste0(loss_pct, "%"),
      page = "typical", round_trips = 2 + (spare_bytes < 0), flight_limit = "congestion window",
      handshake_ms = 2 * delay_ms * round_trips + index / 100, computing_ms = 1, sending_ms = 1,
      document_ms = 8 * delay_ms + index / 100, connections = 10, drops_up = 0, drops_down = 0,
      bytes_down = 1e6 + 10 * flight_bytes, bytes_up = 5e4,
      waterfall = paste0("0/", handshake_ms, "/", total_ms, " 100/200/300")
    )
  rounds <- tidyr::expand_grid(round = 1:6, page_arms[c("label", "cpu_ms")]) |>
    mutate(server_cpu_ms = cpu_ms * (1 + (cpu_ms > 0.5) * (-1)^round / 100), cpu_ms = NULL)
  analysed(change(trials), cpu_rounds = rounds, design = list(
    baseline = list(group = NULL, label = "today"), weights = user_weights, traffic_per_s = 5000,
    arm_factors = c("label", "chain", "issuer", "padding_bytes", "page"),
    network_factors = "preset", arms = map(page_arms$label, \(label) list(label = label)),
    clients_need = list("", "ML-DSA", "the intermediate", "landmarks", "")
  ))
}

pages <- analysed_pages()

test_that("the bill is the added cost of one connection, times the traffic", {
  bill <- filter(table_bill(pages)$data, label == "large")
  expect_equal(bill$baseline_cores, 2.5)
  expect_equal(bill$added_cores, 1, tolerance = 0.001)
  expect_true(bill$added_low_cores < 1 && bill$added_high_cores > 1)
  expect_equal(bill$added_sent_tb, 14000 * 5000 * 30 * 86400 / 1e12)
  expect_equal(bill$added_received_tb, 0)
})

test_that("a page that did not finish has no bytes in the bill, but has its document", {
  cut <- analysed_pages(function(trials) {
    late <- trials$label == "large" & trials$index == 1
    trials[late, c("status", "total_ms", "connections", "bytes_down")] <- list("timeout", NA, NA, 9)
    trials
  })
  expect_equal(cut$bill$added_sent_tb, pages$bill$added_sent_tb)
  expect_equal(cut$documents$added, pages$documents$added)
})

test_that("the option to plan for sends least of those that are not shown to be slower", {
  options <- table_options(pages)$data
  expect_equal(options$label, c("no intermediate", "model", "large", "slow model"))
  expect_equal(options$clients_need, c("the intermediate", "landmarks", "ML-DSA", NA))
  expect_equal(options$label[options$to_plan_for], "model")
  expect_equal(options$label[options$best_today], "no intermediate")
  expect_equal(options$label[options$is_size_model], c("model", "slow model"))
})

test_that("the first screen has both times for both kinds of user, the bill and the plan", {
  expect_equal(kinds_in(pages), c("page_cost", "bill", "plan"))
  titles <- names(table_of_pages(pages)$shown)
  expect_length(grep("^(First document|Whole page|The bill)", titles), 7)
  expect_equal(found(pages, "page_round_trip")[[1]]$made_up_ms, 20, tolerance = 0.05)
  expect_equal(nrow(plot_waterfall(pages)$data), 2 * 2 * 2)
  expect_wording(pages)
})

test_that("only the connections that do not resume are said to wait an extra round trip", {
  mixed <- analysed_users(change = function(trials) {
    resumes <- trials$index %% 10 < 7
    trials$round_trips[resumes & !is.na(trials$round_trips)] <- 2
    trials$negotiated_signature <- replace(trials$signature, resumes, NA)
    mutate(trials, resumed_pct = 70, resumed_connections = as.numeric(resumes))
  })
  expect_equal(costliest_mix(mixed)$extra_round_trip_pct, 30)
})
