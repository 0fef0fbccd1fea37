# A seeded imitation of a migration: two networks, and arms whose costs are known.

user_arms <- data.frame(
  label = c("today", "large", "large, wider window", "large, compressed"),
  signature = c("ecdsap256", "mldsa44", "mldsa44", "mldsa44"),
  initcwnd = c(10, 10, 20, 10), compression = c("none", "none", "none", "brotli"),
  flight_bytes = c(3000, 17000, 17000, 16500), spare_bytes = c(9000, -3000, 11000, -2500),
  work_ms = c(1, 2, 2, 2)
)
user_networks <- data.frame(
  preset = c("broadband", "lte"), delay_ms = c(10, 50), loss_pct = c(0, 1), rate_kbit = c(8e4, 8e3)
)
user_weights <- list(broadband = 70, lte = 30)

# Adds the times of a handshake to rows that have an arm and a network.
with_user_times <- function(rows, luck = stats::runif(nrow(rows))) {
  mutate(
    rows,
    drops_up = as.numeric(luck < loss_pct / 100 * (4 + flight_bytes / 1500)), drops_down = 0,
    round_trips = 2 + (spare_bytes < 0), sending_ms = 8 * flight_bytes / rate_kbit,
    computing_ms = work_ms * exp(stats::rnorm(n(), 0, 0.3)),
    handshake_ms = 2 * delay_ms * round_trips + sending_ms + computing_ms +
      drops_up * stats::runif(n(), 200, 400),
    total_ms = handshake_ms + 2 * delay_ms
  )
}

analysed_users <- function(samples = 400, weights = user_weights, budget = NULL,
                           change = identity, design = list(), ...) {
  trials <- with_seed(1, {
    luck <- stats::runif(samples)
    rows <- tidyr::expand_grid(index = seq_len(samples), user_networks, user_arms)
    with_user_times(rows, luck[rows$index])
  }) |>
    mutate(
      trial = row_number(), block = ceiling(index * 20 / samples), role = "sample", status = "ok",
      protocol = "tls", group = "X25519MLKEM768", auth = "server", loss = paste0(loss_pct, "%"),
      flight_limit = "congestion window",
      across(
        c(round_trips, flight_bytes, spare_bytes, computing_ms, sending_ms),
        \(x) replace(x, drops_up > 0, NA)
      )
    )
  rounds <- tidyr::expand_grid(round = 1:6, user_arms[c("label", "work_ms")]) |>
    mutate(server_cpu_ms = round * work_ms * (1 + (work_ms > 1) * (-1)^round / 20), work_ms = NULL)
  design <- c(design, list(
    baseline = list(group = NULL, label = "today"), report = "migration", weights = weights,
    network_factors = "preset", budget = budget
  ))
  trials <- change(trials)
  factors <- c("label", "initcwnd", "compression", "resumed_pct")
  design$arm_factors <- intersect(factors, names(trials))
  analysed(trials, design = compact(design), cpu_rounds = rounds, ...)
}
