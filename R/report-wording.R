# The words for each kind of finding about costs. Each takes the finding and the analysis.

status_phrases <- c(
  deployed = "deployed today", standardised = "standardised", selected = "selected for a standard",
  experimental = "experimental", classical = "classical"
)
verdict_phrases <- c(
  real = "", negligible = ", which is negligible", undecided = ", though that is not certain",
  `too few samples` = ", from too few samples to be sure"
)
reason_phrases <- c(
  round_trips_ms = "extra round trips", bytes_ms = "sending the bytes", computing_ms = "computing",
  loss_ms = "lost packets", after_handshake_ms = "the rest of the request"
)
gain_phrases <- c(
  round_trips_ms = "fewer round trips", bytes_ms = "sending fewer bytes",
  computing_ms = "less computing", loss_ms = "shorter waits for lost packets"
)
fault_names <- c(
  `nginx-stall` = "nginx's stall", `outlasting-burst` = "bursts that outlast a silence"
)
fault_details <- c(
  `nginx-stall` = "it does not resend a lost ServerHello packet",
  `outlasting-burst` = "this loss model counts packets, and not time"
)
limit_phrases <- c(
  `congestion window` = "the initial congestion window",
  `amplification limit` = "QUIC's amplification limit",
  `client's congestion window` = "its initial congestion window"
)

# With too few rounds, equal CPU times can differ by this much.
one_round_noise_pct <- 25

# Labels are any words, so a sentence sets them off.
quoted <- function(name, analysis) {
  if (has_values(analysis$cells, "label")) paste0("\u201c", name, "\u201d") else as.character(name)
}

# "4.6 ms [2.8, 6.5]" for a row of the comparison, as a size: its verb has the sign.
describe_amount <- function(row) {
  ends <- sort(c(row$low, row$high) * if (row$added < 0) -1 else 1)
  interval <- if (length(ends) == 2) format_interval(ends[1], ends[2], format_brief) else no_value
  with_interval(paste(format_brief(abs(row$added)), "ms"), interval)
}

# "adds 4.6 ms [2.8, 6.5] to the mean", where `what` is "the mean".
describe_change <- function(row, what) {
  if (is.infinite(row$added)) {
    paste(
      if (row$added > 0) "puts" else "brings", what, if (row$added > 0) "past" else "within",
      "the deadline"
    )
  } else if (isTRUE(row$low < 0 && row$high > 0)) {
    interval <- format_interval(row$low, row$high, format_brief)
    paste(
      "changes", what, "by", with_interval(paste(format_signed(row$added, 2, 2), "ms"), interval)
    )
  } else if (row$added < 0) {
    paste("cuts", what, "by", describe_amount(row))
  } else {
    paste("adds", describe_amount(row), "to", what)
  }
}

# A reason has its own amount, unless that is about all of the change in `row`.
list_reasons <- function(reasons, row) {
  phrases <- c(reason_phrases, fault_names)[names(reasons)]
  phrases <- coalesce(gain_phrases[ifelse(reasons < 0, names(reasons), "")], phrases)
  is_all <- length(reasons) == 1 && abs(reasons / row$added - 1) < 0.1
  enumerate(paste0(phrases, if (!is_all) paste0(" (", format_brief(abs(reasons)), " ms)")), Inf)
}

# What follows a change: whose it is, why it comes, or how sure it is.
judgement <- function(row, reasons = NULL) {
  if (!is.na(row$due_to)) {
    paste0(", but most of that comes from ", fault_names[[row$due_to]], ", not from the algorithm")
  } else if (row$unlike) {
    ", but only because it resumes and the baseline does not"
  } else if (length(reasons) > 0) {
    paste(", from", list_reasons(reasons, row))
  } else if (row$verdict == "negligible" && isTRUE(max(-row$low, row$high) > row$margin)) {
    ", which is probably negligible" # the verdict rests on a narrower interval than the one shown
  } else {
    verdict_phrases[[as.character(row$verdict)]]
  }
}

in_setting <- function(row) {
  if (row$setting != "") paste0(" (", row$setting, ")")
}

# Why a flight with `spare_bytes` and a `limit` waits, to follow a sentence.
describe_excess <- function(f) {
  if (isTRUE(f$spare_bytes < 0) && f$limit %in% names(limit_phrases)) {
    paste(
      ": the", if (startsWith(f$limit, "client")) "client" else "server", "sends",
      format_count(-f$spare_bytes), "bytes too many for", limit_phrases[[f$limit]]
    )
  }
}

cost_wording <- list( # nolint: cyclocomp_linter. It adds up all the entries.
  cost = function(f, analysis) {
    row <- f$typical
    about <- c(
      if (isTRUE(f$is_costliest)) "the costliest", stats::na.omit(status_phrases[row$status])
    )
    where <- \(row) conditions(analysis, row$cell, f$cells)
    # `after` is the baseline of the sentence before.
    median <- paste0(
      quoted(row$against, analysis), "'s median ", analysis$metric_name, " of ",
      duration(row$reference_value), where(row)
    )
    if (identical(f$after, row$reference)) median <- "that median"
    paste0(
      quoted(row$subject, analysis), if (length(about) > 0) paste0(" (", about[1], ")"), " ",
      describe_change(row, median), judgement(row, f$typical_reasons), ".",
      paste(map_chr(f$means, function(mean) {
        place <- if (mean$row$cell != row$cell) where(mean$row)
        change <- describe_change(mean$row, paste("a mean of", duration(mean$row$reference_value)))
        text <- paste0(place, " it ", change, judgement(mean$row, mean$why))
        paste0(" ", capitalise(trimws(text)), ".")
      }), collapse = "")
    )
  },
  protocols = function(f, analysis) {
    title <- \(rows) analysis$cells$protocol_title[rows$cell]
    next_most <- f$others[1, ]
    why <- c(
      if (isTRUE(f$trips > 0)) paste("it needs", count_of(f$trips, "extra round trip")),
      if ("loss_ms" %in% names(f$reasons) && length(f$timer_ms) == 1) {
        paste("a lost packet can wait for a timer of", duration(f$timer_ms))
      }
    )
    paste0(
      title(f$row), if (f$row$low > max(f$others$high)) " suffers" else " seems to suffer",
      " most from ", quoted(f$row$subject, analysis), conditions(analysis, f$row$cell, f$cells),
      ": it ", describe_change(f$row, "the mean"), judgement(f$row, f$reasons), ".",
      if (length(why) > 0) paste0(" There, ", enumerate(why), "."),
      " ", title(next_most), " is next, where it ", describe_change(next_most, "the mean"), "."
    )
  },
  others = function(f, analysis) {
    phrases <- c(
      slower = "slower", faster = "faster", same = "as fast at the median",
      undecided = "not shown to differ"
    )
    groups <- split(f$effects$subject, factor(f$effects$effect, names(phrases)), drop = TRUE)
    few <- nrow(f$effects) <= 3
    who <- map_chr(
      groups, \(own) if (few) enumerate(quoted(own, analysis)) else format_count(length(own))
    )
    largest_ms <- tapply(f$effects$largest_ms, f$effects$effect, max)[names(groups)]
    amounts <- paste(" by up to", format_brief(largest_ms), "ms in the median or mean")
    clauses <- paste0(
      who, ifelse(lengths(groups) == 1, " is ", " are "), phrases[names(groups)],
      ifelse(is.finite(largest_ms), amounts, "")
    )
    paste0(
      if (!few) "Of the others, ", paste(clauses, collapse = "; "), "."
    )
  },
  times = function(f, analysis) {
    times <- duration(f$rows$median_ms, analysis$cells$deadline_ms[f$rows$cell])
    where <- map_chr(f$rows$cell, \(cell) conditions(analysis, cell, f$cells))
    paste0(
      "The median ", analysis$metric_name, " of ", analysis$cells$name[f$rows$cell[1]], " is ",
      paste0(times, where, collapse = ", and "), "."
    )
  },
  foreign = function(f, analysis) {
    row <- f$row
    paste0(
      "With ", quoted(row$subject, analysis), in_setting(row), ", ", format_share(row$affected_pct),
      " of connections meet ", fault_names[[row$cause_kind]], " (", fault_details[[row$cause_kind]],
      "), against ", format_share(row$reference_affected_pct), ". Without those it ",
      describe_change(row, "the mean"), ", and with them ", format_signed(row$with_it, 2, 1), " ms."
    )
  },
  round_trips = function(f, analysis) {
    # Subjects share a clause if they wait as long, and in the same settings.
    each <- split(f$rows, f$rows$subject, drop = TRUE)
    waits <- map_chr(each, function(own) {
      trips <- own$trips[own$trips > 0]
      paste0(
        if (max(trips) == 1) "an" else span(trips, format_count), " extra round trip",
        if (max(trips) > 1) "s",
        if (any(own$trips <= 0)) conditions(analysis, own$cell[own$trips > 0], own$cell)
      )
    })
    who <- split(quoted(names(waits), analysis), in_order(waits))
    clauses <- paste(
      map_chr(who, enumerate), ifelse(lengths(who) == 1, "waits", "wait"), names(who)
    )
    cause <- \(field) if (length(f$causes) == 1) cause_field(analysis, f$causes, field) else NA
    whose <- if (cause("owner") %in% "implementation") ", which is the software's doing"
    paste0(
      paste(head(clauses, 3), collapse = "; "), if (length(clauses) > 3) "; so do others",
      if (!is.na(cause("label"))) paste0(" (", cause("label"), whose, ")"), "."
    )
  },
  cpu = function(f, analysis) {
    side <- function(name) {
      pct <- \(part) f$rows[[paste0(name, "_cpu", part, "_pct")]]
      bounds <- format_interval(pct("_low"), pct("_high"), format_count)
      text <- with_interval(paste0(format_signed(pct(""), decimals = 0), "%"), bounds)
      text[is.na(pct("_low")) & abs(pct("")) < one_round_noise_pct] <- "no clear change"
      ifelse(is.na(pct("")), "", paste(name, text))
    }
    names <- quoted(analysis$cells$name[f$rows$cell], analysis)
    paste0(
      "CPU time of a connection",
      if (all(is.na(f$rows$server_cpu_low_pct))) " (too few rounds for intervals)",
      ": ", paste(names, join_names(side("server"), side("client")), collapse = "; "), "."
    )
  },
  bytes = function(f, analysis) {
    names <- quoted(analysis$cells$name[f$cells], analysis)
    paste0(
      "With ", names[1], ", the client sends ", format_count(f$up[1]), " bytes and the server ",
      format_count(f$down[1]), ", against ", format_count(f$up[2]), " and ",
      format_count(f$down[2]), " with ", names[2], "."
    )
  },
  contrast = function(f, analysis) {
    real <- filter(f$rows, verdict == "real", is.finite(added_ms))
    ways <- split(abs(real$added_ms), ifelse(real$added_ms > 0, "slower", "faster"))
    others <- with(f$rows, ifelse(is.finite(added_ms), as.character(verdict), "not comparable"))
    counts <- table(others[others != "real"])
    clauses <- c(
      paste(
        map_chr(ways, span, format_brief), "ms", names(ways), "in", lengths(ways), recycle0 = TRUE
      ),
      paste(sub("negligible", "as fast", names(counts)), "in", counts, recycle0 = TRUE)
    )
    paste0(
      "Against ", f$rows$against[1], " with the same algorithm, the median of ", f$rows$setting[1],
      " is ", enumerate(clauses), " of ", count_of(nrow(f$rows), "comparison"), "."
    )
  },
  slope = function(f, analysis) {
    ends <- paste(format_number(f$round_trips, 2), "round trips for", analysis$cells$name[f$cell])
    paste0("The median grows with the delay by ", paste(ends, collapse = ", up to "), ".")
  },
  tunnel = function(f, analysis) {
    tunnels <- enumerate(unique(analysis$cells$protocol_title[analysis$cells$is_tunnel]))
    paste0(
      "The TLS handshake is ", span(f$tls_share_pct, format_pct), " of ", tunnels, "'s set-up."
    )
  },
  load = function(f, analysis) {
    late <- format_number(max(f$rows$late_p99_ms))
    paste0(
      "Of ", span(f$rows$offered_per_s, format_plain), " requests a second offered, ",
      span(f$rows$achieved_per_s), " were achieved",
      if (late != no_value) paste0("; 99% started within ", late, " ms of their schedule"), "."
    )
  },
  user_cost = function(f, analysis) {
    row <- f$typical
    paste0(
      "Against ", quoted(row$against, analysis), in_setting(row), ", ",
      quoted(row$subject, analysis),
      " ", describe_change(row, paste("the typical user's", duration(row$reference_value))),
      judgement(row),
      if (nrow(f$slowest) > 0) {
        paste0(
          if (is.na(f$slowest$due_to)) ", and " else ". It ",
          describe_change(f$slowest, "the slowest 5%"), judgement(f$slowest)
        )
      }, "."
    )
  },
  user_reasons = function(f, analysis) {
    reasons <- list_reasons(f$reasons, f$mean)
    paste0("It ", describe_change(f$mean, "the mean"), ", mostly from ", reasons, ".")
  },
  user_round_trip = function(f, analysis) {
    paste0(
      if (f$users_pct == 100) {
        "Every user waits"
      } else {
        paste(format_users(f$users_pct), "of users wait")
      },
      " an extra round trip", describe_excess(f), "."
    )
  },
  remedies = function(f, analysis) {
    working <- filter(f$rows, works)
    failing <- enumerate(f$rows$remedy[!f$rows$works], last = "or")
    effect <- if (f$of_round_trip) {
      "removes it"
    } else {
      paste("saves", format_brief(working$saved_mean_ms), "ms in the mean")
    }
    left <- ifelse(
      is.na(working$added_median_ms), "",
      paste(", leaving the typical user", format_signed(working$added_median_ms, 2, 1), "ms")
    )
    c(
      paste0(capitalise(working$remedy), " ", effect, left, ".", recycle0 = TRUE),
      if (nrow(f$rows) == 0) "This run measured no remedy.",
      if (failing != "") {
        paste(
          capitalise(failing),
          if (f$of_round_trip) "does not remove the round trip." else "shows no saving."
        )
      }
    )
  },
  user_groups = function(f, analysis) {
    who <- paste("the", format_users(f$rows$users_pct), "on", analysis$cells$preset[f$rows$cell])
    paste0(
      "With ", quoted(f$rows$subject[1], analysis), ", ", who[1], " pay most: it ",
      describe_change(f$rows[1, ], "their median"), ". It ",
      describe_change(f$rows[2, ], paste("that of", who[2])), "."
    )
  },
  cheapest = function(f, analysis) {
    paste0(
      "The cheapest fully post-quantum handshake with today's standards is ",
      quoted(f$typical$subject, analysis), ": it ", describe_change(f$typical, "the median"),
      if (nrow(f$slowest) > 0) paste(", and", describe_change(f$slowest, "the slowest 5%")), "."
    )
  },
  user_round_trips = function(f, analysis) {
    names <- unique(paste0(
      quoted(f$rows$subject, analysis), " (",
      join_names(paste(format_users(f$rows$extra_round_trip_pct), "of users"), f$rows$setting), ")"
    ))
    paste0("An extra round trip comes with ", enumerate(names), ".")
  }
)
