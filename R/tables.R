# The report's main tables. Each has `data`, the numbers for CSV, and `shown`, the text for HTML
# and LaTeX, of which the first `labels` columns name the row.

new_table <- function(data, shown, labels = 1) {
  if (NROW(data) == 0) {
    return(NULL)
  }
  empty <- map_lgl(shown, \(column) all(column %in% c(no_value, "", NA)))
  list(data = data, shown = shown[!empty], labels = sum(!empty[seq_len(labels)]))
}

# A table about cells, whose shown columns are `...`. The CSV gets the factors in place of ids.
cell_table <- function(analysis, data, ..., labels = 0, by = c("network", "arm"),
                       factors = factor_columns(analysis)) {
  if (NROW(data) == 0) {
    return(NULL)
  }
  cells <- analysis$cells
  by <- Filter(\(name) name == "arm" || nlevels(cells[[name]]) > 1, by)
  names <- setNames(cells[data$cell, by], capitalise(by))
  shown <- bind_cols(names, transmute(data, ...))
  if ("reference" %in% names(data)) data$reference <- cell_name(cells, data$reference)
  new_table(bind_cols(cells[data$cell, factors], select(data, -cell)), shown, length(by) + labels)
}

# A table with one row for each arm, whatever the network.
arm_table <- function(analysis, data, ...) {
  factors <- c(intersect(c("run", "host"), analysis$factors$network), analysis$factors$arm)
  cell_table(analysis, data, ..., by = c("run", "arm"), factors = factors)
}

table_summary <- function(analysis) {
  deadline <- analysis$cells$deadline_ms
  quantile_text <- function(name) {
    column <- \(part) analysis$summary[[paste0(name, part, "_ms")]]
    needed <- samples_needed(quantiles[[name]])
    timed <- analysis$summary$timed
    interval <- ifelse(is.infinite(column("")), no_value, format_interval(column("_low"), column("_high")))
    with_interval(
      format_time(column(""), deadline),
      ifelse(timed > 0 & timed < needed, paste("needs", needed), interval)
    )
  }
  other <- sub("_ms$", "", setdiff(names(metric_names), analysis$metric))
  other_title <- c(handshake = "Handshake", total = "Last byte")[[other]]
  with_p99 <- any(analysis$summary$timed >= samples_needed(0.99))
  cell_table(
    analysis, analysis$summary,
    n = ifelse(unsupported, "unsupported", format_count(n)),
    `Median (ms)` = quantile_text("median"), `p95 (ms)` = quantile_text("p95"),
    `p99 (ms)` = if (with_p99) quantile_text("p99") else "",
    `Restricted mean (ms)` = with_interval(
      format_number(restricted_mean_ms), format_interval(restricted_mean_low_ms, restricted_mean_high_ms)
    ),
    "{other_title}, median (ms)" := format_time(.data[[paste0(other, "_median_ms")]], deadline),
    "{other_title}, p95 (ms)" := format_time(.data[[paste0(other, "_p95_ms")]], deadline)
  )
}

table_outcomes <- function(analysis) {
  data <- select(filter(analysis$summary, n > 0), cell, n, ok, timeouts, failures, ends_with("_pct"))
  if (sum(data$n - data$ok) == 0 && !any(data$retransmission_pct > 0, na.rm = TRUE)) {
    return(NULL)
  }
  rate <- \(x, low, high) with_interval(format_pct(x), format_interval(low, high, format_pct))
  cell_table(
    analysis, data,
    n = format_count(n), Timeouts = format_count(timeouts), Failures = format_count(failures),
    Succeeded = rate(success_pct, success_low_pct, success_high_pct),
    Retransmitted = rate(retransmission_pct, retransmission_low_pct, retransmission_high_pct)
  )
}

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
  if (nrow(data) == 0) {
    return(NULL)
  }
  data <- with_columns(data, c("added_rtt", "added_bytes"))
  sides <- imap(c(median = "Median", p95 = "p95"), function(title, name) {
    rows <- filter(data, statistic == name)
    setNames(tibble(
      added_text(rows), format_signed(rows$added_rtt, 2, 1), format_signed(rows$added_bytes, decimals = 0),
      as.character(rows$verdict)
    ), paste0(title, c(": added ms", ": in RTTs", ": bytes", ": verdict")))
  })
  rows <- cell_table(analysis, filter(data, statistic == "median"), ..., labels = labels)
  new_table(
    cell_table(analysis, select(data, !where(is.numeric) | !any_of(c("added_rtt", "added_bytes")) |
      where(\(x) !all(is.na(x)))), statistic)$data,
    bind_cols(rows$shown, unname(sides)), rows$labels
  )
}

table_verdict <- function(analysis) {
  several <- baseline_name(analysis) == "the baseline"
  comparison_table(
    analysis, analysis$verdict,
    Against = if (several) as.character(analysis$cells$arm[reference]) else "", labels = 1
  )
}

table_contrasts <- function(analysis) {
  comparison_table(analysis, analysis$contrasts, Against = against, labels = 1)
}

table_mean_differences <- function(analysis) {
  data <- filter(analysis$verdict, statistic == "mean", !is.na(p))
  cell_table(
    analysis, select(data, -statistic, -added_bytes),
    `Added ms` = added_text(data), `Margin (ms)` = format_number(margin_ms),
    `p (Holm)` = format_p(p_holm), Verdict = as.character(verdict)
  )
}

table_speedups <- function(analysis) {
  data <- analysis$speedups
  cells <- analysis$cells
  ratio <- \(rows) with_interval(format_number(rows$speedup), format_interval(rows$low, rows$high))
  table <- cell_table(
    analysis, filter(data, statistic == "median"),
    Against = as.character(cells$run[reference]), `Its median (ms)` = format_time(reference_ms),
    `Median (ms)` = format_time(time_ms), `Speed-up at the median` = ratio(filter(data, statistic == "median")),
    `Speed-up at p95` = ratio(filter(data, statistic == "p95")), labels = 1
  )
  new_table(cell_table(analysis, data, statistic)$data, table$shown, table$labels)
}

table_layers <- function(analysis, layers = layer_statistics(analysis)) {
  titles <- c(layer_names, total_ms = "End to end")
  versus <- \(x, cell) ifelse(analysis$cells$baseline[cell] == cell, no_value, x)
  cell_table(
    analysis, layers,
    Layer = unname(titles[layer]), `Mean (ms)` = format_number(mean_ms),
    `p50 (ms)` = format_number(p50_ms), `p90 (ms)` = format_number(p90_ms),
    `p95 (ms)` = format_number(p95_ms), `p99 (ms)` = format_number(p99_ms),
    "Glass's \u0394" := versus(format_signed(glass_delta, decimals = 2), cell),
    `Overhead factor, p50` = versus(format_number(factor_p50), cell),
    `Overhead factor, p95` = versus(format_number(factor_p95), cell), labels = 1
  )
}

table_overhead <- function(analysis) {
  cell_table(
    analysis, overhead_shares(analysis),
    `At the mean` = format_pct(share_mean_pct), `At p50` = format_pct(share_p50_pct),
    `At p95` = format_pct(share_p95_pct)
  )
}

table_causes <- function(analysis, causes = summarise_causes(analysis)) {
  cell_table(
    analysis, causes,
    Cause = cause, Trials = format_count(trials), `Of all trials` = format_pct(trials_pct),
    `Of those from p95 on` = format_pct(tail_pct),
    `Their median (ms)` = format_time(median_ms, analysis$cells$deadline_ms[cell]), labels = 1
  )
}

table_clients <- function(analysis) {
  deadline <- analysis$cells$deadline_ms
  cell_table(
    analysis, summarise_clients(analysis),
    Client = client, n = format_count(n), Succeeded = format_pct(success_pct),
    `Median (ms)` = format_time(median_ms, deadline[cell]),
    `p95 (ms)` = format_time(p95_ms, deadline[cell]), labels = 1
  )
}

table_tunnels <- function(analysis) {
  cell_table(
    analysis, summarise_tunnels(analysis),
    `TLS handshake (ms)` = format_number(handshake_ms), `Set-up (ms)` = format_number(setup_ms),
    `TLS's share` = format_pct(tls_share_pct)
  )
}

table_traffic <- function(analysis) {
  arm_table(
    analysis, select(leanest_cells(analysis), cell, median_bytes, bytes_up:packets_down),
    Bytes = format_count(median_bytes),
    `Bytes up` = format_count(bytes_up), `Bytes down` = format_count(bytes_down),
    `Packets up` = format_count(packets_up), `Packets down` = format_count(packets_down)
  )
}

table_costs <- function(analysis) {
  costs <- analysis$costs
  arm_table(
    analysis, costs[rowSums(!is.na(costs[cost_columns])) > 0, ],
    `Client CPU (ms)` = format_number(client_cpu_ms), `Server CPU (ms)` = format_number(server_cpu_ms),
    `Client peak (KB)` = format_count(client_peak_kb), `Server peak (KB)` = format_count(server_peak_kb),
    `Crypto (ms)` = format_number(crypto_ms), `Crypto's share` = format_pct(crypto_pct),
    `Hello (B)` = format_count(hello_bytes), `Key share (B)` = format_count(key_share_bytes),
    `Public key (B)` = format_count(public_key_bytes),
    `Ciphertext (B)` = format_count(ciphertext_bytes),
    `Certificate (B)` = format_count(certificate_bytes), `Signature (B)` = format_count(signature_bytes)
  )
}

table_levels <- function(analysis) {
  data <- summarise_levels(analysis)
  if (!any(data$algorithms > 2)) {
    return(NULL)
  }
  new_table(data, transmute(
    data,
    Network = if (nlevels(network) > 1) as.character(network) else "", Setting = as.character(variant),
    Level = level, Kind = kind, Algorithms = format_count(algorithms),
    `Fastest (ms)` = with_interval(format_time(fastest_ms), as.character(fastest)),
    `Middle (ms)` = format_time(middle_ms),
    `Slowest (ms)` = with_interval(format_time(slowest_ms), as.character(slowest))
  ), labels = 4)
}
