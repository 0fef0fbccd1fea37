# The words for the findings about pages, the bill and the post-quantum options.

describe_option <- function(row, analysis) {
  about <- c(
    if (row$is_size_model) "a model of size",
    if (!is.na(row$clients_need)) paste("clients need", row$clients_need)
  )
  paste0(
    quoted(row$subject, analysis),
    if (length(about) > 0) paste0(" (", paste(about, collapse = "; "), ")")
  )
}

page_wording <- list(
  page_cost = function(f, analysis) {
    paste0(
      "Against ", quoted(f$page$against, analysis), in_setting(f$page), ", ",
      quoted(f$page$subject, analysis), " ",
      describe_change(f$document, "the typical user's first document"), judgement(f$document),
      if (nrow(f$slowest) > 0) {
        paste0(", and ", describe_change(f$slowest, "the slowest 5%"), judgement(f$slowest))
      },
      ". It ", describe_change(f$page, paste("the mean page of", duration(f$page$reference_value))),
      judgement(f$page), "."
    )
  },
  bill = function(f, analysis) {
    paste0(
      "At ", sub("[.]0+$", "", format_number(f$row$traffic_per_s)), " connections a second, ",
      quoted(f$name, analysis), " means ", bill_text(f$row, "added", "cores"), " cores and ",
      bill_text(f$row, "added_sent", "tb"), " TB sent a month."
    )
  },
  plan = function(f, analysis) {
    c(
      paste0(
        "Plan for ", describe_option(f$row, analysis),
        ", the smallest option that is not clearly slower than the fastest."
      ),
      if (nrow(f$meanwhile) > 0) {
        paste0("With today's standards, choose ", describe_option(f$meanwhile, analysis), ".")
      }
    )
  },
  ranking = function(f, analysis) {
    needs <- ifelse(is.na(f$rows$clients_need), "", paste0(" (", f$rows$clients_need, ")"))
    each <- paste0(f$rows$rank, ". ", f$rows$subject, needs)
    paste0(
      "The fully post-quantum options, ranked by the mean",
      if (any(needs != "")) " (and what clients need)", ": ",
      paste(head(each, 8), collapse = "; "),
      if (length(each) > 8) "; tables/options.csv has more", ".",
      if (!f$is_sure) " Those whose intervals overlap may change places."
    )
  },
  page_round_trip = function(f, analysis) {
    paste0(
      "With ", quoted(f$name, analysis), ", ", format_users(f$users_pct),
      " of handshakes wait an extra round trip", describe_excess(f), ".",
      if (!is.null(f$made_up_ms)) {
        paste0(
          " That ", describe_change(f$handshake, "the first handshake"),
          ". The document wins back ", format_brief(f$made_up_ms),
          " ms, since a larger handshake leaves a wider window."
        )
      }
    )
  }
)
