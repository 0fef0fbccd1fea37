# What the questions find. Each test of the wording is a snapshot, in _snaps/question.md.

groups <- c("x25519", "hqc128", "X25519MLKEM768")
oqs <- list(`oqs-provider` = list(version = "0.7"))

# HQC computes for 8 ms longer, and at the last loss rate is slower by far more than that.
computing <- exact_run(group = groups, delay_ms = 10, loss_pct = 6 * 0:2, times = function(rows) {
  hqc <- rows$group == "hqc128"
  mutate(
    rows,
    computing_ms = 1 + 8 * hqc, sending_ms = 0, round_trips = ifelse(block > 10, 2, NA),
    drops_up = as.numeric(block <= 10 & loss_pct > 0),
    handshake_ms = 40 + computing_ms + 300 * (hqc & loss_pct == 12 & block <= 10) +
      (group != "x25519") / 4
  )
}, run = list(stack = oqs, costs = list(
  list(group = "x25519", server_cpu_ms = 0.5, client_cpu_ms = 1),
  list(group = "hqc128", server_cpu_ms = 1.67, client_cpu_ms = 2),
  list(group = "X25519MLKEM768", server_cpu_ms = 0.55, client_cpu_ms = 1.2)
)))

test_that("the conclusion takes what is deployed first, and then what costs most", {
  costs <- found(computing, "cost")
  expect_equal(map_chr(costs, \(f) as.character(f$typical$subject)), c("X25519MLKEM768", "HQC-128"))
  expect_equal(map_dbl(costs, \(f) f$typical$added), c(0.25, 8.25))
  expect_equal(costs[[2]]$means[[1]]$row$added, 158.25)
  expect_equal(found(computing, "cpu")[[1]]$rows$server_cpu_pct, c(10, 234))
  expect_wording(computing)
})

test_that("a reason is given for the cell where it accounts for the difference, and for no other", {
  hqc <- found(computing, "cost")[[2]]
  expect_equal(hqc$typical_reasons, c(computing_ms = 8))
  expect_named(hqc$means[[1]]$why, "loss_ms")
  unexplained <- exact_run(group = groups[1:2], delay_ms = 10, times = function(rows) {
    mutate(
      rows, computing_ms = 1 + (group == "hqc128") * 3,
      handshake_ms = 40 + (group == "hqc128") * 7.8
    )
  })
  expect_null(found(unexplained, "cost")[[1]]$typical_reasons)
})

test_that("an extra round trip is named with its conditions and its cause", {
  analysis <- exact_run(
    protocol = c("tls", "quic"), group = groups[-2], delay_ms = c(5, 25, 50),
    times = function(rows) {
      more <- rows$group != "x25519" & rows$protocol == "tls"
      mutate(
        rows,
        round_trips = 2 + more, handshake_ms = 2 * delay_ms * round_trips, computing_ms = 0,
        sending_ms = 0, cause_kind = ifelse(more, "nagle", NA)
      )
    }
  )
  expect_equal(found(analysis, "cost")[[1]]$means[[1]]$why, c(round_trips_ms = 100))
  expect_equal(found(analysis, "round_trips")[[1]]$causes, "nagle")
  expect_equal(nrow(first_screen(analysis)$table$shown), 12)
  expect_equal(find_sweeps(analysis)[[1]]$title, "Round trip (ms)")
  expect_setequal(find_sweeps(analysis)[[1]]$points$x, c(10, 50, 100))
  expect_equal(table_verdict(analysis)$data$reference[1], "x25519 (TLS), delay 5 ms")
  expect_wording(analysis)
})

test_that("fifty algorithms fit the conclusion and the table, and the figure has them all", {
  kems <- c("x25519", paste0("kem", 1:50))
  analysis <- exact_run(
    group = kems, times = \(rows) mutate(rows, handshake_ms = 37 + 3 * match(group, kems))
  )
  screen <- first_screen(analysis)
  expect_lte(sum(count_words(screen$lines$text[screen$lines$kind == "answer"])), 100)
  expect_equal(nrow(screen$table$shown), glance_rows)
  expect_true(all(c("X25519 takes", "kem1", "kem50") %in% screen$table$shown$arm))
  expect_setequal(as.character(screen$question$beside(analysis)$data$subject), kems[-1])
  expect_equal(nrow(found(analysis, "others")[[1]]$effects), 48)
  expect_wording(analysis)
})

test_that("what the conclusion has no room for goes under the table", {
  labels <- paste(c("today", "next", "last"), strrep("very ", 25), "long")
  analysis <- exact_run(
    label = labels, group = "x25519", loss_pct = 0:1,
    times = \(rows) mutate(rows, handshake_ms = 40 * match(label, labels)),
    design = list(arm_factors = list("label"), baseline = list(label = labels[1]))
  )
  lines <- write_answer(analysis)
  expect_lte(sum(count_words(lines$text[lines$kind == "answer"])), 100)
  expect_equal(lines$kind[lines$finding %in% "cost"], c("answer", "also"))
})

test_that("a median that jumps because half of the connections lose a packet is explained", {
  run_with <- function(clean_ms) {
    exact_run(group = groups[1:2], loss_pct = c(0, 9), `repeat` = 1:10, times = function(rows) {
      is_large <- rows$group == "hqc128"
      lost <- rows$loss_pct > 0 & rows$`repeat` <= ifelse(is_large, 6, 4)
      mutate(
        rows, handshake_ms = ifelse(is_large, clean_ms, 40) + 60 * lost, drops_up = 1 * lost,
        round_trips = ifelse(lost, NA, 2)
      )
    })
  }
  analysis <- run_with(40)
  expect_equal(found(analysis, "median_jump")[[1]]$slower_pct, c(one = 60, other = 40))
  expect_wording(analysis, "note")
  expect_length(found(run_with(140), "median_jump"), 0)
})

test_that("the table shows the setting that the conclusion calls the costliest", {
  analysis <- exact_run(group = groups[1:2], delay_ms = 1:12, times = function(rows) {
    added_ms <- 50 * (rows$delay_ms == 3) + 4000 * (rows$delay_ms == 6 & rows$block == 1)
    mutate(rows, handshake_ms = 40 + added_ms * (rows$group == "hqc128"))
  })
  named <- found(analysis, "cost")[[1]]$means[[1]]$row
  expect_equal(named$added, 50)
  expect_true(named$cell %in% arms_at_a_glance(analysis, "cell")$cell)
})

test_that("a hang is said first, even before the budget", {
  analysis <- exact_run(group = groups, path_mtu = c(NA, 1400), times = function(rows) {
    hangs <- rows$group == "hqc128" & !is.na(rows$path_mtu)
    mutate(
      rows, status = ifelse(hangs, "timeout", "ok"), cause_kind = ifelse(hangs, "path-mtu", NA)
    )
  }, design = list(
    network_factors = list("path_mtu"),
    budget = list(list(statistic = "p999", most = 5, unit = "ms"))
  ))
  expect_equal(kinds_in(analysis)[1:2], c("hang", "budget"))
  expect_match(table_budget(analysis)$shown$Outcome, "^(not passed: |over)")
  expect_wording(analysis, "answer")
})

test_that("another's fault is kept apart from the algorithm's cost", {
  for (kind in c("nginx-stall", "outlasting-burst")) {
    analysis <- exact_run(group = groups[1:2], delay_ms = 10, loss_pct = 2, times = function(rows) {
      met <- rows$group == "hqc128" & rows$block %% 5 < 2
      mutate(
        rows,
        handshake_ms = 40 + 5 * (group == "hqc128") + 3000 * met, drops_up = as.numeric(met),
        cause_kind = ifelse(met, kind, NA), loss = "gemodel 0.5% 24.5%"
      )
    })
    row <- found(analysis, "foreign")[[1]]$row
    expect_equal(c(row$added, row$with_it, row$affected_pct), c(5, 1205, 40), tolerance = 0.01)
    expect_null(found(analysis, "cost")[[1]]$means[[1]]$why)
    expect_match(first_screen(analysis)$table$shown$`Mean (ms)`[2], "+1,205! [", fixed = TRUE)
    expect_wording(analysis, "answer")
  }
})

test_that("a stall that is under half of a difference is not counted among lost packets", {
  analysis <- exact_run(group = groups[1:2], delay_ms = 100, loss_pct = 2, times = function(rows) {
    large <- rows$group == "hqc128"
    met <- large & rows$block %% 5 < 2
    mutate(
      rows,
      handshake_ms = 200 + 200 * large + 375 * met, cause_kind = ifelse(met, "nginx-stall", NA),
      round_trips = ifelse(met, NA, 1 + large), drops_up = as.numeric(met)
    )
  })
  reasons <- found(analysis, "cost")[[1]]$means[[1]]$why
  expect_equal(reasons, c(round_trips_ms = 200, `nginx-stall` = 150), tolerance = 0.01)
})

test_that("HQC is said to be the code that ran", {
  code <- function(built, ...) {
    analysis <- exact_run(
      group = groups, ...,
      run = list(stack = built), design = list(arm_factors = as.list(names(list(...))))
    )
    unlist(map(found(analysis, "hqc"), \(f) f$rows$multiply))
  }
  patched <- c(oqs, list(`liboqs-hqc` = list(multiply = "PMULL")))
  expect_equal(code(oqs), "reference")
  expect_equal(code(patched, stack = c("oqs", "oqs-unpatched")), c("PMULL", "reference"))
  expect_null(code(NULL))
  expect_match(show_method(computing), "HQC is the 2023 revision, in liboqs&#39; reference code")
})

test_that("what ran in place of the expected is said", {
  analysis <- exact_run(
    group = c("x25519", "SecP256r1MLKEM768"), stack = c("oqs", "go"),
    times = function(rows) {
      failed <- rows$block == 1 & rows$group != "x25519" & rows$stack == "oqs"
      mutate(
        rows,
        hello = ifelse(stack == "go", "own", "browser"), status = ifelse(failed, "failed", "ok"),
        error = ifelse(failed, "OpenSSL's QUIC client holds only 16 KB of CRYPTO data", NA)
      )
    },
    design = list(arm_factors = list("stack", "hello")), run = list(stack = oqs)
  )
  expect_true(all(c("own_hello", "slow_decoding", "client_buffer") %in% kinds_in(analysis, "also")))
  expect_false(any(c("own_hello", "slow_decoding") %in% kinds_in(computing, "also")))
  expect_wording(analysis, "also")
})

test_that("the answer for all users has the cost, the limit, the remedy, and who pays most", {
  users <- analysed_users()
  expect_equal(choose_question(users)$name, "users")
  expect_equal(found(users, "user_round_trip")[[1]]$spare_bytes, -3000)
  remedies <- found(users, "remedies")[[1]]$rows
  expect_equal(remedies$remedy[remedies$works], "raising initcwnd to 20")
  expect_equal(found(users, "user_groups")[[1]]$rows$users_pct, c(30, 70))
  expect_equal(as.character(found(users, "cheapest")[[1]]$typical$subject), "large, wider window")
  expect_wording(users)
})

test_that("on a short link the window is not blamed for what computing costs", {
  signature <- c("ecdsap256", "mldsa44")
  analysis <- exact_run(signature, group = "x25519", delay_ms = 0.1, times = function(rows) {
    large <- rows$signature == "mldsa44"
    mutate(
      rows,
      round_trips = 2 + large, computing_ms = 1 + 3.7 * large, sending_ms = 0, flight_bytes = 17000,
      spare_bytes = 3000 - 6000 * large, flight_limit = "congestion window",
      handshake_ms = 0.4 + computing_ms
    )
  }, design = list(report = "migration", baseline = list(signature = "ecdsap256")))
  expect_named(found(analysis, "user_reasons")[[1]]$reasons, "computing_ms")
  expect_false("user_round_trip" %in% kinds_in(analysis))
})

test_that("a chain with one classical signature is not fully post-quantum", {
  cells <- tibble(
    group = c("x25519", rep("X25519MLKEM768", 5)), signature = "mldsa44",
    issuer = c(NA, NA, NA, "ed25519", "mldsa44", NA), chain = c(rep("2", 5), "mldsa65/rsa2048"),
    certificate = c(NA, NA, "own.pem", NA, "own.pem", NA)
  )
  expect_equal(is_post_quantum(cells), c(FALSE, TRUE, FALSE, FALSE, TRUE, FALSE))
})

test_that("broken paths give a matrix, and what mends each", {
  paths <- tibble(
    path_mtu_up = c(NA, 1400, 1400, 1400, NA, NA), mss_clamp = c(NA, NA, "true", NA, NA, NA),
    mtu_probing = c(NA, NA, NA, "true", NA, NA), reorder = c(NA, NA, NA, NA, NA, "5%"),
    middlebox = c(NA, NA, NA, NA, "first-segment-reset", NA)
  )
  analysis <- exact_run(paths, group = groups[-2], delay_ms = 10, times = function(rows) {
    large <- rows$group != "x25519"
    hangs <- large & !is.na(rows$path_mtu_up) & is.na(rows$mss_clamp) & is.na(rows$mtu_probing)
    fails <- large & !is.na(rows$middlebox)
    mutate(
      rows,
      status = case_when(hangs ~ "timeout", fails ~ "failed", TRUE ~ "ok"),
      cause_kind = case_when(hangs ~ "path-mtu", fails ~ "split-hello"),
      handshake_ms = 40 + large * (3000 * (!is.na(mtu_probing)) + 20 * !is.na(reorder))
    )
  }, design = list(report = "breakage", network_factors = as.list(names(paths))))
  matrix <- first_screen(analysis)$table$shown
  expect_equal(unique(matrix$X25519), "connects")
  expect_mapequal(as.list(setNames(matrix$X25519MLKEM768, matrix$arm)), list(
    `sound path` = "connects", `path MTU 1400 up` = "hangs", `middlebox that resets` = "fails",
    `5% reordered` = "20 ms late"
  ))
  hung <- filter(table_breakage(analysis)$data, outcome == "hangs")
  expect_setequal(strsplit(hung$mended_by, "; ")[[1]], c("clamping the MSS", "MTU probing"))
  expect_equal(hung$cause_kind, "path-mtu")
  expect_wording(analysis)
})

test_that("the report on stacks says what works, and where the spread comes from", {
  stacks <- c("oqs", "go")
  analysis <- exact_run(
    client_stack = stacks, server_stack = stacks, group = groups[-2],
    times = \(rows) mutate(
      rows, handshake_ms = 40 + 3 * (group != "x25519") + (client_stack == "go")
    ),
    design = list(report = "stacks", arm_factors = list("client_stack", "server_stack"))
  )
  expect_equal(found(analysis, "spread")[[1]]$row$algorithm_pct, 90, tolerance = 0.01)
  expect_wording(analysis)
})

test_that("the paragraph for a paper gives the network, the seed and the design, and no more", {
  analysis <- exact_run(
    group = groups[1:2], delay_ms = c(5, 15), model = c("3%", "bursts 2% 50ms"),
    times = \(rows) mutate(rows, loss = model, loss_pct = ifelse(model == "3%", 3, 2)),
    run = list(experiment = list(seed = "7"))
  )
  expect_equal(seed_sentence(list(source = "run", experiment = list(seed = 7))), "The seed was 7.")
  expect_match(
    levels(analysis$cells$network), "round trip 30 ms, loss 2% in outages of 50 ms", all = FALSE
  )
  expect_snapshot_output(cat(show_method(analysis)), cran = TRUE)
  imported <- show_method(
    exact_run(group = groups, run = list(source = "import"), design = list(paired = FALSE))
  )
  expect_match(imported, "timings from another tool.*unpaired")
  expect_no_match(imported, "Mininet|control|shuffled|seed")
})

test_that("the table for a paper has absolute times, in a column's width", {
  table <- table_paper(computing)
  expect_equal(table$data$median_ms[1:2], c(41.1, 49.35))
  expect_lte(sum(map_int(table$shown, \(column) max(nchar(column), na.rm = TRUE))), 45)
})

test_that("the method's own words stay out of the first screen", {
  said <- c(first_screen(computing)$lines$text, describe_design(computing))
  expect_no_match(said, "\\b(arms?|cells?|solos?|Holm|A/A|lanes)\\b", ignore.case = TRUE)
})

test_that("side by side, the protocol that suffers most leads, with its reasons", {
  side_by_side <- function(protocols) {
    ike <- list(title = "IKEv2", transport = "udp", recovery = list(first_timer_ms = 4000))
    times <- function(rows) {
      hit <- rows$protocol == "ikev2" & rows$group != "x25519"
      lost <- rows$loss_pct > 0 & rows$block <= 10
      mutate(
        rows,
        drops_up = as.numeric(lost), round_trips = ifelse(lost, NA, 2 + hit),
        computing_ms = 1, sending_ms = 0, handshake_ms = 40 + hit * (20 + 4000 * lost)
      )
    }
    exact_run(
      protocol = protocols, group = groups[-2], delay_ms = 10, loss_pct = c(0, 3), times = times,
      design = list(arm_factors = c("protocol", "group"), protocols = list(ikev2 = ike))
    )
  }
  analysis <- side_by_side(c("tls", "quic", "ikev2"))
  expect_equal(kinds_in(analysis)[1], "protocols")
  expect_match(
    write_answer(analysis)$text[1],
    "^IKEv2 suffers most .* at 3% loss.*lost packets.*1 extra round trip.*timer of 4"
  )
  expect_length(found(side_by_side(c("tls", "ikev2")), "protocols"), 0)
})

test_that("a negligible change is only probably so if its shown interval passes the margin", {
  row <- tibble(due_to = NA, unlike = FALSE, verdict = "negligible", low = -1.5, margin = 12)
  expect_equal(judgement(mutate(row, high = 11)), ", which is negligible")
  expect_equal(judgement(mutate(row, high = 31)), ", which is probably negligible")
})

test_that("a check that could not tell is named", {
  rows <- tibble(check = c("Drift", "Lanes against solo"), outcome = c("passed", "inconclusive"))
  expect_match(run_wording$checks(list(rows = rows)), "1 could not .* [(]overlapped trials[)]")
})

test_that("a cost is said before a larger gain elsewhere, and its setting is in the table", {
  mixed <- exact_run(
    protocol = c("tls", "quic"), group = groups[-2], delay_ms = 5 * 1:7, times = function(rows) {
      added_ms <- ifelse(rows$protocol == "quic", -20, 10 * (rows$delay_ms == 15))
      mutate(rows, handshake_ms = 40 + added_ms * (group != "x25519"))
    }
  )
  expect_equal(map_dbl(found(mixed, "cost")[[1]]$means, c("row", "added")), c(10, -20))
  expect_true(any(startsWith(table_of_costs(mixed)$data$`Mean (ms)`, "+10*")))
})

test_that("a cost that fades is also given in the last setting", {
  fading <- exact_run(group = groups[-2], delay_ms = 5 * 1:3, times = function(rows) {
    mutate(rows, handshake_ms = 40 + 20 * (group != "x25519" & delay_ms < 15))
  })
  expect_equal(found(fading, "cost")[[1]]$means[[1]]$row$added, 0)
})

test_that("a handshake that hangs is given no added time", {
  hanging <- exact_run(group = groups[-2], delay_ms = c(5, 10), times = function(rows) {
    mutate(rows, status = ifelse(group != "x25519" & delay_ms == 10, "timeout", "ok"))
  }, design = list(deadline_ms = 1000))
  expect_length(found(hanging, "cost")[[1]]$means, 0)
  last <- tail(table_of_costs(hanging)$data, 1)
  expect_equal(c(last$`Median (ms)`, last$`Mean (ms)`), c("unfinished", no_value))
})
