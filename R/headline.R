# The answer in sentences, for the top of the report and for the terminal.

statistic_names <- c(median = "the median", p95 = "p95", mean = "the restricted mean")

statistic_title <- function(statistic) {
  titles <- c(p999 = "p99.9", mean = "restricted mean", stall = "share of stalls")
  coalesce(unname(titles[statistic]), gsub("_", " ", statistic))
}

# "1.2 to 3.4", or one number if the ends print alike.
span <- function(x, format = format_number) {
  x <- sort(x)
  paste(unique(format(c(head(x, 1), tail(x, 1)))), collapse = " to ")
}

duration <- function(ms, deadline_ms = NA) {
  beyond <- ifelse(is.na(deadline_ms), "forever", paste("over", format_count(deadline_ms), "ms"))
  ifelse(is.infinite(ms), beyond, paste(format_number(ms), "ms"))
}

# What can still be said of the arms when their samples are too few for a verdict.
range_sentence <- function(analysis) {
  cells <- analysis$cells
  timed <- filter(best_summary(analysis), is.finite(median_ms))
  timed <- filter(timed, cells$network[cell] == cells$network[cell[1]]) |> arrange(median_ms)
  if (nrow(timed) > 1) {
    ends <- paste(duration(timed$median_ms), "for", cells$name[timed$cell])
    where <- if (nlevels(cells$network) > 1) paste0(" (", cells$network[timed$cell[1]], ")")
    paste0(
      "The median ", analysis$metric_name, where, " runs from ", ends[1], " to ", last(ends), "."
    )
  }
}

# The first baseline's own times, on its fastest and its slowest network.
baseline_sentence <- function(analysis) {
  cells <- analysis$cells
  timed <- filter(best_summary(analysis), timed > 0, ok > 0)
  if (nrow(timed) == 0) {
    return(NULL)
  }
  lead <- c(intersect(cells$baseline, timed$cell), timed$cell)[1]
  own <- arrange(filter(timed, cells$arm[cell] == cells$arm[lead]), median_ms + p95_ms)
  own <- own[unique(c(1, nrow(own))), ]
  deadline <- cells$deadline_ms[own$cell]
  peers <- timed$cell[cells$arm[timed$cell] == cells$arm[lead]]
  p95 <- paste0(" (p95: ", duration(own$p95_ms, deadline), ")")
  times <- paste0(
    duration(own$median_ms, deadline), ifelse(own$timed >= samples_needed(0.95), p95, ""),
    map_chr(own$cell, \(cell) conditions(analysis, cell, peers))
  )
  paste0(
    "The median ", analysis$metric_name, " of ", cells$name[lead], " is ",
    paste(times, collapse = ", and "), "."
  )
}

# The slope against delay counts the round trips that a connection really makes.
delay_sentence <- function(analysis) {
  cells <- analysis$cells
  slopes <- fit_slopes(analysis) |>
    filter(against == "delay_ms", points > 2, coalesce(cells$loss_pct[cell], 0) == 0) |>
    arrange(median_slope)
  if (nrow(slopes) == 0) {
    return(NULL)
  }
  ends <- paste0(
    format_number(slopes$median_slope), " ms (", format_number(slopes$median_slope / 2, 2),
    " round trips) for ", cells$name[slopes$cell]
  )
  paste0(
    "Each millisecond of one-way delay costs ",
    if (length(ends) > 1) paste("from", ends[1], "to", last(ends)) else ends, "."
  )
}

loss_sentence <- function(analysis) {
  summary <- analysis$summary
  lost <- c(`timed out` = sum(summary$timeouts), failed = sum(summary$failures))
  if (sum(lost) == 0) {
    worth_saying <- sum(summary$n) > 1 && !answers_for_mixes(analysis)
    return(if (worth_saying) paste("All", format_count(sum(summary$n)), "trials succeeded."))
  }
  worst <- summary[which.min(summary$success_pct), ]
  paste0(
    "Of ", count_of(sum(summary$n), "trial"), ", ",
    enumerate(paste(format_count(lost), names(lost))[lost > 0]),
    if (nrow(summary) > 1) {
      paste0(
        "; the lowest success rate is ", format_pct(worst$success_pct), ", for ",
        cell_name(analysis$cells, worst$cell)
      )
    }, "."
  )
}

outcome_sentences <- function(analysis) {
  ok <- sum(analysis$summary$ok)
  unsupported <- enumerate(unique(analysis$cells$name[analysis$summary$unsupported]))
  c(
    loss_sentence(analysis),
    if (unsupported != "") paste0("Unsupported, and not timed: ", unsupported, "."),
    if (ok > 0 && !any(is.finite(analysis$samples$time_ms))) {
      paste0(count_of(ok, "connection"), " succeeded, but no time could be read.")
    }
  )
}

cell_name <- function(cells, cell, by = "name") {
  paste0(cells[[by]][cell], if (nlevels(cells$network) > 1) paste0(", ", cells$network[cell]))
}

contrast_sentences <- function(analysis) {
  rows <- filter(analysis$contrasts, statistic == "median", verdict != "too few samples")
  groups <- split(rows, in_order(key_of(rows, c("setting", "against"))))
  unname(map_chr(groups, function(own) {
    title <- paste("With the same algorithm,", own$setting[1])
    median_sentence(analysis, own, title)
  }))
}

speedup_sentences <- function(analysis) {
  cells <- analysis$cells
  if (nlevels(cells$run) == 1) {
    return(NULL)
  }
  rows <- filter(analysis$speedups, statistic == "median", is.finite(speedup), speedup > 0)
  if (nrow(rows) == 0) {
    return("The runs have no setting in common, so they are shown side by side, without speed-ups.")
  }
  rows |>
    group_by(run = cells$run[cell], against = cells$run[reference]) |>
    summarise(text = paste0(
      "At the median, ", run[1], " is ", format_number(exp(mean(log(speedup)))),
      " times as fast as ", against[1],
      if (n() > 1) {
        paste0(" (geometric mean of ", n(), " comparisons, from ", span(speedup), ")")
      }, "."
    ), .groups = "drop") |>
    pull(text)
}

tunnel_sentence <- function(analysis) {
  shares <- summarise_tunnels(analysis)$tls_share_pct
  if (!all(is.na(shares))) {
    paste0(
      "The TLS handshake is ", span(shares, format_pct),
      " of ", enumerate(unique(analysis$cells$protocol_title[analysis$cells$is_tunnel])),
      "'s set-up."
    )
  }
}

headline <- function(analysis) {
  if (identical(analysis, page$analysis)) {
    return(page$headline)
  }
  answer <- if (is_operations(analysis)) {
    operation_sentences(analysis)
  } else if (is_ramp(analysis)) {
    capacity_sentences(analysis)
  } else if (is_about_stacks(analysis)) {
    stack_sentences(analysis)
  } else if (answers_for_mixes(analysis)) {
    mix_sentences(analysis)
  } else {
    c(
      or_else(verdict_sentences(analysis), range_sentence(analysis)),
      baseline_sentence(analysis), delay_sentence(analysis),
      contrast_sentences(analysis), tunnel_sentence(analysis), load_sentence(analysis)
    )
  }
  c(budget_sentences(analysis), speedup_sentences(analysis), answer, outcome_sentences(analysis))
}
