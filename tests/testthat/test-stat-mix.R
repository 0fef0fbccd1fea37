users <- analysed_users()
large <- users$mixes[users$cells$label[users$mixes$cell] == "large", ]

test_that("a mix's quantiles are those of a plain sample pooled with the same weights", {
  times <- filter(users$samples, cell %in% large$cells[[1]])
  preset <- users$cells$preset[times$cell]
  pooled <- rep(times$time_ms, ifelse(preset == "broadband", 7, 3))
  for (name in c("median", "p95", "p99")) {
    p <- quantile_levels(users)[[name]]
    expect_equal(large[[paste0(name, "_ms")]], known_quantile(pooled, p))
  }
  expect_equal(large$restricted_mean_ms, mean(pooled))
})

test_that("a mix's intervals hold the figures of users drawn afresh with the same weights", {
  drawn <- with_seed(2, {
    networks <- user_networks[sample(2, 2e5, TRUE, unlist(user_weights)), ]
    with_user_times(bind_cols(networks, user_arms[2, ]))$handshake_ms
  })
  truth <- map(quantile_levels(users)[1:3], \(p) known_quantile(drawn, p))
  truth$restricted_mean <- mean(drawn)
  for (name in names(truth)) {
    expect_lte(large[[paste0(name, "_low_ms")]], truth[[name]])
    expect_gte(large[[paste0(name, "_high_ms")]], truth[[name]])
  }
  expect_lt(large$median_high_ms - large$median_low_ms, 0.5)
})

test_that("a quantile that the samples cannot resolve is withheld", {
  expect_true(is.na(large$p999_ms))
})

test_that("the parts are the known costs, and add up to the added mean", {
  expect_equal(large$part_round_trips_ms, 0.7 * 20 + 0.3 * 100)
  expect_equal(large$part_bytes_ms, 0.7 * 1.4 + 0.3 * 14)
  expect_equal(large$part_computing_ms, 1.05, tolerance = 0.1)
  expect_equal(large$part_loss_ms, 0.3 * 0.093 * 300, tolerance = 0.3)
  expect_equal(sum(select(large, starts_with("part_"))), large$added_restricted_mean_ms)
})

test_that("the server's CPU time is compared round by round, so drift cancels", {
  expect_equal(large$server_cpu_pct, 100, tolerance = 0.01)
  expect_gt(large$server_cpu_low_pct, 85)
  expect_lt(large$server_cpu_high_pct, 115)
})

test_that("the costs and the mixes give one figure for the CPU, though the run has two", {
  costs <- tibble(label = user_arms$label, server_cpu_ms = 1, client_cpu_ms = c(2, 3, 3, 3))
  both <- analysed_users(20, costs = costs)
  row <- match(both$cells$label[both$mixes$cell], both$cells$label[both$costs$cell])
  columns <- grep("_cpu_", names(both$mixes), value = TRUE)
  expect_equal(both$costs[row, columns], both$mixes[columns])
  ms <- both$mixes$server_cpu_ms
  expect_equal(100 * (ms[2] / ms[1] - 1), both$mixes$server_cpu_pct[2])
  expect_equal(both$mixes$client_cpu_pct, c(NA, 50, 50, 50))
  expect_true(all(is.na(both$mixes$client_cpu_low_pct)))
})

test_that("only the remedy that worked takes away the round trip", {
  remedies <- filter(users$remedies, mix == large$mix)
  expect_match(remedies$remedy[1], "initcwnd to 20")
  expect_equal(remedies$extra_round_trip_pct, c(0, 100))
  expect_equal(remedies$saved_mean_ms[1], 0.7 * 20 + 0.3 * 100, tolerance = 0.01)
})

test_that("mixes are judged as cells are, with Holm's correction", {
  rows <- filter(users$comparison, scope == "mix", statistic == "much_longer")
  expect_equal(rows$p_holm, p.adjust(rows$p, "holm"))
  expect_true(all(rows$p_holm > rows$p))
  expect_equal(as.character(rows$verdict), rep("real", 3))
})

test_that("a statistic that is added with one entry is in the verdicts, the mix and the budget", {
  statistics <- add_row(
    builtin_statistics(),
    statistic = "p75", kind = "quantile", parameter = 0.75, unit = "ms", column = "p75",
    title = "p75", phrase = "the 75th percentile"
  )
  limit <- list(statistic = "p75", most = 50, unit = "ms")
  found <- analysed_users(40, budget = list(limit), statistics = statistics)
  expect_equal(verdict_on(found, "large", "p75", "broadband")$added_ms, 22.7, tolerance = 0.03)
  expect_equal(found$mixes$added_p75_ms[2], 115, tolerance = 0.02)
  expect_equal(found$budget$outcome[found$budget$arm != "large, compressed"], c("over", "within"))
})

test_that("a share that is added with one entry is in the tail's table", {
  statistics <- add_row(
    builtin_statistics(),
    statistic = "over_0", kind = "share", parameter = 0, unit = "pct", column = "over_0",
    title = "Over 0 ms", phrase = "the share over 0 ms"
  )
  shown <- table_tail(analysed_users(20, statistics = statistics))$shown
  expect_match(shown$`Over 0 ms`, "^100% ")
})

resuming <- function(labels) {
  trials <- tidyr::expand_grid(block = 1:20, labels) |>
    mutate(
      trial = row_number(), role = "sample", status = "ok", protocol = "tls",
      handshake_ms = ms + with_seed(1, stats::runif(n())) / 10, total_ms = handshake_ms
    )
  analysed(trials, design = list(
    baseline = list(group = NULL, label = "today"), arm_factors = c("label", "mode"),
    budget = list(list(statistic = "median", most = 0, unit = "ms"))
  ))
}
four <- tibble(
  label = c("today", "large", "today again", "large again"), ms = c(100, 150, 60, 62),
  signature = rep(c("ecdsap256", "mldsa44"), 2), mode = rep(c("full", "resume"), each = 2)
)

test_that("a resumed handshake earns no saving that the baseline has too", {
  for (labels in list(four, mutate(four, label = sub(" again", "", label)))) {
    found <- resuming(labels)
    remedy <- filter(found$remedies, found$cells$signature[mix] == "mldsa44")
    expect_equal(c(remedy$added_median_ms, remedy$saved_mean_ms), c(2, 48), tolerance = 0.02)
    expect_equal(found$budget$outcome[found$budget$mix == remedy$with], "over")
  }
})

test_that("a resumed handshake with no resumed baseline is not shown to save anything", {
  found <- resuming(four[-3, ])
  expect_true(all(is.na(found$remedies[c("added_median_ms", "saved_mean_ms")])))
  expect_equal(found$budget$outcome, c("over", "no baseline"))
  expect_equal(filter(found$verdict, statistic == "median")$unlike, c(FALSE, TRUE))
})

test_that("a wait that is another owner's fault is set apart from an arm's cost", {
  kinds <- list(list(kind = "nginx-stall", owner = "implementation", timer = TRUE))
  found <- analysed_users(100, design = list(cause_kinds = kinds), change = function(trials) {
    stalls <- trials$label == "large" & trials$index %% 10 == 0
    mutate(
      trials,
      cause_kind = ifelse(stalls, "nginx-stall", NA), handshake_ms = handshake_ms + 3000 * stalls,
      round_trips = replace(round_trips, stalls, NA)
    )
  })
  apart <- filter(found$apart, scope == "mix", statistic == "mean")
  expect_equal(c(apart$affected_pct, apart$reference_affected_pct), c(10, 0))
  expect_equal(apart$added, found$mixes$added_restricted_mean_ms[2] - 300, tolerance = 0.05)
  expect_equal(found$mixes$part_stall_ms, c(NA, 300, 0, 0), tolerance = 0.02)
  due <- filter(found$comparison, scope == "mix", !is.na(due_to))
  expect_true(all(due$mix == 2) && all(c("mean", "p95") %in% due$statistic))
  expect_false("median" %in% due$statistic)
})

test_that("headroom.csv has a row for each cell", {
  table <- table_headroom(users)$data
  expect_equal(nrow(table), 8)
  own <- filter(table, label == "large")
  expect_equal(c(own$round_trips, own$spare_bytes), c(3, 3, -3000, -3000))
})
