# The words for the findings about the run itself.

# "HQC is the 2023 revision, in liboqs' reference code".
hqc_sentence <- function(rows) {
  code <- ifelse(
    rows$multiply == "reference", "liboqs' reference code, which is far slower than it need be",
    paste0("liboqs' code with a carry-less multiply (", rows$multiply, ")")
  )
  where <- describe(rows, varying(rows, c("run", "stack")))
  if (n_distinct(code) > 1) code <- paste0(code, ", on ", where)
  paste0("HQC is the 2023 revision, in ", paste(unique(code), collapse = "; and in "), ".")
}

run_wording <- list( # nolint: cyclocomp_linter. It adds up all the entries.
  hang = function(f, analysis) {
    cells <- analysis$cells
    who <- unique(cells$algorithm_name[f$cells])
    peers <- cells$cell[cells$algorithm %in% cells$algorithm[f$cells]]
    trials <- analysis$summary[f$cells, ]
    verbs <- if (f$is_slow) c("does not finish", "do not finish") else c("hangs", "hang")
    where <- if (!all(peers %in% f$cells)) conditions(analysis, f$cells, peers)
    paste0(
      enumerate(quoted(who, analysis)), " ", verbs[min(length(who), 2)], where, ": ",
      format_count(sum(trials$timeouts)), " of ", count_of(sum(trials$n), "trial"),
      " timed out",
      if (!is.na(f$cause)) paste0(" (", cause_field(analysis, f$cause, "label"), ")"), "."
    )
  },
  budget = function(f, analysis) {
    rows <- f$rows
    what <- statistic_field(analysis, rows$statistic, "phrase")
    if (all(rows$outcome == "within")) {
      limits <- unique(paste(format_in_unit(rows$most, rows$unit, format_plain), "to", what))
      return(
        paste0("The budget is met: nothing adds more than ", enumerate(limits, Inf, "or"), ".")
      )
    }
    over <- paste0(rows$arm, " (+", format_in_unit(rows$added, rows$unit), " in ", what, ")")
    unchecked <- paste0(rows$arm, " (", rows$outcome, ")")
    listed <- function(lead, items) {
      if (length(items) > 0) paste0(" ", lead, ": ", enumerate(unique(items), 3), ".")
    }
    paste0(
      "The budget is not met.", listed("Over it", over[rows$outcome == "over"]),
      listed("Not shown to be within it", unchecked[!rows$outcome %in% c("over", "within")])
    )
  },
  speedup = function(f, analysis) {
    run <- analysis$cells$run
    paste0(
      "At the median, ", run[f$rows$cell[1]], " is ", format_number(exp(mean(log(f$rows$speedup)))),
      " times as fast as ", run[f$rows$reference[1]],
      if (nrow(f$rows) > 1) {
        paste0(
          " (geometric mean of ", nrow(f$rows), " comparisons, from ", span(f$rows$speedup), ")"
        )
      }, "."
    )
  },
  nothing_in_common = function(f, analysis) {
    "The runs have no setting in common, so there are no speed-ups."
  },
  lost_trials = function(f, analysis) {
    lost <- c(`timed out` = f$timeouts, failed = f$failures)
    paste0(
      "Of ", count_of(f$trials, "trial"), ", ",
      enumerate(paste(format_count(lost), names(lost))[lost > 0]),
      if (nrow(analysis$cells) > 1) {
        paste0(
          "; the lowest success rate is ", format_pct(f$worst$success_pct), ", for ",
          cell_name(analysis$cells, f$worst$cell)
        )
      }, "."
    )
  },
  client_buffer = function(f, analysis) {
    paste0(
      count_of(sum(f$rows$trials), "trial"), " failed because OpenSSL's QUIC client holds only ",
      "16 KB of handshake data that arrives after a lost packet. That is a limit of this client, ",
      "not of QUIC or of the algorithm, and it slows the percentiles of ",
      enumerate(unique(analysis$cells$name[f$rows$cell])), "."
    )
  },
  unsupported = function(f, analysis) {
    paste0("Unsupported, and not timed: ", enumerate(unique(analysis$cells$name[f$cells])), ".")
  },
  untimed = function(f, analysis) {
    paste(count_of(f$trials, "successful trial has", "successful trials have"), "no known time.")
  },
  hqc = \(f, analysis) hqc_sentence(f$rows),
  own_hello = function(f, analysis) {
    cells <- with_columns(analysis$cells[f$cells, ], stack_columns, NA_character_)
    clients <- unique(
      join_names(cells$protocol_title, coalesce(cells$client_stack, cells$stack, ""), " on ")
    )
    paste0(
      "The client of ", enumerate(clients), " sent its own ClientHello in place of a browser's."
    )
  },
  slow_decoding = function(f, analysis) {
    paste0(
      "Part of the time of ", enumerate(look_up_algorithms(f$groups)$name, 3),
      " is oqs-provider's ",
      "slow decoding of NIST-curve keys, and no cost of the algorithm. For the hybrids that ",
      "OpenSSL 3.5 has, `--set stack=openssl-3.5` avoids it."
    )
  },
  failed_check = function(f, analysis) {
    origin <- if (length(analysis$runs) > 1) paste0(" (", result_names(analysis)[f$row$result], ")")
    paste0(check_title(f$row$check), origin, ": ", f$row$detail)
  },
  checks = function(f, analysis) {
    phrases <- c(passed = "passed", failed = "failed", inconclusive = "could not tell either way")
    counts <- table(factor(f$rows$outcome, names(phrases)))
    open <- check_title(unique(f$rows$check[f$rows$outcome == "inconclusive"]))
    tally <- enumerate(paste(counts, phrases)[counts > 0])
    paste0(
      "Of ", count_of(nrow(f$rows), "check"), " on the run itself, ", tally,
      if (length(open) > 0) paste0(" (", enumerate(tolower(open)), ")"), "."
    )
  },
  weights = function(f, analysis) {
    shares <- sort(f$users_pct, decreasing = TRUE)
    paste0(
      "The users are ", enumerate(paste(format_users(shares), "on", names(shares)), Inf),
      "; the key weights sets your own. The typical user is the median, and the slowest 5% ",
      "begin at p95."
    )
  },
  few_samples = function(f, analysis) {
    paste0(
      "Too few samples for ", statistic_field(analysis, f$statistic, "phrase"), ": it needs ",
      f$needed, ", and there are as few as ", f$fewest, "."
    )
  },
  unpaired = function(f, analysis) {
    paste("The comparisons are unpaired:", if (f$blocked) {
      "the algorithms ran in separate time slices."
    } else {
      "without blocks, a change in the host between two algorithms looks like an effect."
    })
  },
  few_blocks = function(f, analysis) {
    if (f$blocks >= fewest_blocks) {
      return(
        paste0(
          "Intervals rest on as few as ", f$blocks, " blocks; ", advised_blocks, " are advised."
        )
      )
    }
    paste0(
      "Some configurations ran in only ", count_of(f$blocks, "block"),
      ", so their intervals are too narrow; a verdict needs ", fewest_blocks, "."
    )
  },
  short_slices = function(f, analysis) {
    paste0(
      "The load came in bursts as short as ", format_number(1000 * f$slice_s), " ms, with a ",
      "pause after each, so a queue had no time to grow. Set `duration` to hold the rate."
    )
  },
  median_jump = function(f, analysis) {
    row <- f$row
    where <- conditions(analysis, row$cell, with(analysis$cells, which(arm == arm[row$cell])))
    paste0(
      "A median jumps once losses delay half of the connections. With ",
      quoted(row$subject, analysis), where, ", ", format_share(f$slower_pct[["one"]]),
      " take over ", duration(row$between_ms), ", against ", format_share(f$slower_pct[["other"]]),
      " with ", quoted(row$against, analysis), "."
    )
  },
  step = function(f, analysis) {
    paste0(
      "Times jump where a connection waits for a timer. The ", f$row$statistic,
      " of ", cell_name(analysis$cells, f$row$cell), " lies on such a step, from ",
      format_number(f$row$from_ms), " to ", format_number(f$row$to_ms), " ms, and ",
      format_share(f$row$above_pct), " of connections are above it.",
      if (f$count > 1) " tables/steps.csv lists the others."
    )
  },
  extended = function(f, analysis) {
    paste0(
      "The run was extended ", c("once", "twice", paste(f$times, "times"))[min(f$times, 3)],
      ". Each comparison uses only the trials that ran side by side.",
      if (f$level_pct > 95) {
        paste0(
          " To allow for the earlier looks, the tests are stricter and the intervals of ",
          "differences wider (up to ", format_plain(signif(f$level_pct, 4)), "%)."
        )
      }
    )
  },
  next_step = function(f, analysis) {
    noun <- if (f$row$method == "patterns") "trials with chosen losses" else f$row$method
    paste0(
      "About ", format_count(f$row$total), " ", noun, " each, in place of ",
      format_count(f$row$now),
      ", would probably decide ", f$decided, " of the ", f$open, " undecided:"
    )
  }
)
