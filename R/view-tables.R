# The report's main tables. Each has `data`, the numbers for CSV, and `shown`, the text for HTML
# and LaTeX, of which the first `labels` columns name the row.

new_table <- function(data, shown, labels = 1) {
  if (NROW(data) == 0) {
    return(NULL)
  }
  empty <- map_lgl(shown, \(column) all(column %in% c(no_value, "", NA)))
  list(data = data, shown = shown[!empty], labels = sum(!empty[seq_len(labels)]))
}

arm_title <- function(cells) {
  if (all(cells$variant == "") && !has_values(cells, "label")) "Algorithm" else "Configuration"
}

# A cell's name in a CSV file, which has canonical names and the delay as the experiment gives it.
stored_name <- function(cells, cell) {
  names <- cell_name(cells, cell, "arm")
  delay <- paste("delay", factor_values("delay_ms", cells$delay_ms[cell]))
  unlist(map2(names, delay, \(name, delay) sub("round trip [0-9.]+ ms", delay, name)))
}

# A table about cells, whose shown columns are `...`. The CSV has the rows of `stored`, with the
# factors in place of ids.
cell_table <- function(analysis, data, ..., labels = 0, by = c("network", "arm"),
                       factors = factor_columns(analysis), stored = data) {
  if (NROW(data) == 0) {
    return(NULL)
  }
  cells <- analysis$cells
  by <- Filter(\(name) name == "arm" || nlevels(cells[[name]]) > 1, by)
  names <- setNames(cells[data$cell, sub("^arm$", "name", by)], capitalise(by))
  names(names)[by == "arm"] <- arm_title(cells)
  shown <- bind_cols(names, transmute(data, ...))
  if ("reference" %in% names(stored)) stored$reference <- stored_name(cells, stored$reference)
  stored <- bind_cols(cells[stored$cell, factors], select(stored, -cell))
  new_table(stored, shown, length(by) + labels)
}

# A table with one row for each arm, whatever the network.
arm_table <- function(analysis, data, ...) {
  factors <- c(intersect(c("run", "host"), analysis$factors$network), analysis$factors$arm)
  cell_table(analysis, data, ..., by = c("run", "arm"), factors = factors)
}

# "4.6 [2.8, 6.5]" for the estimate `name` of `rows`. `ends` formats the ends of its interval.
estimate_text <- function(rows, name, unit = "ms", format = format_number, ends = format) {
  own <- estimate_in(rows, name, unit)
  with_interval(format(own$estimate), format_interval(own$low, own$high, ends))
}

#' @describeIn tables Each cell's median, p95, p99 and restricted mean, with intervals.
#' @export
table_summary <- function(analysis) {
  deadline <- analysis$cells$deadline_ms
  timed <- analysis$summary$timed
  quantile_text <- function(name) {
    own <- estimate_in(analysis$summary, name)
    needed <- samples_needed(quantiles[[name]])
    interval <- replace(format_interval(own$low, own$high), is.infinite(own$low), no_value)
    few <- timed > 0 & timed < needed
    estimate <- replace(format_time(own$estimate, deadline), few & name != "median", no_value)
    with_interval(estimate, ifelse(few, paste("needs", needed), interval))
  }
  other <- function(name) {
    few <- endsWith(name, "p95") & timed < samples_needed(0.95)
    format_time(replace(estimate_in(analysis$summary, name)$estimate, few, NA), deadline)
  }
  with_p99 <- any(timed >= samples_needed(0.99))
  cell_table(
    analysis, analysis$summary,
    n = ifelse(unsupported, "unsupported", format_count(n)),
    `Median (ms)` = quantile_text("median"), `p95 (ms)` = quantile_text("p95"),
    `p99 (ms)` = if (with_p99) quantile_text("p99") else "",
    `Restricted mean (ms)` = estimate_text(analysis$summary, "restricted_mean"),
    `Handshake (ms): median` = other("handshake_median"),
    `Handshake (ms): p95` = other("handshake_p95"),
    `Last byte (ms): median` = other("total_median"), `Last byte (ms): p95` = other("total_p95")
  )
}

#' @describeIn tables Timeouts, failures and retransmissions.
#' @export
table_outcomes <- function(analysis) {
  data <- filter(analysis$summary, n > 0) |> select(cell, n, ok:failures, ends_with("_pct"))
  if (sum(data$n - data$ok) == 0 && !any(data$retransmission_pct > 0, na.rm = TRUE)) {
    return(NULL)
  }
  cell_table(
    analysis, data,
    n = format_count(n), Timeouts = format_count(timeouts), Failures = format_count(failures),
    Succeeded = estimate_text(data, "success", "pct", format_pct),
    Retransmitted = estimate_text(data, "retransmission", "pct", format_pct)
  )
}

#' @describeIn tables Why trials failed or could not run.
#' @export
table_errors <- function(analysis) {
  cell_table(
    analysis, analysis$errors,
    Status = status, Reason = coalesce(error, "none given"),
    Trials = ifelse(status == "failed", format_count(trials), ""), labels = 2
  )
}

added_text <- function(rows) {
  with_interval(
    format_added(rows$added_ms),
    format_interval(rows$low_ms, rows$high_ms, \(x) format_signed(x, decimals = 2))
  )
}

# Shows the median and p95 of each pair side by side; the CSV keeps a row for each statistic.
comparison_table <- function(analysis, data, ..., labels = 0) {
  side <- function(name, title) {
    rows <- with_columns(filter(data, statistic == name), c("added_rtt", "added_bytes"))
    side <- list(
      `added ms` = added_text(rows),
      `in RTTs` = format_signed(ifelse(is.finite(rows$added_rtt), rows$added_rtt, NA), 2, 1),
      bytes = format_signed(rows$added_bytes, decimals = 0), verdict = as.character(rows$verdict)
    )
    if (name == "median" || !all(is.na(rows$p))) setNames(side, paste0(title, ": ", names(side)))
  }
  cell_table(
    analysis, filter(data, statistic == "median"),
    ..., !!!side("median", "Median"), !!!side("p95", "p95"), labels = labels, stored = data
  )
}

#' @describeIn tables What each configuration adds to its baseline, and the verdict.
#' @export
table_verdict <- function(analysis) {
  several <- n_distinct(analysis$cells$arm[analysis$verdict$reference]) > 1
  comparison_table(
    analysis, analysis$verdict,
    Against = if (several) as.character(analysis$cells$name[reference]) else "", labels = 1
  )
}

#' @describeIn tables The same algorithm under another protocol or option.
#' @export
table_contrasts <- function(analysis) {
  comparison_table(analysis, analysis$contrasts, Against = against, labels = 1)
}

#' @describeIn tables What each configuration adds to the restricted mean.
#' @export
table_mean_differences <- function(analysis) {
  data <- filter(analysis$verdict, statistic == "mean", !is.na(p))
  cell_table(
    analysis, select(data, -statistic, -added_bytes),
    `Added ms` = added_text(data), `Margin (ms)` = format_number(margin_ms),
    `p (Holm)` = format_p(p_holm), Verdict = as.character(verdict)
  )
}

#' @describeIn tables How many times as fast each run is as the first.
#' @export
table_speedups <- function(analysis) {
  data <- analysis$speedups
  cells <- analysis$cells
  ratio <- function(name) {
    rows <- filter(data, statistic == name)
    with_interval(format_number(rows$speedup), format_interval(rows$low, rows$high))
  }
  cell_table(
    analysis, filter(data, statistic == "median"),
    Against = as.character(cells$run[reference]), `Its median (ms)` = format_time(reference_ms),
    `Median (ms)` = format_time(time_ms),
    `Speed-up: median` = ratio("median"), `Speed-up: p95` = ratio("p95"), labels = 1, stored = data
  )
}

#' @describeIn tables The percentiles of each layer of a connection.
#' @export
table_layers <- function(analysis, layers = layer_statistics(analysis)) {
  titles <- c(layer_names(analysis), total_ms = "End to end")
  versus <- \(x, cell) ifelse(analysis$cells$baseline[cell] == cell, no_value, x)
  cell_table(
    analysis, layers,
    Layer = unname(titles[layer]), `Mean (ms)` = format_number(mean_ms),
    `p50 (ms)` = format_number(p50_ms), `p90 (ms)` = format_number(p90_ms),
    `p95 (ms)` = format_number(p95_ms), `p99 (ms)` = format_number(p99_ms),
    `Glass's delta` = versus(format_signed(glass_delta, decimals = 2), cell),
    `Overhead factor: p50` = versus(format_number(factor_p50), cell),
    `Overhead factor: p95` = versus(format_number(factor_p95), cell), labels = 1
  )
}

#' @describeIn tables The share of the time that is added by cryptography.
#' @export
table_overhead <- function(analysis) {
  cell_table(
    analysis, side_by_side(analysis, summarise_overhead),
    `At the mean` = format_pct(share_mean_pct), `At p50` = format_pct(share_p50_pct),
    `At p95` = format_pct(share_p95_pct)
  )
}

#' @describeIn tables The delayed trials, by cause.
#' @export
table_causes <- function(analysis, causes = summarise_causes(analysis)) {
  cell_table(
    analysis, causes,
    Cause = cause, Trials = format_count(trials), `Of all trials` = format_pct(trials_pct),
    `Of those from p95 on` = format_pct(tail_pct),
    `Their median (ms)` = format_time(median_ms, analysis$cells$deadline_ms[cell]), labels = 1
  )
}

#' @describeIn tables Each client's own times.
#' @export
table_clients <- function(analysis) {
  deadline <- analysis$cells$deadline_ms
  cell_table(
    analysis, summarise_clients(analysis),
    Client = client, n = format_count(n), Succeeded = format_pct(success_pct),
    `Median (ms)` = format_time(median_ms, deadline[cell]),
    `p95 (ms)` = format_time(p95_ms, deadline[cell]), labels = 1
  )
}

#' @describeIn tables The TLS handshake's share of a tunnel's set-up.
#' @export
table_tunnels <- function(analysis) {
  cell_table(
    analysis, summarise_tunnels(analysis),
    `TLS handshake (ms)` = format_number(handshake_ms), `Set-up (ms)` = format_number(setup_ms),
    `TLS's share` = format_pct(tls_share_pct)
  )
}

#' @describeIn tables The bytes and packets of a connection.
#' @export
table_traffic <- function(analysis) {
  arm_table(
    analysis, select(leanest_cells(analysis), cell, median_bytes, bytes_up:handshake_bytes),
    Bytes = format_count(median_bytes),
    `Bytes up` = format_count(bytes_up), `Bytes down` = format_count(bytes_down),
    `Bytes of the handshake` = format_count(handshake_bytes),
    `Packets up` = format_count(packets_up), `Packets down` = format_count(packets_down)
  )
}

#' @describeIn tables CPU time, memory and sizes.
#' @export
table_costs <- function(analysis) {
  costs <- analysis$costs
  arm_table(
    analysis, costs[rowSums(!is.na(costs[cost_columns])) > 0, ],
    `CPU (ms): client` = format_number(client_cpu_ms),
    `CPU (ms): server` = format_number(server_cpu_ms),
    `Peak memory (KB): client` = format_count(client_peak_kb),
    `Peak memory (KB): server` = format_count(server_peak_kb),
    `Cryptography: ms` = format_number(crypto_ms), `Cryptography: share` = format_pct(crypto_pct),
    `Bytes: hello` = format_count(hello_bytes), `Bytes: key share` = format_count(key_share_bytes),
    `Bytes: public key` = format_count(public_key_bytes),
    `Bytes: ciphertext` = format_count(ciphertext_bytes),
    `Bytes: certificates` = format_count(certificate_bytes),
    `Bytes: signature` = format_count(signature_bytes)
  )
}

#' @describeIn tables The range of the medians at each NIST level.
#' @export
table_levels <- function(analysis) {
  data <- summarise_levels(analysis)
  if (!any(data$algorithms > 2)) {
    return(NULL)
  }
  cells <- analysis$cells
  usual <- \(algorithm) as.character(cells$algorithm_name[match(algorithm, cells$algorithm)])
  new_table(data, transmute(
    data,
    Network = if (nlevels(network) > 1) as.character(network) else "",
    Setting = as.character(variant), Level = level, Kind = kind,
    Algorithms = format_count(algorithms),
    `Fastest (ms)` = with_interval(format_time(fastest_ms), usual(fastest)),
    `Middle (ms)` = format_time(middle_ms),
    `Slowest (ms)` = with_interval(format_time(slowest_ms), usual(slowest))
  ), labels = 4)
}

#' @describeIn tables About how many more trials would decide each undecided comparison.
#' @export
table_more_trials <- function(analysis) {
  cell_table(
    analysis, more_trials(analysis),
    Statistic = statistic_title(statistic), Kind = method, Command = command,
    `Trials: so far` = format_count(now),
    `Trials: more` = ifelse(
      is.na(more), paste("over", format_count(now * (most_growth - 1))), format_count(more)
    ),
    labels = 3
  )
}

#' @describeIn tables Each algorithm's usual name and status.
#' @export
table_algorithms <- function(analysis) {
  data <- analysis$cells[algorithm_factors] |>
    pivot_longer(everything(), names_to = "factor", values_to = "algorithm") |>
    distinct() |>
    arrange(factor)
  data <- filter(bind_cols(data, look_up_algorithms(data$algorithm)), !is.na(status))
  new_table(data, transmute(
    data,
    Algorithm = name, Use = ifelse(factor == "group", "key exchange", "signature"),
    `In files` = algorithm, Status = status,
    `That means` = paste0(
      statuses[status], ifelse(grepl("hqc", algorithm), "; this is its 2023 revision", "")
    )
  ), labels = 5)
}
